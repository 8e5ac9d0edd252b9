"""The flags that describe a system, shared by ``solve`` and ``import``: the systems' own fields."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from solvers.datasets.instances import Instances
    from solvers.systems import System

_WORDS: dict[Any, tuple[Any, str]] = {
    int: (int, "N"),
    int | None: (int, "N"),
    float: (float, "X"),
    tuple[float, float]: (tuple[float, float], "A B"),
    Any: (object, "X|DISTRIBUTION"),
}
"""How a field of each type is typed. Any other is text."""


@dataclass(frozen=True)
class SystemFlags:
    """A system as typed, whose size may still be open."""

    kind: str
    given: Mapping[str, Any]

    def system(self, **defaults: Any) -> System:
        from solvers.systems import system_class

        return system_class(self.kind)(**{**defaults, **self.given})

    def instances(self, path: Path, labelled: bool = False) -> Instances:
        """The instances of a file, which stands in for the flags of its size and its arrays."""
        from solvers.datasets.inputs import input_arrays
        from solvers.datasets.instances import instances_of, width_of
        from solvers.systems import system_class
        from solvers.systems.distributions import GIVEN

        cls = system_class(self.kind)
        names, width = cls.array_names, None
        arrays_of = {term.parameter: term.name for term in getattr(cls, "declared", ())}
        open_flags = {
            name: GIVEN
            for name, field in cls.model_fields.items()
            if field.is_required() and arrays_of.get(name)
        }
        if self.given.keys() & {cls.width_field, "lattice"}:
            (width,) = self.system(**open_flags).accepted_shapes[names[0]]
        arrays = input_arrays(path, names, width, labelled)
        filled = {name: GIVEN for name in open_flags if arrays_of[name] in arrays}
        size = {} if width else {cls.width_field: width_of(arrays)}
        return instances_of(self.system(**filled, **size), arrays)


def with_system_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of all systems on the command line, in place of the first parameter."""
    shared = list(_parameters())

    @wraps(command)
    def gather(kind: str, **values: Any) -> None:
        typed = {it.name: values.pop(it.name) for it in shared[1:]}
        given = {name: value for name, value in typed.items() if value is not None}
        command(SystemFlags(kind, given), **values)

    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [it.replace(kind=it.KEYWORD_ONLY) for it in (*shared, *own)]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {it.name: it.annotation for it in parameters}
    return gather


def _parameters() -> Iterator[inspect.Parameter]:
    """The kind, and a flag for each field. The system itself checks the words that it is given."""
    from solvers.systems import SYSTEMS, system_class

    classes = list(map(system_class, SYSTEMS))
    keyword = inspect.Parameter.KEYWORD_ONLY
    kinds = Argument(metavar="SYSTEM", help=f"One of {', '.join(SYSTEMS)}.")
    yield inspect.Parameter("kind", keyword, annotation=Annotated[str, kinds])
    fields = {name: it for cls in classes for name, it in cls.model_fields.items()}
    for name, field in fields.items():
        owners = ", ".join(cls.kind for cls in classes if name in cls.model_fields)
        text = f"{owners}: {field.description or ''}"
        if isinstance(field.default, float) and field.default:
            text += f"  [default: {field.default:g}]"
        words, metavar = _WORDS.get(field.annotation, (str, "TEXT"))
        flag = Option(
            help=text, metavar=metavar, parser=_number_or_text if words is object else None
        )
        yield inspect.Parameter(
            name, keyword, default=None, annotation=Annotated[words | None, flag]
        )


def _number_or_text(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word
