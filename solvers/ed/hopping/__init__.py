"""Exact diagonalisation of particles that hop: fermions, and spins of fixed magnetisation."""
