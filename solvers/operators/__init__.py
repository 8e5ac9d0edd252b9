"""Bases, Hamiltonian products and observables of state vectors, free of PETSc."""
