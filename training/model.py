"""A model: one or more trained networks, with what they were trained on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from solvers.runtime import plugins
from solvers.runtime.errors import QuenchedError
from solvers.runtime.progress import heartbeat
from solvers.systems import Arrays, Speckle, System, system_from
from training import model_file
from training.catalog import TASKS, is_users
from training.domain.domain import Domain
from training.domain.recovery import recovered
from training.model_file import Card, PathLike
from training.networks import users
from training.networks.base import Network
from training.parallel import device, reproducible
from training.potentials import regridded
from training.spec import Training
from training.tasks.base import Task

_READ_SITES = 2**15
"""Sites in one read from a file."""


class Status(IntEnum):
    """Where a row lies. A good row has the code of a dataset's row that is done."""

    OUTSIDE = 0
    INSIDE = 1


@dataclass
class Model:
    """`seen` holds the sorted fingerprints of all instances that it or an ancestor was given."""

    card: Card
    members: list[Network]
    seen: np.ndarray
    folder: Path = Path()

    @classmethod
    def load(cls, path: PathLike) -> Self:
        card, arrays = model_file.read_card(path), model_file.read_arrays(path)
        try:
            spec, system = Training(**card["training"]), system_from(card["system"])
            if spec.identity()["network"] != card["identity"]["network"]:
                raise QuenchedError(f"{card['network']} has changed since {path} was trained")
            members = [build_network(spec, system) for _ in range(spec.ensemble)]
            for index, member in enumerate(members):
                member.load_state_dict(tensors_under(f"members.{index}.", arrays))
            return cls(card, members, arrays["seen"], Path(path).resolve().parent)
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            raise OSError(f"the GPU cannot take {path}: {str(error).splitlines()[0]}") from None
        except (KeyError, TypeError, RuntimeError) as error:
            raise QuenchedError(f"{path} is damaged: {' '.join(repr(error).split())}") from None

    def save(self, path: Path) -> None:
        arrays = {"seen": self.seen}
        for index, member in enumerate(self.members):
            arrays |= arrays_under(f"members.{index}.", member.state_dict())
        model_file.write(path, self.card, arrays)

    @cached_property
    def spec(self) -> Training:
        return Training(**self.card["training"])

    @cached_property
    def system(self) -> System:
        """The first of the systems that it was trained on. The others differ only in size."""
        return system_from(self.card["system"])

    @cached_property
    def task(self) -> Task:
        return task_named(self.card["task"])

    @cached_property
    def domain(self) -> Domain:
        if "domain" in self.card:
            return Domain.from_record(self.card["domain"])
        return recovered(self.card, self.folder, self.seen, self.task, self.members[0])

    @torch.no_grad()
    @reproducible()
    def predict(self, inputs: Arrays, system: System, *, anyway: bool = False) -> Arrays:
        """The task's prediction for checked `inputs` of `system`, and each row's `status`.

        Rows outside the domain get NaN, unless they are wanted `anyway`.
        """
        self.spec.check_use([self.system], system)
        reasons, offsets = self.domain.judge(inputs, system)
        inside = reasons == ""
        if self.domain.level:  # the networks know one zero of the potential
            inputs = {**inputs, "potential": inputs["potential"] - offsets[:, None]}
        outputs = np.full((len(self.members), len(inside), *self.task.output_shape(system)), np.nan)
        wanted = np.flatnonzero(inside | anyway)
        for piece in pieces(len(wanted), system, self.members[0].piece_sites):
            rows = wanted[piece]
            shown = {name: values[rows] for name, values in inputs.items()}
            outputs[:, rows] = self._outputs(shown, system)
            heartbeat()
        prediction = self.task.prediction(outputs, inputs, system, self.card["calibration"])
        if self.domain.level:
            prediction = self.task.raised(prediction, offsets, system)
        status = np.where(inside, Status.INSIDE, Status.OUTSIDE).astype(np.uint8)
        return {**prediction, "status": status}

    def _outputs(self, inputs: Arrays, system: System) -> np.ndarray:
        """The members' outputs. They see a potential on the grid that they know."""
        if isinstance(system, Speckle) and not self.spec.entry(system.kind).any_grid:
            band = self.domain.spectrum.band if self.domain.spectrum else math.inf
            potential, system = regridded(inputs["potential"], system, self.system, band)
            inputs = {"potential": potential}
        outputs = torch.stack([net.eval().infer(inputs, system) for net in self.members])
        if not outputs.isfinite().all():
            raise QuenchedError("the model gives no finite answer: the inputs are out of range")
        return outputs.double().cpu().numpy()


def build_network(spec: Training, system: System) -> Network:
    """A network with fresh weights, drawn from torch's generator."""
    name, sizes = spec.name(system.kind), spec.sizes(system)
    if is_users(name):
        return users.build(name, system, sizes.model_dump()).to(device())
    factory = plugins.load("training.networks." + spec.entry(system.kind).source)
    return factory(system, sizes).to(device())


def task_named(name: str) -> Task:
    return plugins.load(TASKS[name].source)()


def pieces(count: int, system: System, sites: float = _READ_SITES) -> Iterator[slice]:
    """Cut `count` rows into runs that hold about `sites` sites, or correlation lengths."""
    step = max(1, int(sites / max(system.size, system.width / 64)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def arrays_under(prefix: str, tensors: Mapping[str, Tensor]) -> Arrays:
    return {prefix + name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def tensors_under(prefix: str, arrays: Arrays) -> dict[str, Tensor]:
    found = (name for name in arrays if name.startswith(prefix))
    return {name.removeprefix(prefix): torch.tensor(arrays[name]) for name in found}
