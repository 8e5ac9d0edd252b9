"""The instances that a model has seen, and the tests of whether another one is like them."""
