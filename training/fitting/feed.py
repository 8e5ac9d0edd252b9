"""One rank's share of a dataset as tensors: kept in memory if it fits, else streamed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from solvers.datasets.reader import Dataset
from solvers.runtime.mpi import Comm, aborting, on_root, together
from solvers.runtime.progress import heartbeat
from training.fitting.batches import blocks, held_out
from training.model import pieces
from training.networks.base import Network
from training.spec import Training
from training.tasks.base import Task

BLOCK_BYTES = 128 * 2**20
"""The rows that are shuffled together. It is fixed, so a model does not depend on the machine."""


class Examples(NamedTuple):
    descriptors: Tensor
    targets: Tensor


class Batch(NamedTuple):
    """One step: `positions` are this rank's rows of a block, and `size` counts all ranks' rows."""

    feed: Feed
    block: int
    positions: np.ndarray
    size: int


class Feed:
    """The first `count` rows of `dataset`. Making one is collective."""

    def __init__(
        self, dataset: Dataset, count: int, spec: Training, task: Task, net: Network, comm: Comm
    ) -> None:
        assert spec.batch_size
        self.dataset, self.system, self.count = dataset, dataset.system, count
        self._fraction, self._task, self._network, self._comm = spec.validation, task, net, comm
        self.sample = on_root(comm, self._sample)
        """The first training rows, the same on all ranks, from which scales are taken."""
        self.loss_unit = task.loss_unit(self.sample.targets.numpy())
        self._row_bytes = sum(part[0].nbytes for part in self.sample)
        self.blocks = blocks(
            count, spec.validation, spec.batch_size, BLOCK_BYTES // self._row_bytes
        )
        self.steps = sum(block.steps for block in self.blocks)
        self.validation_count = count - sum(len(block.training) for block in self.blocks)
        self._kept: dict[tuple[int, bool], Examples | None] = {}
        self._latest: tuple[tuple[int, bool], Examples | None] | None = None

    def keep(self, budget: int) -> int:
        """Collective. Read as much as `budget` bytes hold, and return what is left of it."""
        with together(self._comm):
            for validation in (True, False):  # the most costly to stream, per byte, come first
                for index in range(len(self.blocks)):
                    size = len(self._rows(index, validation)) * self._row_bytes
                    if size <= budget:
                        budget -= size
                        self._kept[index, validation] = self._read(self._rows(index, validation))
        return budget

    def batches(self, generator: np.random.Generator) -> Iterator[Batch]:
        """One epoch. Nothing is read until a batch's `examples` are asked for."""
        for index in generator.permutation(len(self.blocks)).tolist():
            for step in self.blocks[index].batches(generator, self._comm.rank, self._comm.size):
                yield Batch(self, index, *step)

    def examples(self, batch: Batch) -> Examples | None:
        """This rank's part of `batch`, or None if it has no row in it."""
        block = self._block(batch.block, validation=False)
        if block is None or not len(batch.positions):
            return None
        positions = torch.from_numpy(batch.positions)
        return self._on_device(Examples(*(part.index_select(0, positions) for part in block)))

    def scored(self) -> Iterator[Examples]:
        """This rank's validation rows in small pieces, or its training rows if none is held out."""
        return self.visit(validation=self.validation_count > 0)

    def visit(self, validation: bool) -> Iterator[Examples]:
        for index in range(len(self.blocks)):
            if block := self._block(index, validation):
                for rows in pieces(len(block.targets), self.system, self._network.piece_sites):
                    yield self._on_device(Examples(*(part[rows] for part in block)))
                    heartbeat()

    def _on_device(self, examples: Examples) -> Examples:
        return Examples(*(part.to(self._network.device) for part in examples))

    def _block(self, index: int, validation: bool) -> Examples | None:
        key = (index, validation)
        if key in self._kept:
            return self._kept[key]
        if self._latest is None or self._latest[0] != key:
            self._latest = None  # free it before the next is read
            with aborting(self._comm):
                self._latest = key, self._read(self._rows(index, validation))
        return self._latest[1]

    def _rows(self, index: int, validation: bool) -> np.ndarray:
        share = self.blocks[index].share(self._comm.rank, self._comm.size)
        rows = np.arange(share.start, share.stop)
        return rows[held_out(rows, self._fraction, self.count) == validation]

    def _sample(self) -> Examples:
        size = min(self.count, max(8, next(pieces(self.count, self.system)).stop))
        rows = np.arange(size)
        sample = self._read(rows[~held_out(rows, self._fraction, self.count)])
        assert sample is not None
        return sample

    def _read(self, rows: np.ndarray) -> Examples | None:
        """Describe `rows`, which ascend, a piece at a time: raw inputs can be far larger."""
        whole = None
        for piece in pieces(len(rows), self.system):
            span = slice(int(rows[piece.start]), int(rows[piece.stop - 1]) + 1)
            wanted = rows[piece] - span.start
            inputs = {k: v[wanted] for k, v in self._task.inputs(self.dataset, span).items()}
            descriptors = self._network.describe(inputs, self.system).astype(np.float32)
            parts = (descriptors, self._task.targets(self.dataset, span)[wanted])
            whole = whole or [np.empty((len(rows), *p.shape[1:]), p.dtype) for p in parts]
            for array, part in zip(whole, parts, strict=True):
                array[piece] = part
            heartbeat()
        return Examples(*map(torch.from_numpy, whole)) if whole else None
