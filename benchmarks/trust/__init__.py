"""Hard families of instances for every method, against exact oracles."""
