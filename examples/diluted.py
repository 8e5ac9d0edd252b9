"""The disorder of own_network.py: a fifth of the bonds are cut."""


def draw(generator, system):
    """One instance. All randomness must come from `generator`, a numpy Generator."""
    present = generator.random(system.sites) > 0.2
    return present * generator.uniform(0.5, 1.0, system.sites)
