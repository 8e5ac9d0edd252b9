"""The ground state of one particle on a periodic grid, in time linear in its length."""
