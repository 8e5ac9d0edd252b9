"""What a person reads of a run or a file: the report, its tables and figures, and summaries."""
