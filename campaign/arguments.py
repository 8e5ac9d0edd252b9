"""Turning what scripts pass to a campaign (nested lists, paths, classes) into its own terms."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from campaign.stages.base import Stage
from campaign.stages.command import Output, Word
from campaign.stages.datasets import DatasetStage, Rows
from campaign.stages.models import Model, TrainingStage
from solvers.runtime.errors import QuenchedError


def locate(file: Any, home: Path) -> Path:
    """A user's file: in the working directory as for any Python code, or else beside the script."""
    if not isinstance(file, str | os.PathLike):
        raise QuenchedError(f"expected a file or a stage, not {file!r}")
    path = Path(file).expanduser()
    for place in (path, home / path):
        if os.path.exists(place):
            return place.absolute()
    raise QuenchedError(f"{file} does not exist, here or in {home}")


def plugin(network: Any, home: Path) -> Any:
    """A network's name, with a user's own given in a form that another process can import."""
    if inspect.isclass(network) or inspect.isfunction(network):
        module = sys.modules.get(network.__module__)
        file = getattr(module, "__file__", None)
        if file is None or "." in network.__qualname__:
            raise QuenchedError(f"{network.__qualname__} must stand at the top level of a file")
        return f"{Path(file).resolve()}:{network.__name__}"
    if isinstance(network, str) and (place := network.rpartition(":")[0]).endswith(".py"):
        return f"{locate(place, home)}{network[len(place) :]}"
    return network


def command_word(word: Any, home: Path) -> Word:
    """One word of a user's command. A Path, a script or a relative file name is an input."""
    if isinstance(word, Model):
        if len(word.stages) > 1:
            raise QuenchedError(f"{word.name} has several repeats: pick one with .repeat(1)")
        word = word.stages[0]
    if isinstance(word, Stage):
        if len(word.outputs) != 1:
            raise QuenchedError(
                f"{word.name} has {len(word.outputs)} outputs: pick one as in stage['file'], "
                "or list the stage under inputs"
            )
        return Output(word, word.outputs[0])
    if isinstance(word, Output):
        return word
    if isinstance(word, Real) or str(word) == sys.executable:
        return str(word)
    if isinstance(word, str):
        # A whole path may be a log or a scratch file, which must not count as an input.
        whole = os.path.isabs(word)
        looks_like_file = word.endswith((".py", ".sh")) if whole else "/" in word or "." in word
        if not (looks_like_file and (os.path.isfile(word) or os.path.isfile(home / word))):
            return word
    return locate(word, home)


def files_named(keywords: Mapping[str, Any]) -> list[Path]:
    """The existing files among an app's keywords, apart from Parsl's own for its logs."""
    values = [keywords[key] for key in sorted(keywords) if key not in ("stdout", "stderr")]
    words = [word for value in values for word in (value if isinstance(value, list) else [value])]
    return [Path(w).absolute() for w in words if isinstance(w, str) and os.path.isfile(w)]


def models_in(models: Any) -> list[TrainingStage]:
    return [stage for model in _flat(models, Model, "model") for stage in model.stages]


def datasets_in(datasets: Any) -> list[DatasetStage]:
    return _flat(datasets, DatasetStage, "whole dataset")


def rows_in(datasets: Any, first: Any = ()) -> list[Rows]:
    """Training data. `first` limits the rows, with one number for all datasets or one for each."""
    found = _flat(datasets, DatasetStage | Rows, "dataset")
    parts = [data if isinstance(data, Rows) else Rows(data, data.samples, False) for data in found]
    counts = list(first) if isinstance(first, Iterable) else [first]
    if not counts:
        return parts
    counts = counts * len(parts) if len(counts) == 1 else counts
    if len(counts) != len(parts):
        raise QuenchedError(f"rows has {len(counts)} numbers for {len(parts)} datasets")
    return [part.dataset.first(count) for part, count in zip(parts, counts, strict=True)]


def _flat(nested: Any, kind: Any, what: str) -> list[Any]:
    def walk(item: Any) -> Iterator[Any]:
        if isinstance(item, kind):
            yield item
        elif isinstance(item, Iterable) and not isinstance(item, str | bytes):
            for inner in item.values() if isinstance(item, Mapping) else item:
                yield from walk(inner)
        else:
            hint = " (study.existing takes a file)" if isinstance(item, str | os.PathLike) else ""
            raise QuenchedError(f"expected a {what} of this campaign, not {item!r}{hint}")

    found = list(walk(nested))
    if not found:
        raise QuenchedError(f"it needs at least one {what}")
    return found
