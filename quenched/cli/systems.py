"""The flags that describe a system, shared by ``solve`` and ``import``."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from solvers.datasets.instances import Instances
    from solvers.systems import System


@dataclass(frozen=True)
class SystemFlags:
    """A system as typed, whose size may still be open."""

    kind: Annotated[str, Argument(metavar="SYSTEM", help="ising, speckle or fermions.")]
    sites: Annotated[int | None, Option(help="ising, fermions: N.")] = None
    field: Annotated[float | None, Option(help="ising: the transverse field.")] = None
    far_range: Annotated[int | None, Option(help="ising: d of the far couplings.")] = None
    coupling_range: Annotated[
        tuple[float, float] | None, Option(help="ising: bounds of the couplings.  [default: 0 1]")
    ] = None
    length: Annotated[float | None, Option(help="speckle: L in correlation lengths.")] = None
    points: Annotated[int | None, Option(help="speckle: grid points.  [default: 51.2 L]")] = None
    intensity: Annotated[float | None, Option(help="speckle: mean V.  [default: 5]")] = None
    interaction: Annotated[float | None, Option(help="fermions: U.")] = None
    particles: Annotated[int | None, Option(help="fermions.  [default: half filling]")] = None
    hopping: Annotated[float | None, Option(help="fermions: t.  [default: 1]")] = None
    disorder: Annotated[float | None, Option(help="fermions: largest |v|.  [default: 0.5]")] = None
    distribution: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Your own disorder distribution.")
    ] = None

    def system(self, **size: int) -> System:
        from solvers.systems import system_from

        given = {name: value for name, value in asdict(self).items() if value is not None}
        return system_from({**size, **given})

    def instances(self, path: Path) -> Instances:
        """The instances of a file, which also gives the size unless a flag does."""
        from solvers.datasets.instances import input_arrays, instances_of, width_of
        from solvers.systems import system_class

        cls = system_class(self.kind)
        names = cls.model_construct(far_range=self.far_range).input_names
        arrays = input_arrays(path, names, getattr(self, cls.width_field))
        return instances_of(self.system(**{cls.width_field: width_of(arrays)}), arrays)


def with_system_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of `SystemFlags` on the command line, in place of the first parameter."""

    @wraps(command)
    def gather(**values: Any) -> None:
        flags = SystemFlags(**{field.name: values.pop(field.name) for field in fields(SystemFlags)})
        command(flags, **values)

    shared = inspect.signature(SystemFlags, eval_str=True).parameters.values()
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [it.replace(kind=it.KEYWORD_ONLY) for it in (*shared, *own)]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {it.name: it.annotation for it in parameters}
    return gather
