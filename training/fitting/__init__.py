"""Fitting a network to a dataset: the one loop, its data feed, optimisers and checkpoints."""
