"""`evaluate`: how well models do on datasets that they have never seen."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError
from solvers.runtime.progress import Progress
from solvers.runtime.signals import Interrupted, stop_requested
from training.model import Model, Status, joined, pieces
from training.model_file import PathLike, paths


def evaluate(
    model: PathLike | Sequence[PathLike], data: PathLike | Sequence[PathLike], *, points: int = 0
) -> list[dict[str, Any]]:
    """The task's metrics for each model on each dataset, one model after another.

    Every row is scored, since leaving out the hard ones would flatter the model, and
    `outside_domain` counts those that `predict` would refuse.
    With `points`, each result also has the values of that many rows, for a scatter plot.
    """
    if not paths(model) or not paths(data):
        raise QuenchedError("an evaluation needs at least one model and one dataset")
    with ExitStack() as stack:
        models = [(path, Model.load(path)) for path in paths(model)]
        datasets = [stack.enter_context(Dataset(path)) for path in paths(data)]
        for dataset in datasets:
            _check(models, dataset)
        results: list[dict[str, Any]] = []
        progress = Progress(len(models) * len(datasets), "evaluations")
        for path, loaded in models:
            for dataset in datasets:
                results.append({"model": str(path), **_score(loaded, dataset, points)})
                progress.update(len(results))
    return results


def _check(models: list[tuple[Path, Model]], dataset: Dataset) -> None:
    fingerprints = dataset.fingerprints()
    for path, model in models:
        try:
            model.spec.check_use([model.system], dataset.system)
        except QuenchedError as error:
            raise QuenchedError(f"cannot evaluate {path} on {dataset.path}: {error}") from None
        model.task.require(dataset, model.spec.labels(dataset.system.kind))
        if shared := int(np.isin(fingerprints, model.seen).sum()):
            who = "it, or a model that it started from," if model.card["parent"] else "it"
            raise QuenchedError(
                f"cannot evaluate {path} on {dataset.path}: {who} was trained on {shared} of "
                f"these {dataset.samples} instances. Make a test set with another --seed"
            )


def _score(model: Model, dataset: Dataset, points: int) -> dict[str, Any]:
    task, system, parts = model.task, dataset.system, []
    outside = 0
    for rows in pieces(dataset.samples, system):
        if stop_requested():
            raise Interrupted
        prediction = model.predict(task.inputs(dataset, rows), system, anyway=True)
        outside += int(np.sum(prediction["status"] == Status.OUTSIDE))
        parts.append(task.compare(prediction, dataset, rows))
    compared = joined(parts)
    result = {
        "dataset": str(dataset.path),
        "network": model.card["network"],
        "task": model.card["task"],
        "size": system.size,
        "samples": dataset.samples,
        "outside_domain": outside,
        **task.metrics(compared),
    }
    if points:
        result["points"] = {name: values[:points].tolist() for name, values in compared.items()}
    return result
