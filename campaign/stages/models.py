"""Training and evaluation as stages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from campaign.checks import check_count
from campaign.stages.argv import evaluate_argv, train_argv
from campaign.stages.base import Phases, Setting, Stage, Tags
from campaign.stages.datasets import DatasetStage, Rows
from solvers.runtime import plugins
from solvers.runtime.errors import QuenchedError
from solvers.systems import System
from training.catalog import is_users
from training.spec import Training

_PLOTTED_POINTS = 500


class TrainingStage(Stage):
    kind = "training"
    checks_own_files = True
    batchable = True

    def __init__(
        self,
        group: str,
        repeat: int,
        spec: Training,
        data: Sequence[Rows],
        parent: TrainingStage | None,
        ranks: int | None,
        tags: Tags | None,
    ) -> None:
        needs: list[Stage] = [rows.dataset for rows in data]
        name = group if repeat == 1 else f"{group}.{repeat}"
        super().__init__(name, [*needs, parent] if parent else needs, tags)
        self._group, self._repeat = group, repeat
        self._ranks = None if ranks is None else check_count("ranks", ranks)
        self.data, self.parent = list(data), parent
        self.systems: list[System] = [rows.dataset.system for rows in data]
        self._counts = [rows.count for rows in data]
        if parent:
            spec.check(self.systems, parent.spec, parent.systems)
            spec = spec.inherit(parent.spec)
        else:
            spec.check(self.systems)
        self.spec: Training = spec
        self._settings = {**spec.identity(), "rows": None}  # the rows are hashed with the data
        for rows in data:
            rows.dataset.require(spec.labels(rows.dataset.system.kind))

    def check_use(self, dataset: DatasetStage) -> None:
        """Refuse a dataset on which this model cannot be fairly scored."""
        self.spec.check_use(self.systems, dataset.system)
        dataset.require(self.spec.labels(dataset.system.kind))
        model: TrainingStage | None = self
        while model:
            for rows in model.data:
                if rows.dataset.shares_instances(dataset):
                    raise QuenchedError(
                        f"{dataset.name} holds instances that {self.name} learned from "
                        f"{rows.dataset.name}: test on a dataset with another name and seed"
                    )
            model = model.parent

    @property
    def outputs(self) -> list[str]:
        return [f"models/{self.name}.safetensors"]

    @property
    def paths(self) -> list[str]:
        return [*super().paths, f"{self.outputs[0]}.checkpoint"]

    @property
    def plugin(self) -> str | None:
        return self.spec.network if self.spec.network and is_users(self.spec.network) else None

    def definition(self) -> Any:
        return {
            "training": self._settings,
            "data": [rows.definition() for rows in self.data],
            "parent": self.parent and self.parent.identity,
        }

    def describe(self) -> str:
        data = ", ".join(f"{rows.count} of {rows.dataset.name}" for rows in self.data)
        start = f", from {self.parent.name}" if self.parent else ""
        network = self.spec.name(self.systems[0].kind).rpartition(":")[2]
        frozen = " with frozen convolutions" if self.spec.freeze_convolutions else ""
        return f"{network} on {data}{start}{frozen}"

    def details(self) -> dict[str, Any]:
        sizes = sorted({system.size for system in self.systems})
        return {
            "model": self._group,
            "repeat": self._repeat,
            "trained_on": "+".join(f"{size:g}" for size in sizes),
            "training_rows": sum(self._counts),
            "seed": self.spec.seed,
        }

    def core_seconds(self) -> float:
        return self.spec.seconds(self.systems, self._counts)

    def disk(self) -> int:
        return 10**6

    def phases(self, setting: Setting) -> Phases:
        if self.plugin:
            plugins.load(self.plugin)  # a typo shows now, and not after the datasets
        root = setting.directory.root
        wanted = self._ranks or self.spec.useful_ranks(self.systems, self._counts)
        ranks = min(wanted, setting.capacity.widest("training"))
        data = [root / rows.dataset.outputs[0] for rows in self.data]
        init = root / self.parent.outputs[0] if self.parent else None
        job = self.job(
            setting,
            train_argv(self.spec, data, init, root / self.outputs[0]),
            kind="training",
            ranks=ranks,
            seconds=self.core_seconds() / ranks,
            memory=ranks * self.spec.memory(self.systems, self._counts, ranks),
        )
        return [[job]]


@dataclass(frozen=True)
class Model:
    """A training as scripts see it: one stage for each repeat."""

    name: str
    stages: tuple[TrainingStage, ...]

    def repeat(self, number: int) -> Model:
        """One of the repeats, counted from 1."""
        if check_count("the repeat", number) > len(self.stages):
            raise QuenchedError(f"{self.name} has {len(self.stages)} repeats, not {number}")
        return Model(self.stages[number - 1].name, (self.stages[number - 1],))


class Evaluation(Stage):
    """Every model on every dataset, in one process."""

    kind = "evaluation"
    batchable = True

    def __init__(
        self,
        name: str,
        models: Sequence[TrainingStage],
        datasets: Sequence[DatasetStage],
        tags: Tags | None,
    ) -> None:
        super().__init__(name, [*models, *datasets], tags)
        self._models, self._datasets = list(dict.fromkeys(models)), list(dict.fromkeys(datasets))
        for model in self._models:
            for dataset in self._datasets:
                model.check_use(dataset)

    @property
    def outputs(self) -> list[str]:
        return [f"evaluations/{self.name}.json"]

    def definition(self) -> Any:
        return [[stage.identity for stage in group] for group in (self._models, self._datasets)]

    def describe(self) -> str:
        def listed(stages: Sequence[Stage], plural: str) -> str:
            names = [stage.name for stage in stages]
            return ", ".join(names) if len(names) <= 4 else f"{len(names)} {plural}"

        return f"{listed(self._models, 'models')} on {listed(self._datasets, 'datasets')}"

    def details(self) -> dict[str, Any]:
        return {
            "models": [model.name for model in self._models],
            "datasets": [dataset.name for dataset in self._datasets],
        }

    def core_seconds(self) -> float:
        sites = sum(data.samples * data.system.width for data in self._datasets)
        return 2.0 + len(self._models) * (0.05 + 1e-6 * sites)

    def phases(self, setting: Setting) -> Phases:
        root = setting.directory.root
        models = [root / model.outputs[0] for model in self._models]
        data = [root / dataset.outputs[0] for dataset in self._datasets]
        argv = evaluate_argv(models, data, root / self.outputs[0], _PLOTTED_POINTS)
        job = self.job(setting, argv, kind="training", seconds=self.core_seconds(), memory=2**29)
        return [[job]]
