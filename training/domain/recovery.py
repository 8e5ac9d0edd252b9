"""The domain of a model from version 0.1.0, whose file does not record one."""

from __future__ import annotations

import copy
import math
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError
from solvers.systems import system_from
from training.domain.domain import Domain
from training.domain.references import Rows, domain_of
from training.model_file import Card
from training.networks.base import Network
from training.tasks.base import Task

_INPUT_SCALES = {"unit": "unit", "mean": "spread", "spread": "spread"}
"""The buffers that hold moments of the inputs, each with the one that is its yardstick."""
_MOMENT_ERROR = 7.0
"""A moment of n values may be off by this many yardsticks over √n: five errors for speckle."""
_SCALED_FROM = 2**15
"""The most sites from which a network took its scales."""


def recovered(card: Card, folder: Path, seen: np.ndarray, task: Task, net: Network) -> Domain:
    """From its datasets where they are still found, and else from their systems' disorder."""
    with ExitStack() as stack:
        data = [_rows(entry, folder, seen, stack) for entry in card["data"]]
        try:
            if data[0].dataset is None and task.reads_disorder and not card["parent"]:
                _require_drawn(data[0], net)
            domain = domain_of(data, task, net.band)
        except QuenchedError as error:
            lost = ", ".join(entry["path"] for entry in card["data"])
            domain = Domain(
                unknown=f"the model records no domain, and {error}. Put {lost} beside the model"
            )
    if domain.level:  # so that its predictions for short rings stay what they were
        domain = replace(domain, level=replace(domain.level, size=0))
    parent = card["parent"]
    if parent and system_from(parent["system"]).physics == data[0].system.physics:
        return domain.including(recovered(parent, folder, seen, task, net))
    return domain


def _rows(entry: dict[str, Any], folder: Path, seen: np.ndarray, stack: ExitStack) -> Rows:
    """Look where the dataset was, beside the model, and in a run directory that has moved."""
    path, count = Path(entry["path"]), entry["rows"]
    for place in (path, folder / path.name, folder.parent / path.parent.name / path.name):
        with suppress(QuenchedError):
            dataset = stack.enter_context(Dataset(place))
            same = dataset.system.width == system_from(entry["system"]).width
            found = dataset.fingerprints(slice(count))
            if same and len(found) == count and np.isin(found, seen).all():
                return Rows(dataset.system, dataset, count)
    return Rows(system_from(entry["system"]), None, count)


@torch.no_grad()
def _require_drawn(rows: Rows, net: Network) -> None:
    """A card does not say whether the rows were a user's own, but the scales from them do."""
    system, values = rows.system, min(rows.count * rows.system.size, _SCALED_FROM)
    inputs = system.draw(0, 0, max(2, int(_SCALED_FROM / 4 / system.size)))
    probe = copy.deepcopy(net)
    descriptors = probe.tensor(probe.describe(inputs, system))
    probe.calibrate(descriptors, descriptors.new_zeros(len(descriptors)), system)
    stored, drawn = dict(net.named_buffers()), dict(probe.named_buffers())
    tolerance = _MOMENT_ERROR * math.sqrt(1 / values + 4 / _SCALED_FROM)
    for name, value in stored.items():
        owner, _, moment = name.rpartition(".")
        if moment in _INPUT_SCALES and owner in ("", "descriptor", "potential"):
            yardstick = drawn[name.removesuffix(moment) + _INPUT_SCALES[moment]]
            if (value - drawn[name]).abs().max() > tolerance * yardstick.max():
                raise QuenchedError("it was not trained on its system's own disorder")
