"""What to train and how: validated, hashable and priced without importing torch."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from solvers.runtime import plugins
from solvers.runtime.errors import QuenchedError, differences
from solvers.runtime.spec import Spec
from solvers.systems import LatticeSystem, Speckle, System
from training.catalog import DEFAULT_NETWORKS, TASKS, Entry, entry_for, is_users

CACHE_BYTES = 2 * 10**9
"""The most that one rank keeps of its rows by default. The rest is read again in each epoch."""

_MOST_DEFAULT_EPOCHS = 300


class Training(Spec):
    """Everything but the data that determines a model. `None` stands for the network's default.

    >>> Training(network="global-max", options={"filters": 20}, epochs=5).flags()
    ['--network', 'global-max', '--epochs', '5', '--option', 'filters=20']
    """

    network: str | None = None
    task: str | None = None
    """What a user's own network learns. A built-in network knows its task."""
    epochs: int | None = Field(default=None, ge=1, le=10**6)
    seed: int = Field(default=0, ge=0, lt=2**64)
    batch_size: int | None = Field(default=None, ge=1)
    """Rows per step over all ranks together."""
    learning_rate: float | None = Field(default=None, gt=0)
    optimizer: Literal["shampoo", "adam"] | None = None
    l2: float = Field(default=0.0, ge=0)
    validation: float = Field(default=0.1, ge=0, le=0.5)
    patience: int | None = Field(default=None, ge=1)
    ensemble: int = Field(default=1, ge=1, le=256)
    cycle: int | None = Field(default=None, ge=1)
    """Epochs on one dataset before the next has its turn. By default every epoch mixes all."""
    freeze_convolutions: bool = False
    rows: tuple[Annotated[int, Field(ge=1)], ...] = ()
    """Use only the first rows of the datasets: one number for all, or one for each."""
    options: dict[str, Any] = Field(default={})

    @field_validator("rows", mode="before")
    @classmethod
    def _listed(cls, rows: Any) -> Any:
        return (rows,) if isinstance(rows, int) else rows

    @field_validator("network")
    @classmethod
    def _locate(cls, network: str | None) -> str | None:
        return plugins.absolute(network) if network and is_users(network) else network

    def flags(self) -> list[str]:
        """The words that give `quenched train` these settings."""
        words = []
        for name, value in self.model_dump(exclude_defaults=True).items():
            flag = "--" + name.replace("_", "-")
            if name == "options":
                for key, setting in value.items():
                    words += ["--option", f"{key}={json.dumps(setting)}"]
            elif name == "rows":
                words += [word for count in value for word in (flag, str(count))]
            else:
                words += [flag] if value is True else [flag, str(value)]
        return words

    def identity(self) -> dict[str, Any]:
        """The settings for a hash, with a user's network given by its source, not its place."""
        record = self.model_dump(mode="json")
        if self.network and is_users(self.network):
            record["network"] = plugins.source_digest(self.network)
        return record

    def name(self, kind: str) -> str:
        """The network, or the default one for this kind of system."""
        if self.network is None and kind not in DEFAULT_NETWORKS:
            raise QuenchedError(f"there is no default network for {kind}: name one")
        return self.network or DEFAULT_NETWORKS[kind]

    def entry(self, kind: str) -> Entry:
        return entry_for(self.name(kind), kind, self.task)

    def labels(self, kind: str) -> tuple[str, ...]:
        """The labels that datasets need for this training, and for evaluating its model."""
        return TASKS[self.entry(kind).task].labels

    def sizes(self, system: System) -> Spec:
        """The network's options: its defaults for `system`, changed by `options`."""
        defaults = self.entry(system.kind).options(system)
        return type(defaults)(**{**defaults.model_dump(), **self.options})

    def inherit(self, parent: Training) -> Self:
        """These settings for a transfer from `parent`, whose architecture they take."""
        kept = {name: getattr(parent, name) for name in ("network", "task", "options", "ensemble")}
        return self.model_copy(update=kept)

    def check(
        self,
        systems: Sequence[System],
        parent: Training | None = None,
        parent_systems: Sequence[System] = (),
    ) -> None:
        """Refuse a training on `systems`, perhaps starting from `parent`, that cannot work."""
        if not systems:
            raise QuenchedError("training needs at least one dataset")
        for system in systems:
            _check_served(system)
        if len(self.rows) not in (0, 1, len(systems)):
            raise QuenchedError(f"rows has {len(self.rows)} numbers for {len(systems)} datasets")
        if parent is None and self.freeze_convolutions:
            raise QuenchedError("only a trained model's convolutions can be frozen: give --init")
        if parent is not None:
            self._check_transfer(systems[0], parent, parent_systems[0])
        spec = self if parent is None else self.inherit(parent)
        spec.sizes(systems[0])
        for system in systems[1:]:
            if changed := differences(systems[0].physics, system.physics):
                raise QuenchedError(
                    f"the datasets of one training may differ only in size: {'; '.join(changed)}"
                )
            spec._check_size(systems[0], system)
            if _width(system, systems[0]) != system.width and not spec.entry(system.kind).any_grid:
                raise QuenchedError(
                    f"the network {spec.name(system.kind)} trains on one grid only, but the "
                    f"datasets are {systems[0]} and {system}"
                )

    def check_use(self, trained_on: Sequence[System], system: System) -> None:
        """Refuse to use on `system` a model that was trained on `trained_on`."""
        own = trained_on[0]
        _check_served(system)
        if own.kind != system.kind:
            raise QuenchedError(f"the model is for another system: {own.kind}, not {system.kind}")
        if changed := differences(own.physics, system.physics):
            raise QuenchedError(f"the model is for another system: {'; '.join(changed)}")
        self._check_size(own, system)

    def counts(self, samples: Sequence[int]) -> list[int]:
        """How many rows are used of datasets that hold `samples`."""
        counts = list(self.rows * len(samples) if len(self.rows) == 1 else self.rows or samples)
        for count, held in zip(counts, samples, strict=True):
            if count > held:
                raise QuenchedError(f"cannot train on {count} rows of a dataset of {held}")
        return counts

    def settled(
        self, systems: Sequence[System], samples: Sequence[int], refining: bool = False
    ) -> Training:
        """The same training with every default filled in.

        `refining` means that the weights already fit this physics: they get fewer and smaller
        steps, the smaller the fewer rows there are to overfit.
        """
        entry, counts = self.entry(systems[0].kind), self.counts(samples)
        batch_size = self.batch_size or entry.batch_size
        steps = sum(math.ceil(count / batch_size) for count in counts)
        wanted = math.ceil(entry.steps / (5 if refining else 1) / steps)
        epochs = max(entry.epochs, min(wanted, _MOST_DEFAULT_EPOCHS))
        if self.cycle:
            epochs = math.ceil(epochs / self.cycle) * self.cycle * len(systems)
        epochs = self.epochs or epochs
        if self.cycle and epochs <= self.cycle * (len(systems) - 1):
            raise QuenchedError(
                f"{epochs} epochs in cycles of {self.cycle} never reach the last of the "
                f"{len(systems)} datasets"
            )
        caution = entry.refining * min(1, sum(counts) / 200) if refining else 1
        filled: Mapping[str, Any] = {
            "network": self.name(systems[0].kind),
            "task": entry.task,
            "options": self.sizes(systems[0]).model_dump(mode="json"),
            "epochs": epochs,
            "batch_size": batch_size,
            "learning_rate": self.learning_rate or entry.learning_rate * caution,
            "optimizer": self.optimizer or entry.optimizer,
            # The last gains come as the learning rate runs out, so stopping must not be hasty.
            "patience": self.patience or max(10, epochs // 2, 2 * (self.cycle or 0) * len(systems)),
            "rows": tuple(counts),
        }
        return self.model_copy(update=filled)

    def seconds(self, systems: Sequence[System], samples: Sequence[int]) -> float:
        """A rough time on one core."""
        spec, entry = self.settled(systems, samples), self.entry(systems[0].kind)
        assert spec.epochs and spec.batch_size
        epoch = sum(
            count * entry.row_seconds(system)
            + math.ceil(count / spec.batch_size) * entry.step_seconds(system)
            for system, count in zip(systems, spec.rows, strict=True)
        )
        return 2 + self.ensemble * spec.epochs * epoch / (len(systems) if self.cycle else 1)

    def memory(self, systems: Sequence[System], samples: Sequence[int], ranks: int = 1) -> int:
        """Rough bytes per rank: torch, the optimiser, the rows that are kept, and activations."""
        entry = self.entry(systems[0].kind)
        rows = sum(
            count * entry.row_bytes(system)
            for system, count in zip(systems, self.counts(samples), strict=True)
        )
        # Time and activations are both proportional to the number of neurons.
        batch = (self.batch_size or entry.batch_size) * max(map(entry.row_seconds, systems)) * 1e9
        # A step's own time and the optimiser's arrays both grow with the number of weights.
        optimiser = max(map(entry.step_seconds, systems)) * 6e9
        return int(6e8 + optimiser + min(rows / ranks, CACHE_BYTES) + batch / ranks)

    def useful_ranks(self, systems: Sequence[System], samples: Sequence[int]) -> int:
        """As many ranks as each get half a minute of work, and far more than they all repeat."""
        entry = self.entry(systems[0].kind)
        shared = (self.batch_size or entry.batch_size) * min(map(entry.row_seconds, systems))
        least = 7.5 * max(map(entry.step_seconds, systems))
        return max(1, int(min(shared / least, self.seconds(systems, samples) / 30)))

    def _check_size(self, own: System, system: System) -> None:
        if not self.entry(own.kind).scalable and _width(system, own) != own.width:
            raise QuenchedError(
                f"the network {self.name(own.kind)} takes one size only: {own.size}, "
                f"not {system.size}"
            )

    def _check_transfer(self, system: System, parent: Training, origin: System) -> None:
        if (origin.kind, origin.input_names) != (system.kind, system.input_names):
            raise QuenchedError(
                f"a model of {origin.kind} with {' and '.join(origin.input_names)} cannot be "
                f"transferred to {system.kind} with {' and '.join(system.input_names)}"
            )
        parent._check_size(origin, system)
        if not parent.entry(origin.kind).scalable and system.width != origin.width:
            raise QuenchedError(f"a transfer keeps its model's {origin.width} points")
        theirs = {
            "network": parent.identity()["network"] or parent.name(origin.kind),
            "task": parent.entry(origin.kind).task,
            "ensemble": parent.ensemble,
        }
        asked = {key: value for key in theirs if (value := self.identity()[key]) not in (None, 1)}
        changed = differences(theirs, {**theirs, **asked})
        if not changed:
            resized = parent.model_copy(update={"options": {**parent.options, **self.options}})
            changed = differences(*(s.sizes(origin).model_dump() for s in (parent, resized)))
        if changed:
            raise QuenchedError(f"a transfer keeps its model's {'; '.join(changed)}")
        if self.freeze_convolutions and parent.name(origin.kind) == "dense":
            raise QuenchedError("the network dense has no convolutions to freeze")


def _check_served(system: System) -> None:
    if system.kind not in DEFAULT_NETWORKS:
        raise QuenchedError(f"no network learns {system.kind}")
    if isinstance(system, LatticeSystem) and (beyond := system.beyond_rings):
        raise QuenchedError(f"the networks learn {system.kind} on plain rings, not with {beyond}")


def _width(system: System, trained: System) -> int:
    """The width of `system` on the grid of `trained`."""
    if isinstance(system, Speckle) and isinstance(trained, Speckle):
        return system.points_at(trained.spacing)
    return system.width
