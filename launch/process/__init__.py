"""One attempt at a job: its command line, its supervision, and ending its processes."""
