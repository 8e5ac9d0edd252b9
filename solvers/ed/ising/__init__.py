"""Exact diagonalisation of Ising spins on any graph."""
