"""What ``quenched inspect`` says about a dataset or a model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from solvers.datasets.header import FORMAT_VERSION
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError
from training.model_file import is_model, read_card

_MEASURES = ("mean", "std", "min", "max")
_LONG = ("history", "domain")


def inspect(
    path: str | os.PathLike[str], plot: str | os.PathLike[str] | None = None, row: int = 0
) -> dict[str, Any]:
    """A JSON-ready summary of a dataset or a model. `plot` draws a dataset's instance `row`."""
    if is_model(Path(path)):
        if plot:
            raise QuenchedError(f"--plot draws datasets, and {path} is a model")
        return read_card(Path(path))
    with Dataset(path) as dataset:
        if plot:
            from campaign.report.previews import draw_dataset

            draw_dataset(dataset, row, Path(plot))
        return _summary(dataset)


def _summary(dataset: Dataset) -> dict[str, Any]:
    header, system = dataset.header, dataset.system
    lattice = {"lattice": name} if (name := system.parameters().get("lattice")) else {}
    return {
        "format_version": FORMAT_VERSION,
        "system": {**system.record(), **lattice},
        "method": header.method,
        "tolerance": header.tolerance,
        "observable_tolerance": header.observable_tolerance,
        "options": {**header.options, **header.limits},
        "seed": header.seed if header.drawn else None,
        "samples": dataset.samples,
        "first_row": header.first_row,
        "status": {status.name.lower(): count for status, count in dataset.counts().items()},
        "corrupt_rows": len(dataset.damaged()),
        "inputs": {name: width for name, (width,) in system.input_shapes.items()},
        "labels": {
            name: {"shape": list(column.shape)} if column.shape else _spread(dataset[name])
            for name, column in sorted(header.columns.items())
        },
        "conventions": dataset.system.conventions,
        "software": dict(header.software),
    }


def _spread(values: np.ndarray) -> dict[str, float]:
    known = values[np.isfinite(values) if values.dtype.kind == "f" else values >= 0]
    return {name: float(getattr(known, name)()) for name in _MEASURES if known.size}


def as_text(summary: Mapping[str, Any]) -> str:
    """One line for each entry, and for each label. Long lists, such as histories, are left out."""
    entries = {key: value for key, value in summary.items() if key not in ("labels", *_LONG)}
    entries.update(summary.get("labels", {}))
    lines = {key: _phrase(value) for key, value in entries.items()}
    margin = max(map(len, lines))
    return "\n".join(f"{key:{margin}}  {line}" for key, line in lines.items() if line)


def _phrase(value: Any) -> str:
    if isinstance(value, Mapping):
        parts = {key: _phrase(entry) for key, entry in value.items() if key not in _LONG}
        return ", ".join(f"{key} {part}" for key, part in parts.items() if part)
    if isinstance(value, list):
        return f"({'; '.join(map(_phrase, value))})" if value else ""
    return f"{value:.10g}" if isinstance(value, float) else "" if value is None else str(value)
