"""Exact diagonalisation with SLEPc, for the Ising ring and for spinless fermions."""
