"""SLURM: its commands and nodes, and the blocks that it grants."""
