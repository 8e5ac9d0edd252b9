"""The sizes and limits of the networks that read a density. Free of torch."""

from __future__ import annotations

import math

from solvers.runtime.errors import QuenchedError
from solvers.runtime.spec import Spec
from solvers.systems import Fermions
from training.options import Depth, Width

_MOST_WAVEFUNCTION_SITES = 16
_MOST_CORRELATOR_SITES = 100
_MOST_PERIODIC_SITES = 1000


class WavefunctionOptions(Spec):
    """`depth` hidden layers of `width` neurons. `symmetric=false` is the paper's plain network."""

    width: Width = 64
    depth: Depth = 3
    symmetric: bool = True


class CorrelatorOptions(Spec):
    convolutions: Depth
    filters: Width


class PeriodicCorrelatorOptions(Spec):
    """Each pair of sites has `channels` neurons in each of `depth` residual layers."""

    channels: Width = 32
    depth: Depth = 2


def wavefunction(ring: Fermions) -> WavefunctionOptions:
    require_sites("wavefunction", ring, _MOST_WAVEFUNCTION_SITES)
    return WavefunctionOptions()


def correlator(ring: Fermions) -> CorrelatorOptions:
    require_sites("correlator", ring, _MOST_CORRELATOR_SITES)
    # Each convolution of width 2 shortens the ring by a site, so tiny rings get fewer than six.
    return CorrelatorOptions(convolutions=min(6, ring.sites - 1), filters=ring.sites)


def periodic_correlator(ring: Fermions) -> PeriodicCorrelatorOptions:
    require_sites("periodic-correlator", ring, _MOST_PERIODIC_SITES)
    return PeriodicCorrelatorOptions()


def amplitudes(ring: Fermions) -> int:
    """The length of a wave function."""
    return math.comb(ring.sites, ring.sectors[0])


def require_sites(network: str, ring: Fermions, most: int) -> None:
    if ring.sites > most:
        raise QuenchedError(f"the network {network} takes at most {most} sites, not {ring.sites}")
