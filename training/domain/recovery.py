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
from solvers.systems import Ising, system_from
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
_SPREAD_BIAS, _SPREAD_ERROR = 0.15, 4.0
"""The spread of n energies may be off by the first and the second over √n, in its logarithm."""
_MOST_SITES = 256
"""Of a plain ring whose energies are computed, at a cost of N³ each."""
_SAME = 1e-6
"""Energies that vary by less than this share differ by rounding."""
_NOT_DRAWN = "it was not trained on its system's own disorder"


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
    energies, exact = descriptors.new_zeros(len(descriptors)), False
    if isinstance(system, Ising):
        exact = not system.far_range and system.sites <= _MOST_SITES
        if exact:
            energies = torch.as_tensor(_ring_energies(inputs["couplings"], float(system.field)))
        else:
            energies = probe.eval()(descriptors, system)
    probe.calibrate(descriptors, energies, system)
    stored, drawn = dict(net.named_buffers()), dict(probe.named_buffers())
    # Other couplings of the same r.m.s. show only in how much the energies vary. A poor network's
    # own answers vary too little, so those can only show that its rows were narrower.
    if "energy.spread" in stored and energies.std() > _SAME * energies.abs().max():
        wider = math.log(drawn["energy.spread"] / stored["energy.spread"])
        allowed = _SPREAD_BIAS + _SPREAD_ERROR / math.sqrt(min(rows.count, len(energies)))
        if (abs(wider) if exact else wider) > allowed:
            raise QuenchedError(_NOT_DRAWN)
    tolerance = _MOMENT_ERROR * math.sqrt(1 / values + 4 / _SCALED_FROM)
    for name, value in stored.items():
        owner, _, moment = name.rpartition(".")
        if moment in _INPUT_SCALES and owner in ("", "descriptor", "potential"):
            yardstick = drawn[name.removesuffix(moment) + _INPUT_SCALES[moment]]
            if (value - drawn[name]).abs().max() > tolerance * yardstick.max():
                raise QuenchedError(_NOT_DRAWN)


def _ring_energies(couplings: np.ndarray, field: float) -> np.ndarray:
    """Minus the sum of the free fermions' energies. A frustrated ring can fill the softest mode."""
    sites = np.arange(couplings.shape[1])
    matrices = np.tile(field * np.eye(len(sites)), (len(couplings), 1, 1))
    matrices[:, sites, np.roll(sites, -1)] = -couplings
    matrices[:, -1, 0] *= -1  # the fermions of an even state are antiperiodic
    modes = np.linalg.svd(matrices, compute_uv=False)
    return 2 * modes[:, -1] * (np.linalg.slogdet(matrices).sign < 0) - modes.sum(1)
