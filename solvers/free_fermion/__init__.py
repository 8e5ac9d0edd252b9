"""Ising rings and open chains by the Jordan-Wigner transformation."""
