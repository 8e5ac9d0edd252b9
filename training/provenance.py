"""A model's card: what determined it, and how its training went."""

from __future__ import annotations

import hashlib
import json
import platform
from collections.abc import Sequence
from importlib.metadata import distributions
from typing import Any

import numpy as np
import torch

from solvers.datasets.reader import Dataset
from solvers.systems import Speckle, System
from training.domain.references import Rows, domain_of
from training.model import Model
from training.model_file import Card
from training.networks.base import Network
from training.spec import Training


def describe(
    spec: Training, datasets: Sequence[Dataset], parent: Model | None
) -> tuple[Card, np.ndarray]:
    """The card before training, and the fingerprints of all instances that the model is given.

    Its `identity` holds what determines the weights. Data enter by their rows' checksums, so
    files can be moved or extended, but not relabelled.
    """
    used = [(dataset, slice(count)) for dataset, count in zip(datasets, spec.rows, strict=True)]
    contents = [
        _digest(json.dumps(_physics(data.system)).encode() + data.label("checksum", rows).tobytes())
        for data, rows in used
    ]
    origin = parent and _digest(json.dumps(parent.card["identity"], sort_keys=True).encode())
    card = {
        "network": spec.network,
        "options": spec.options,
        "task": spec.task,
        "system": datasets[0].system.record(),
        "sizes": sorted({dataset.system.size for dataset in datasets}),
        "training": spec.model_dump(mode="json"),
        "data": [
            {"path": str(data.path), "system": data.system.record(), "rows": rows.stop}
            for data, rows in used
        ],
        "parent": parent and parent.card,
        "identity": {**spec.identity(), "data": contents, "init": origin},
    }
    seen = [data.fingerprints(rows) for data, rows in used] + ([parent.seen] if parent else [])
    return card, np.unique(np.concatenate(seen))


def outcome(finished: list[dict[str, Any]], members: list[Network], ranks: int) -> Card:
    """The rest of the card, from each member's final `Fit.position`."""
    versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
    versions |= {found.name: found.version for found in distributions(name="quenched")}
    return {
        "parameters": sum(p.numel() for member in members for p in member.parameters()),
        "history": [position["history"] for position in finished],
        "best_epochs": [position["best_epoch"] for position in finished],
        "best_losses": [position["best_loss"] for position in finished],
        "core_seconds": ranks * sum(position["seconds"] for position in finished),
        "ranks": ranks,
        "device": members[0].device.type,
        "versions": versions,
    }


def domain(model: Model, datasets: Sequence[Dataset], parent: Model | None) -> Card:
    """What the model sees. Only a transfer within the same physics keeps what its parent saw."""
    data = [Rows(it.system, it, count) for it, count in zip(datasets, model.spec.rows, strict=True)]
    found = domain_of(data, model.task, model.members[0].band)
    if parent and parent.system.physics == model.system.physics:
        found = found.including(parent.domain)
    return found.record()


def _physics(system: System) -> dict[str, Any]:
    """With the grid, without which a potential's values mean nothing."""
    grid = {"spacing": float(f"{system.spacing:.3g}")} if isinstance(system, Speckle) else {}
    return system.physics | grid


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
