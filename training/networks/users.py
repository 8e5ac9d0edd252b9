"""A user's own network, named as ``file.py:Class`` or ``module:Class``."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from solvers.runtime import plugins
from solvers.runtime.errors import QuenchedError
from solvers.systems import System
from training.networks.base import Network
from training.networks.paper import Scaled


def build(reference: str, system: System, options: dict[str, Any]) -> Network:
    """Call ``Class(system, **options)``. A plain module is given the paper's scaling."""
    factory = plugins.load(reference)
    if not (isinstance(factory, type) and issubclass(factory, nn.Module)):
        raise QuenchedError(f"{reference} is not a subclass of torch.nn.Module")
    try:
        module = factory(system, **options)
    except Exception as error:
        raise QuenchedError(f"{reference}(system, **{options}) failed: {error!r}") from error
    if not list(module.parameters()):
        raise QuenchedError(f"{reference} has no weights to train")
    return module if isinstance(module, Network) else _Wrapped(system, module, reference)


class _Wrapped(Scaled):
    def __init__(self, system: System, module: nn.Module, reference: str) -> None:
        super().__init__(system, interleaved=False)
        self.inner, self.reference = module, reference

    def body(self, descriptors: Tensor) -> Tensor:
        output = self.inner(descriptors)
        if output.shape not in ((len(descriptors),), (len(descriptors), 1)):
            raise QuenchedError(
                f"{self.reference} must give one number per row, but gave the shape "
                f"{tuple(output.shape)} for {tuple(descriptors.shape)}"
            )
        return output.flatten()
