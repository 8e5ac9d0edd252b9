"""The training loop: the same for every task, network and number of ranks."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm
from solvers.runtime.signals import stop_requested
from solvers.systems import Arrays
from training.fitting.feed import Batch, Feed
from training.fitting.optimizers import OPTIMIZERS, Weights
from training.fitting.readout import solve_readout
from training.model import arrays_under, tensors_under
from training.networks.base import Network
from training.spec import Training
from training.tasks.base import Task

_WARM_UP_STEPS = 30


class Fit:
    """The training of one network. It can be saved after any step, and resumes exactly.

    Every random choice is drawn from the seed, the member and the epoch or step, so the state
    is the weights, the optimiser and a position. All ranks hold the same one.
    """

    def __init__(
        self,
        network: Network,
        member: int,
        spec: Training,
        task: Task,
        feeds: Sequence[Feed],
        comm: Comm,
        total: Callable[[Tensor], object],
    ) -> None:
        assert spec.epochs and spec.optimizer and spec.learning_rate and spec.patience
        self._network, self._member, self._spec, self._task = network, member, spec, task
        self._feeds, self._comm, self._total = feeds, comm, total
        self._epochs, self._rate, self._patience = spec.epochs, spec.learning_rate, spec.patience
        self._weights = Weights(network)
        self._optimizer = OPTIMIZERS[spec.optimizer](self._weights, comm)
        # The gradient, the summed loss and the requests to stop travel in one message.
        self._message = self._weights.flat.new_zeros(len(self._weights.flat) + 2)
        self._best = self._snapshot()
        self.steps = sum(f.steps for epoch in range(spec.epochs) for f in self._turn(epoch))
        self.position: dict[str, Any] = {
            "step": 0,
            "step_in_epoch": 0,
            "loss_sum": 0.0,
            "rows": 0,
            "seconds": 0.0,
            "best_epoch": 0,
            "best_loss": None,
            "history": [],
        }

    def run(self) -> Iterator[bool]:
        """Train, yielding after each step whether any rank was asked to stop."""
        at = self.position
        if at["best_loss"] is None:  # the starting weights compete too, which guards a transfer
            at["best_loss"] = self._score()
        while (epoch := len(at["history"])) < min(self._epochs, at["best_epoch"] + self._patience):
            self._network.train()
            for batch in islice(self._batches(epoch), at["step_in_epoch"], None):
                started = time.process_time()
                stop = self._step(batch)
                at["seconds"] += time.process_time() - started
                yield stop
            self._close_epoch(epoch + 1)
        self._network.load_state_dict(self._best)
        if self._task.least_squares and not self._spec.l2:
            self._finish()

    def arrays(self) -> Arrays:
        """With `position`, everything that `restore` needs."""
        return (
            arrays_under("now.", self._network.state_dict())
            | arrays_under("best.", self._best)
            | arrays_under("optimizer.", self._optimizer.state)
        )

    def restore(self, position: dict[str, Any], arrays: Arrays) -> None:
        self.position = position
        self._network.load_state_dict(tensors_under("now.", arrays))
        self._best = tensors_under("best.", arrays)
        for name, saved in tensors_under("optimizer.", arrays).items():
            self._optimizer.state[name].copy_(saved)

    def _turn(self, epoch: int) -> Sequence[Feed]:
        cycle = self._spec.cycle
        return [self._feeds[epoch // cycle % len(self._feeds)]] if cycle else self._feeds

    def _batches(self, epoch: int) -> Iterator[Batch]:
        generator = np.random.default_rng([self._spec.seed, self._member, epoch])
        feeds = self._turn(epoch)
        order = generator.permutation(np.repeat(range(len(feeds)), [f.steps for f in feeds]))
        streams = [feed.batches(generator) for feed in feeds]
        return (next(streams[index]) for index in order)

    def _step(self, batch: Batch) -> bool:
        at, feed, message = self.position, batch.feed, self._message
        gradient = message[:-2]
        if examples := feed.examples(batch):
            seed_torch(self._spec.seed, self._member, at["step"], self._comm.rank)  # for dropout
            loss = self._loss(feed, *examples)
            self._weights.gradient(loss / batch.size, out=gradient)
            message[-2] = loss.detach()
        else:
            message.zero_()
        message[-1] = stop_requested()
        self._total(message)
        loss_sum, stops = message[-2:].tolist()
        if not math.isfinite(loss_sum + gradient.sum().item()):
            raise QuenchedError(
                f"the training diverged at step {at['step'] + 1}: lower --learning-rate from "
                f"{self._rate:g}, or look for extreme values in {feed.dataset.path}"
            )
        if self._spec.l2:
            gradient.addcmul_(self._weights.flat, self._weights.penalised, value=2 * self._spec.l2)
        warm_up = min(_WARM_UP_STEPS, 1 + self.steps // 10)
        rate = self._rate * min((at["step"] + 1) / warm_up, (1 - at["step"] / self.steps) ** 2)
        at["step"] += 1
        self._optimizer.step(gradient, rate, at["step"])
        at["step_in_epoch"] += 1
        at["loss_sum"] += loss_sum
        at["rows"] += batch.size
        return stops > 0

    def _loss(self, feed: Feed, descriptors: Tensor, targets: Tensor) -> Tensor:
        output = self._network(descriptors, feed.system)
        return self._task.loss(output, targets, feed.system).sum() / feed.loss_unit

    def _close_epoch(self, epoch: int) -> None:
        at, started = self.position, time.process_time()
        score = self._score()
        at["seconds"] += time.process_time() - started
        at["history"].append(
            {
                "epoch": epoch,
                "train_loss": at["loss_sum"] / at["rows"],
                "validation_loss": score if self._spec.validation else None,
                "seconds": at["seconds"],
            }
        )
        at.update(step_in_epoch=0, loss_sum=0.0, rows=0)
        if score < at["best_loss"]:
            at.update(best_loss=score, best_epoch=epoch)
            self._best = self._snapshot()

    def _finish(self) -> None:
        at, started = self.position, time.process_time()
        if solve_readout(self._network.eval(), self._feeds, self._comm):
            if (score := self._score()) < at["best_loss"]:
                at["best_loss"] = score
            else:
                self._network.load_state_dict(self._best)
        at["seconds"] += time.process_time() - started

    @torch.no_grad()
    def _score(self) -> float:
        """The mean validation loss, in which each dataset has the same weight."""
        self._network.eval()
        score = sum(
            self._loss(feed, *examples).item() / (feed.validation_count or feed.count)
            for feed in self._feeds
            for examples in feed.scored()
        )
        score = sum(self._comm.allgather(score)) / len(self._feeds)
        if not math.isfinite(score):
            raise QuenchedError(
                f"the validation loss is not finite after {self.position['step']} steps: "
                "lower --learning-rate, or look for extreme values in the data"
            )
        return score

    def _snapshot(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self._network.state_dict().items()}


def seed_torch(*keys: int) -> None:
    """Seed this process's generators from several numbers. Cheaper than `torch.manual_seed`."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
