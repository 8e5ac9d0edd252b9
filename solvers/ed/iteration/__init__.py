"""The iterative solver for low levels, which serves every tiled operator."""
