"""Summing gradients over ranks, and choosing a device. The only module that knows Horovod."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import torch
from torch import Tensor, backends

from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm, launched, together, world


def device() -> torch.device:
    """This process's GPU if torch sees one, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


@contextmanager
def reproducible() -> Iterator[None]:
    """Compute in full single precision and in a fixed order, whatever the site or caller has set.

    By default a GPU convolves with 10-bit mantissas (TF32), and adds scattered terms in any order.
    """
    cudnn, mkldnn = cast(Any, backends.cudnn), cast(Any, backends.mkldnn)
    products = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    settings: list[tuple[Any, str, Any]] = [
        (product, "fp32_precision", "ieee") for product in products
    ]
    with ExitStack() as stack:
        stack.enter_context(torch.autocast(device().type, enabled=False))
        if torch.cuda.is_available() and not torch.are_deterministic_algorithms_enabled():
            # A user's network may hold an operation with no such version, and then gets a warning.
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.callback(torch.use_deterministic_algorithms, False)
            settings.append((torch.utils.deterministic, "fill_uninitialized_memory", False))
        for owner, name, value in [*settings, (cudnn, "benchmark", False)]:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


@contextmanager
def arithmetic() -> Iterator[None]:
    """Set torch up for training, and leave the caller's random numbers as they were."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_available() else []
    # Decaying averages end as subnormal numbers, on which a CPU is many times slower.
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(gpus), torch.enable_grad(), reproducible():
            yield
    finally:
        torch.set_flush_denormal(False)


def ranks() -> Comm:
    """The job's communicator. If that starts MPI, it is told not to spin while it waits.

    Horovod's thread calls MPI in every cycle, on the core that its rank computes on.
    """
    if launched()[0] > 1:
        for name in ("MPIR_CVAR_ENABLE_HEAVY_YIELD", "OMPI_MCA_mpi_yield_when_idle"):
            os.environ.setdefault(name, "1")
    return world()


def join(comm: Comm) -> Callable[[Tensor], object]:
    """Collective. Returns a function that replaces a tensor by its sum over all ranks."""
    if comm.size == 1:
        return lambda tensor: tensor
    with together(comm):
        try:
            import horovod.torch as hvd
        except ImportError as error:
            raise QuenchedError(
                f"training on {comm.size} ranks needs Horovod ({error}): `make setup` builds "
                "it. One process trains without it"
            ) from None
    # Horovod idles for one cycle to collect more tensors, and we send only one per step.
    os.environ.setdefault("HOROVOD_CYCLE_TIME", "1")
    hvd.init()
    _require_agreement(comm, hvd.size())
    if torch.cuda.is_available():
        torch.cuda.set_device(hvd.local_rank() % torch.cuda.device_count())

    def total(tensor: Tensor) -> None:
        # A Horovod that was built without CUDA can still sum a copy on the host.
        staged = tensor if hvd.cuda_built() else tensor.cpu()
        hvd.allreduce_(staged, op=hvd.Sum, name=f"sum{staged.numel()}")
        tensor.copy_(staged)

    return total


def _require_agreement(comm: Comm, joined: int) -> None:
    """Ranks that sum different gradients, or round differently, would train different weights."""
    sizes, devices = map(set, zip(*comm.allgather((joined, device().type)), strict=True))
    if sizes != {comm.size}:
        raise QuenchedError(
            f"MPI joined {comm.size} ranks but Horovod joined {min(sizes)}: build Horovod against "
            "the MPI library that mpi4py uses, and do not call hvd.init with another communicator"
        )
    if len(devices) > 1:
        raise QuenchedError(f"only some of the {comm.size} ranks see a GPU: give each one, or none")
