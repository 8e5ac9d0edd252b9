"""The tables of tasks and networks, with their defaults and costs. Free of torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from solvers.runtime.errors import QuenchedError, unknown
from solvers.runtime.spec import Spec
from training import density_options as d
from training import options as o


@dataclass(frozen=True)
class TaskEntry:
    """A `training.tasks.base.Task` by reference, and the labels that it reads."""

    source: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """One network for one kind of system."""

    source: str
    """The class, under `training.networks`."""
    options: Callable[[Any], Spec]
    """The default sizes for a system."""
    row_seconds: Callable[[Any], float]
    """A rough core time per row and epoch, for planning."""
    step_seconds: Callable[[Any], float] = lambda system: 2e-3
    """The same for the part of a step that every rank repeats, which grows with the weights."""
    task: str = "energy"
    scalable: bool = True
    any_grid: bool = False
    """Whether it reads a continuous potential on any grid, and not only on its training rows'."""
    epochs: int = 20
    """The least number of epochs by default. Small datasets get more, to reach `steps`."""
    steps: int = 1500
    batch_size: int = 64
    learning_rate: float = 4e-3
    refining: float = 0.1
    """The share of `learning_rate` in a transfer to another size of the same system."""
    optimizer: str = "shampoo"
    row_bytes: Callable[[Any], int] = lambda s: (4 if s.kind == "speckle" else 160) * s.width
    """A row's descriptors and targets, for planning."""


TASKS = {
    "energy": TaskEntry("training.tasks.energy:Energy", ("energy",)),
    "wavefunction": TaskEntry("training.tasks.wavefunction:Wavefunction", ("wavefunction",)),
    "correlations": TaskEntry(
        "training.tasks.correlations:Correlations", ("density_correlations",)
    ),
    "relative-correlations": TaskEntry(
        "training.tasks.correlations:RelativeCorrelations", ("density_correlations",)
    ),
}

DEFAULT_NETWORKS = {"ising": "periodic", "speckle": "periodic", "fermions": "periodic-correlator"}

NETWORKS: dict[str, dict[str, Entry]] = {
    "periodic": {
        "ising": Entry(
            "periodic_ising:PeriodicIsing",
            o.periodic_ising,
            lambda ring: (1e-5 if ring.far_range else 1.5e-6) * ring.sites,
            learning_rate=2e-2,
        ),
        "speckle": Entry(
            "periodic_speckle:PeriodicSpeckle",
            lambda _: o.PeriodicSpeckleOptions(channels=32, depth=3),
            lambda speckle: 4e-6 * speckle.length,
            any_grid=True,
            batch_size=32,
            learning_rate=1.5e-2,
        ),
    },
    "dense": {
        kind: Entry("paper:Dense", o.dense, lambda s: 3e-5 + 4e-8 * s.width, scalable=False)
        for kind in ("ising", "speckle")
    },
    "global-max": {
        "ising": Entry("paper:GlobalMax", o.global_max, lambda s: 2e-6 * s.width),
        "speckle": Entry(
            "paper:GlobalMax",
            o.global_max,
            lambda s: 1.8e-6 * s.width,
            batch_size=32,
            # On a longer ring its filters peak in different wells, and have much to relearn.
            refining=1.0,
        ),
    },
    "global-average": {
        "ising": Entry("paper:GlobalAverage", o.global_average, lambda s: 6e-6 * s.width),
        "speckle": Entry(
            "paper:GlobalAverage", o.global_average, lambda s: 1.5e-6 * s.width, batch_size=32
        ),
    },
    "extensive": {
        kind: Entry("paper:Extensive", o.extensive, lambda s: 1.4e-5 * s.width)
        for kind in ("ising", "speckle")
    },
    "wavefunction": {
        "fermions": Entry(
            "wavefunction:DenseWavefunction",
            d.wavefunction,
            lambda ring: 4e-5 + 2e-8 * d.amplitudes(ring),
            row_bytes=lambda ring: 4 * d.amplitudes(ring),
            task="wavefunction",
            scalable=False,
            batch_size=16,
            learning_rate=8e-3,
        ),
    },
    "correlator": {
        "fermions": Entry(
            "correlator:Correlator",
            d.correlator,
            lambda ring: 3e-5 + 5e-11 * ring.sites**4,
            step_seconds=lambda ring: 2e-3 + 5e-9 * ring.sites**4,
            row_bytes=lambda ring: 2 * ring.sites**2,
            task="relative-correlations",
            scalable=False,
            batch_size=32,
            learning_rate=1.5e-2,
        ),
    },
    "periodic-correlator": {
        "fermions": Entry(
            "periodic_correlator:PeriodicCorrelator",
            d.periodic_correlator,
            lambda ring: 1.5e-6 * ring.sites**2,
            row_bytes=lambda ring: 120 * ring.sites**2,
            task="correlations",
            batch_size=4,
            learning_rate=1e-2,
        ),
    },
}


def is_users(network: str) -> bool:
    """Whether `network` is a user's own, named as ``file.py:Class`` or ``module:Class``."""
    return ":" in network


def entry_for(network: str, kind: str, task: str | None = None) -> Entry:
    """The table's entry, or plain defaults for a user's network."""
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    if is_users(network):
        return Entry(
            network,
            lambda _: o.UsersOptions(),
            lambda system: 4e-6 * system.width,
            task=task or "energy",
            learning_rate=1e-3,
            optimizer="adam",
        )
    if network not in NETWORKS:
        raise unknown("network", network, NETWORKS)
    if kind not in NETWORKS[network]:
        fitting = ", ".join(name for name, kinds in NETWORKS.items() if kind in kinds) or "none"
        raise QuenchedError(f"the network {network} is not for {kind}. Those that are: {fitting}")
    entry = NETWORKS[network][kind]
    if task not in (None, entry.task):
        raise QuenchedError(f"the network {network} learns the {entry.task}, not the {task}")
    return entry
