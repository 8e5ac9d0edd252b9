"""Text tables as users save them: their lines, their header, and what its names mean."""
