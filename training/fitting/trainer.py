"""`train`: from dataset files to a model file."""

from __future__ import annotations

import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from solvers.datasets.reader import Dataset
from solvers.runtime import memory
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import locked
from solvers.runtime.mpi import Comm, on_root, together
from solvers.runtime.progress import Progress
from solvers.runtime.signals import Interrupted
from training import model_file, parallel, provenance
from training.fitting.checkpoint import Checkpoint, require_same
from training.fitting.feed import Feed
from training.fitting.loop import Fit, seed_torch
from training.model import Model, build_network
from training.model_file import PathLike, paths
from training.networks.base import Network
from training.spec import CACHE_BYTES, Training

CHECKPOINT_SECONDS = 20.0


def train(
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    init: PathLike | None = None,
    cache_bytes: int | None = None,
    **settings: Any,
) -> Path:
    """Train on the datasets `data` and save the model as `out`. Collective under MPI.

    `settings` are the fields of `Training`, and `init` is a model to start from. A rank keeps
    at most `cache_bytes` of rows and streams the others, which does not change the result.
    Run again, this resumes from its checkpoint, or does nothing if the model is finished.
    """
    comm, out = parallel.ranks(), Path(out)
    with ExitStack() as stack:
        with together(comm):
            spec = Training(**settings)
            datasets = [stack.enter_context(Dataset(path)) for path in paths(data)]
        total = parallel.join(comm)
        with together(comm):
            parent = None if init is None else Model.load(init)
            spec = _settle(spec, datasets, parent)
        for dataset in datasets:
            dataset.require(*spec.labels(dataset.system.kind), comm=comm)
        card, seen = on_root(comm, lambda: provenance.describe(spec, datasets, parent))
        stack.enter_context(locked(out, comm))
        if on_root(comm, lambda: _finished(out, card["identity"])):
            return out
        stack.enter_context(parallel.arithmetic())
        # One rank decides: on NFS, another node can overlook a new file for a minute.
        checkpoint = on_root(comm, lambda: Checkpoint(out, card["identity"]))
        with together(comm):
            members = parent.members if parent else _fresh(spec, datasets[0])
            for member in members if spec.freeze_convolutions else ():
                _freeze(member)
        model = Model(card, members, seen)
        card["domain"] = on_root(comm, lambda: provenance.domain(model, datasets, parent))
        feeds = _feeds(model, datasets, comm, cache_bytes)
        for member in members if parent is None else ():
            descriptors, targets = (part.to(member.device) for part in feeds[0].sample)
            member.calibrate(descriptors, targets, model.system)
        checkpoint.restore_finished(members)
        progress = None
        for index in range(len(checkpoint.finished), len(members)):
            fit = Fit(members[index], index, spec, model.task, feeds, comm, total)
            checkpoint.resume(fit)
            if comm.rank == 0 and progress is None:
                done = index * fit.steps + fit.position["step"]
                progress = Progress(len(members) * fit.steps, "steps", done)
            _run(fit, members, checkpoint, progress, comm)
        card |= provenance.outcome(checkpoint.finished, members, comm.size)
        card["calibration"] = _calibration(model, feeds, comm)
        with together(comm):
            if progress:
                model.save(out)
                checkpoint.path.unlink(missing_ok=True)
                progress.update(len(members) * fit.steps)
    return out


def _settle(spec: Training, datasets: list[Dataset], parent: Model | None) -> Training:
    systems = [dataset.system for dataset in datasets]
    if parent is None:
        spec.check(systems)
    else:
        spec.check(systems, parent.spec, [parent.system])
        spec = spec.inherit(parent.spec)
    refining = parent is not None and parent.system.physics == systems[0].physics
    spec = spec.settled(systems, [dataset.samples for dataset in datasets], refining)
    for dataset, count in zip(datasets, spec.rows, strict=True):
        if spec.validation and count < 2:
            raise QuenchedError(
                f"one row of {dataset.path} leaves none for validation: give --validation 0"
            )
    return spec


def _finished(out: Path, identity: dict[str, Any]) -> bool:
    if out.exists():
        require_same(out, model_file.read_card(out), identity, "model")
    return out.exists()


def _fresh(spec: Training, dataset: Dataset) -> list[Network]:
    members = []
    for index in range(spec.ensemble):
        seed_torch(spec.seed, index)
        members.append(build_network(spec, dataset.system))
    return members


def _freeze(network: Network) -> None:
    frozen = list(network.convolutions())
    if len(frozen) in (0, len(list(network.parameters()))):
        share = "only" if frozen else "no"
        raise QuenchedError(f"cannot freeze the convolutions: the network has {share} convolutions")
    for parameter in frozen:
        parameter.requires_grad_(False)


def _feeds(model: Model, datasets: list[Dataset], comm: Comm, budget: int | None) -> list[Feed]:
    if budget is None:
        neighbours = comm.allgather(socket.gethostname()).count(socket.gethostname())
        budget = min(CACHE_BYTES, memory.available(neighbours) // 3)
    feeds = []
    for dataset, count in zip(datasets, model.spec.rows, strict=True):
        feeds.append(Feed(dataset, count, model.spec, model.task, model.members[0], comm))
        budget = feeds[-1].keep(budget)
    return feeds


def _run(
    fit: Fit, members: list[Network], checkpoint: Checkpoint, progress: Progress | None, comm: Comm
) -> None:
    """Take `fit` to its end. Rank 0, which has the `progress`, saves it now and then."""
    saved = time.monotonic()
    for stop in fit.run():
        if stop:
            on_root(comm, lambda: checkpoint.save(members, fit))
            raise Interrupted
        if progress:
            note = f"(best loss {fit.position['best_loss']:.3g})"
            progress.update(len(checkpoint.finished) * fit.steps + fit.position["step"], note)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                checkpoint.save(members, fit)
                saved = time.monotonic()
    checkpoint.finished.append(fit.position)


@torch.no_grad()
def _calibration(model: Model, feeds: list[Feed], comm: Comm) -> Any:
    """What turns an ensemble's disagreement into an uncertainty, from the validation rows."""
    if len(model.members) == 1 or not model.task.calibrates or not model.spec.validation:
        return None
    mine = [
        (
            feed.system,
            torch.stack([net.eval()(descriptors, feed.system) for net in model.members])
            .cpu()
            .numpy(),
            targets.cpu().numpy(),
        )
        for feed in feeds
        for descriptors, targets in feed.scored()
    ]
    return model.task.calibration([part for parts in comm.allgather(mine) for part in parts])
