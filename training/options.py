"""The sizes of the built-in energy networks, which ``--option key=value`` changes.

The defaults of the paper's networks are those of its Appendix A. Free of torch.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from solvers.runtime.spec import Spec
from solvers.systems import Ising, System

Width = Annotated[int, Field(ge=1, le=8192)]
Depth = Annotated[int, Field(ge=1, le=64)]


class DenseOptions(Spec):
    """`hidden` lists the neurons of each dense layer.

    `layout` says how two couplings per site are shown: as J₁, J'₁, J₂, … or as two channels.
    """

    hidden: tuple[Width, ...] = Field(max_length=64)
    activation: Literal["relu", "elu"]
    layout: Literal["interleaved", "channels"] = "interleaved"

    @field_validator("hidden", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [word for word in value.strip("[]()").split(",") if word.strip()]
        return [value] if isinstance(value, int) else value


class ConvolutionOptions(DenseOptions):
    """A local pooling over `pool` neurons follows every `pool_every` convolutions."""

    convolutions: Depth
    filters: Width
    kernel: Width
    pool: Width
    pool_every: Depth


class ExtensiveOptions(ConvolutionOptions):
    """A tile has `focus` sites of its own, and `context` more on either side."""

    focus: Width
    context: int = Field(ge=0, le=8192)
    layout: Literal["channels"] = "channels"


class PeriodicOptions(Spec):
    """Messages have `channels` components and travel `depth` bonds."""

    channels: Width
    depth: Depth


class PeriodicIsingOptions(PeriodicOptions):
    """On a plain chain, continued fractions look `reach` bonds ahead. Zero leaves them out."""

    reach: int = Field(default=40, ge=0, le=1024)


class PeriodicSpeckleOptions(PeriodicOptions):
    """`bandwidth` is the highest frequency that is read, in cycles per correlation length."""

    bandwidth: float = Field(default=1.0, ge=0.25, le=64)


class UsersOptions(Spec):
    """Whatever a user's own network takes."""

    model_config = ConfigDict(extra="allow")


def periodic_ising(ring: Ising) -> PeriodicIsingOptions:
    if ring.far_range:
        return PeriodicIsingOptions(channels=16, depth=4, reach=0)
    return PeriodicIsingOptions(channels=8, depth=2)


def dense(system: System) -> DenseOptions:
    if system.kind == "speckle":
        return DenseOptions(hidden=(100,) * 5, activation="relu")
    return DenseOptions(hidden=(100,) * 4, activation="elu")


def global_max(system: System) -> ConvolutionOptions:
    sizes: dict[str, Any]
    if system.kind == "speckle":
        sizes = {"convolutions": 6, "filters": 50, "kernel": 5, "pool": 3}
    else:
        sizes = {"convolutions": 5, "filters": 30, "kernel": 3, "pool": 2}
    sizes["layout"] = "channels" if _frustrated(system) else "interleaved"
    return ConvolutionOptions(**sizes, pool_every=1, hidden=(10, 10), activation="relu")


def global_average(system: System) -> ConvolutionOptions:
    if system.kind == "speckle":  # the paper has none: its global-max, with averages
        return global_max(system)
    sizes: dict[str, Any]
    if _frustrated(system):
        sizes = {"filters": 20, "kernel": 4, "pool": 1, "hidden": (20, 20), "layout": "channels"}
    else:
        sizes = {"filters": 30, "kernel": 3, "pool": 2, "hidden": (30, 20)}
    return ConvolutionOptions(**sizes, convolutions=6, pool_every=3, activation="elu")


def extensive(system: System) -> ExtensiveOptions:
    # The paper gives no tile for speckle. Ours is 2.5 correlation lengths, about one well.
    tile = 128 if system.kind == "speckle" else 1
    sizes: dict[str, Any] = {
        "convolutions": 4,
        "filters": 30,
        "kernel": 3,
        "pool": 2,
        "pool_every": 4,
    }
    return ExtensiveOptions(**sizes, focus=tile, context=tile, hidden=(10, 10), activation="elu")


def _frustrated(system: System) -> bool:
    return isinstance(system, Ising) and bool(system.far_range) and system.coupling_range[0] < 0
