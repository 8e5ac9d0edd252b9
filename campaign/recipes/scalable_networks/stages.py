"""Naming and tagging the recipe's stages, so that figures can share datasets and models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from campaign import Campaign
from campaign.stages.datasets import Solved
from campaign.stages.models import Model
from solvers import Ising, Speckle

_Value = TypeVar("_Value")


class Stages:
    """The stages of one family of systems at a time: speckle, or an Ising setup."""

    def __init__(self, study: Campaign, setup: int | None = None) -> None:
        self.study, self._setup = study, setup
        self.family = f"setup-{setup}" if setup else "speckle"
        # A workstation is better filled by trainings side by side.
        self._ranks = self.pick(1, 1, None)
        self._datasets: dict[str, Solved] = {}

    def setup(self, number: int) -> Stages:
        return Stages(self.study, number)

    def pick(self, smoke: _Value, workstation: _Value, paper: _Value) -> _Value:
        return self.study.by_scale(smoke=smoke, workstation=workstation, paper=paper)

    def data(self, role: str, size: int, samples: int, **settings: Any) -> Solved:
        """The dataset ROLE-FAMILY-SIZE. Asking for it again gives the same stage."""
        name = f"{role}-{self.family}-{size}"
        if name not in self._datasets:
            system = Ising.setup(self._setup, size) if self._setup else Speckle(length=size)
            tags = {"family": self.family}
            self._datasets[name] = self.study.dataset(name, system, samples, tags=tags, **settings)
        return self._datasets[name]

    def train(self, network: str, suffix: object, variant: str = "", **settings: Any) -> Model:
        """`variant` tells apart, in a legend, models of one network and the same data."""
        tags = {"protocol": "from scratch", "variant": variant}
        name = self._name(network, suffix)
        return self.study.train(name, network, tags=tags, ranks=self._ranks, **settings)

    def curve(
        self,
        network: str,
        on: Solved,
        epochs: Mapping[int, int | None],
        start: Model | None = None,
        **settings: Any,
    ) -> list[Model]:
        """A learning curve: a model for each number of rows in `epochs`, from `start` if given."""
        if start is None:
            protocol, settings["network"] = "from scratch", network
        else:
            protocol = "frozen" if settings.get("freeze_convolutions") else "transfer"
        name = self._name(network, protocol.split()[-1])
        settings |= {"tags": {"protocol": protocol, "variant": ""}, "ranks": self._ranks}
        return [
            self.study.learning_curve(
                name, on=on, rows=[rows], start=start, epochs=count, **settings
            )[0]
            for rows, count in epochs.items()
        ]

    def score(self, figure: str, models: Any, on: Sequence[Solved], suffix: object = "") -> None:
        name = f"{figure}-{self.family}-{suffix}".rstrip("-")
        self.study.evaluate(name, models, on=list(on), tags={"figure": figure})

    def _name(self, network: str, suffix: object) -> str:
        return f"{self.family}-{network}-{suffix}"
