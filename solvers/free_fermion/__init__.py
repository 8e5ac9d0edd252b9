"""The nearest-neighbour Ising ring by the Jordan-Wigner transformation, in O(N)."""
