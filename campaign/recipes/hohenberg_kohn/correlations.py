"""The stages of Fig. 3 and of the open question: correlations of long rings from short ones."""

from __future__ import annotations

from typing import Any

from campaign import Campaign
from campaign.recipes.hohenberg_kohn.states import CRITICAL, name
from campaign.stages.datasets import Solved
from campaign.stages.models import Model
from solvers import Fermions

WEAK_DISORDER = 0.2
_PAPERS_INTERACTIONS = (1, 2, 4)
_MOST_ED_SITES = 18


def add(study: Campaign) -> None:
    every = [0.5, 1, 1.5, 2, 4]
    for interaction in study.by_scale(smoke=[CRITICAL], workstation=every, paper=every):
        in_full = _PAPERS_INTERACTIONS if study.scale == "paper" else (CRITICAL,)
        Rings(study, interaction, in_full=interaction in in_full).add()


class Rings:
    """All that is done at one U. Most sizes are 2 modulo 4, for an odd particle number.

    `in_full` adds the paper's network and its rivals, which take many labels at N = 50.
    """

    def __init__(self, study: Campaign, interaction: float, in_full: bool) -> None:
        self._study, self._interaction, self._in_full = study, interaction, in_full
        self._scale = study.by_scale
        self._small, self._large = self._scale(smoke=(10, 14), workstation=(18, 50), paper=(18, 50))

    def add(self) -> None:
        scale, more = self._scale, 2 if self._in_full else 1
        rows = scale(
            smoke={10: 30},
            workstation={10: 100, 14: 200, 18: 100 * more, 22: 40 * more, 30: 30 * more},
            paper=dict.fromkeys((10, 14, 18, 22, 26, 30), 2000),
        )
        stock = dict(rows)
        if self._in_full:
            stock[self._small] = scale(smoke=30, workstation=900, paper=18_000)
            stock[self._large] = scale(smoke=20, workstation=500, paper=5_000)
        data = {sites: self._data("pairs", sites, count) for sites, count in stock.items()}
        short_rings = [data[sites].first(count) for sites, count in rows.items()]
        short = self._train("short", short_rings, 16 * more)

        tests = scale(smoke=5, workstation=40 if self._in_full else 4, paper=500)
        test = self._data("pairs-test", self._large, tests, tolerance=3e-5)
        models = [short]
        if self._in_full:
            models += self._rivals(data[self._large], epochs=10)
            few = data[self._large].first(scale(smoke=5, workstation=50, paper=50))
            models.append(self._train("tuned", [few], 20, start=short, learning_rate=2e-3))
            tests = scale(smoke=5, workstation=100, paper=2000)
            small_test = self._data("pairs-test", self._small, tests, tolerance=1e-5)
            self._score([short, *self._rivals(data[self._small], epochs=10)], small_test)
        self._score(models, test)

        if self._interaction <= CRITICAL or self._in_full:
            self._clean_rings()
        if self._interaction <= CRITICAL:
            self._weak_disorder(short)
        if self._interaction == CRITICAL and self._study.scale != "smoke":
            self._even_particle_numbers(short, short_rings)

    def _rivals(self, data: Solved, epochs: int) -> list[Model]:
        """The paper's network and ours, on the same rows of one size."""
        size = data.system.size
        return [
            self._train("correlator", [data], 100, size=size, network="correlator"),
            self._train("periodic", [data], epochs, size=size),
        ]

    def _clean_rings(self) -> None:
        """What K is fitted on. No network is trained on these."""
        sizes = self._scale(smoke=[10, 14], workstation=[18, 30, 50], paper=[18, 22, 30, 38, 50])
        for sites in sizes:
            ring, labels = self._ring(sites), self._labels("clean", sites)
            labels["tolerance"] = 1e-5
            self._study.structured(
                name("clean", sites, self._interaction), ring, ["zero"], **labels
            )

    def _weak_disorder(self, start: Model) -> None:
        """Long rings in the paper's disorder stay far from the uniform density. These less so."""
        rows = self._scale(
            smoke={14: 10},
            workstation={14: 100, 30: 16, 50: 12},
            paper={18: 1000, 30: 500, 50: 500},
        )
        data = [self._data("weak", n, count, disorder=WEAK_DISORDER) for n, count in rows.items()]
        self._train("weak", data, 30, start=start, learning_rate=3e-3)

    def _even_particle_numbers(self, odd: Model, odd_rings: list[Any]) -> None:
        """Rings of 4k sites have a doublet, of which the others tell nothing."""
        rows = self._scale(smoke=0, workstation=150, paper=2000)
        even_rings = [self._data("pairs", sites, rows) for sites in (12, 16)]
        both = self._train("both-parities", [*odd_rings, *even_rings], 8, start=odd)
        tests = self._scale(smoke=0, workstation=20, paper=500)
        # These rings are outside the domain of `odd`, which is scored to show why.
        self._score([odd, both], self._data("pairs-test", 24, tests))

    def _train(
        self,
        variant: str,
        on: list[Any],
        epochs: int,
        start: Model | None = None,
        size: float | None = None,
        **settings: Any,
    ) -> Model:
        settings["epochs"] = self._scale(smoke=2, workstation=epochs, paper=max(epochs, 40))
        settings["tags"] = {"variant": variant}
        stage = name(variant, size, self._interaction)
        if start is None:
            return self._study.train(stage, on=on, **settings)
        return self._study.transfer(stage, start, on=on, **settings)

    def _score(self, models: list[Model], test: Solved) -> None:
        stage = name("fig3", test.system.size, self._interaction)
        self._study.evaluate(stage, models, on=test, tags={"part": "correlations"})

    def _data(
        self, role: str, sites: int, samples: int, disorder: float = 0.5, **labels: Any
    ) -> Solved:
        stage, labels = name(role, sites, self._interaction), self._labels(role, sites) | labels
        return self._study.dataset(stage, self._ring(sites, disorder), samples, **labels)

    def _ring(self, sites: int, disorder: float = 0.5) -> Fermions:
        return Fermions(sites=sites, interaction=self._interaction, disorder=disorder)

    def _labels(self, role: str, sites: int) -> dict[str, Any]:
        """Labels need only be better than the networks, whose errors grow with the size."""
        loose = 3e-4 if sites == self._large and role == "pairs" else 1e-4
        return {
            "method": "ed" if sites <= _MOST_ED_SITES else "dmrg",
            "tolerance": self._scale(smoke=1e-4, workstation=loose, paper=1e-5),
            "tags": {"role": role, "interaction": self._interaction},
        }
