"""Exact diagonalisation of spinless fermions on a ring."""
