"""Self-learning projective quantum Monte Carlo for Ising rings."""
