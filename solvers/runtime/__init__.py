"""What every command needs and no physics knows: errors, MPI, safe files, signals, progress."""
