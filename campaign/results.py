"""Reading a run: its evaluations as rows, means over repeats, and ``results.csv``."""

from __future__ import annotations

import csv
import math
import os
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from campaign.store.directory import RunDirectory, read_json
from campaign.store.status import survey
from solvers.runtime.errors import unknown
from solvers.runtime.files import replacing

Row = dict[str, Any]
Key = str | Callable[[Row], Any]


class NotMeasured(Exception):
    """The run has no such result, at this scale or not yet."""


def missed(row: Row) -> float:
    """1 − R², kept above zero for a logarithmic axis."""
    return max(1 - row["r2"], 1e-12) if row.get("r2") is not None else math.nan


@dataclass(frozen=True)
class Series:
    """Means over repeats, sorted by x. `error` is that of the mean, and NaN for one repeat."""

    x: list[Any]
    mean: list[float]
    error: list[float]
    count: list[int]


class Run:
    """A run directory, finished or not. Only finished, intact stages of its last plan count."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = RunDirectory(directory)
        self.manifest = self.directory.manifest()
        self.name: str = self.manifest["name"]
        self.scale: str = self.manifest["scale"]
        self.status = survey(self.directory)
        pairs = zip(self.manifest["stages"], self.status["stages"], strict=False)
        self.stages: dict[str, Row] = {plan["name"]: {**plan, **state} for plan, state in pairs}

    def finished(self, kind: str) -> list[Row]:
        """The finished stages of one kind: dataset, training, evaluation or command."""
        return [s for s in self.stages.values() if (s["kind"], s["state"]) == (kind, "finished")]

    def path(self, stage: str, output: str | None = None) -> Path | None:
        """A stage's file (a command's first output, or the one named), or None until it is made."""
        found = self._stage(stage)
        if found["state"] != "finished":
            return None
        if output is not None or not found["outputs"]:
            return self.directory.root / "commands" / stage / (output or "")
        return self.directory.root / found["outputs"][0]

    def seconds(self, stage: str) -> float | None:
        """Core-seconds of the jobs that finished a stage, in the run that finished it."""
        return self._stage(stage).get("core_seconds")

    def card(self, model: str) -> Row | None:
        """A model's description, provenance and history, or None until it is trained."""
        from training.model_file import read_card

        path = self.path(model)
        return read_card(path) if path else None

    def results(self, **equal: Any) -> list[Row]:
        """A row for each evaluated model and dataset, with the given values in the given keys."""
        wanted = equal.items()
        return [dict(row) for row, _ in self._scores if all(row.get(k) == v for k, v in wanted)]

    def series(self, x: Key, y: Key, **equal: Any) -> Series:
        """The mean of `y` over the rows that share an `x`. Each is a key or a function of a row."""
        groups = defaultdict(list)
        # Two evaluations that score the same model on the same dataset are not two repeats.
        unique = {(r["model"], r["repeat"], r["dataset"]): r for r in self.results(**equal)}
        for row in unique.values():
            at, value = (key(row) if callable(key) else row.get(key) for key in (x, y))
            if at is not None and value is not None:
                groups[at].append(value)
        order = sorted(groups)
        found = [mean_and_error(groups[at]) for at in order]
        return Series(
            x=order,
            mean=[mean for mean, _ in found],
            error=[error for _, error in found],
            count=[len(groups[at]) for at in order],
        )

    def points(self, evaluation: str, model: str, dataset: str, repeat: int = 1) -> Row | None:
        """The exact and predicted values of a dataset's first rows, with the labels' errors."""
        return self._points.get((evaluation, model, dataset, repeat))

    def write_table(self) -> None:
        rows = self.results()
        columns = list({key: None for row in rows for key in row}) or ["evaluation", "model"]
        with (
            replacing(self.directory.table) as draft,
            draft.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(map(_cell, columns))
            writer.writerows([_cell(row.get(key)) for key in columns] for row in rows)

    def _stage(self, name: str) -> Row:
        if name not in self.stages:
            raise unknown("stage", name, self.stages)
        return self.stages[name]

    @cached_property
    def _points(self) -> dict[tuple[Any, ...], Row | None]:
        keys = ("evaluation", "model", "dataset", "repeat")
        return {tuple(row[key] for key in keys): points for row, points in self._scores}

    @cached_property
    def _scores(self) -> list[tuple[Row, Row | None]]:
        scores = []
        for stage in self.finished("evaluation"):
            details = stage["details"]
            pairs = [(model, data) for model in details["models"] for data in details["datasets"]]
            measured = read_json(self.directory.root / stage["outputs"][0])
            for (model, data), fields in zip(pairs, measured, strict=True):
                points = fields.pop("points", None)
                del fields["model"], fields["dataset"]  # paths, where names serve better
                trained = self.stages[model]
                row = {"evaluation": stage["name"], "model": None, "dataset": data}
                row |= trained["details"] | fields
                tags = self.stages[data]["tags"] | trained["tags"] | stage["tags"]
                scores.append((row | {k: v for k, v in tags.items() if k not in row}, points))
        return scores


def mean_and_error(values: list[float]) -> tuple[float, float]:
    mean = statistics.fmean(values)
    if len(values) < 2 or not math.isfinite(mean):
        return mean, math.nan
    return mean, statistics.stdev(values) / math.sqrt(len(values))


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
