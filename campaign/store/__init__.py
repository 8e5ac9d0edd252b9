"""The run directory: its layout and records, and what of it can be reused."""
