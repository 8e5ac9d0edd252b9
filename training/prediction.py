"""`predict`: a model's answers for a user's own instances."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from solvers.datasets.arrays import is_dataset
from solvers.datasets.export import write_arrays
from solvers.datasets.instances import Source
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import locked, replacing
from solvers.runtime.progress import Progress
from solvers.runtime.signals import Interrupted, stop_requested
from solvers.systems import Arrays, Speckle, System
from training.model import Model, Status, joined, pieces
from training.model_file import PathLike, is_model


class OutsideDomainWarning(UserWarning):
    """Some rows are unlike all that the model was trained on."""


def predict(
    model: PathLike | Model,
    inputs: Source,
    out: PathLike | None = None,
    *,
    full: bool = False,
    length: float | None = None,
    anyway: bool = False,
) -> Arrays:
    """The prediction for `inputs`, a file or arrays by name, at whatever size they have.

    An energy model returns `energy`, and an ensemble `energy_uncertainty` too. With `out`
    (.npz, .h5 or .csv) the arrays are also written there. A model of fermions reads `density`,
    and with `full` a wave function has all 2^N components. `length` is that of a speckle
    potential on a grid of your own, in correlation lengths.

    `status` is 1 for a row inside the model's domain and 0 for one outside. Such rows get NaN
    and a warning, unless they are wanted `anyway`.
    """
    prediction, outside = predicted(model, inputs, out, full, length, anyway)
    if outside and not anyway:
        message = f"{outside}. They get NaN; anyway=True predicts them all the same"
        warnings.warn(message, OutsideDomainWarning, stacklevel=2)
    return prediction


def predicted(
    model: PathLike | Model,
    inputs: Source,
    out: PathLike | None,
    full: bool,
    length: float | None,
    anyway: bool,
) -> tuple[Arrays, str | None]:
    """What `predict` returns, and a sentence about the rows outside the domain, if any."""
    if out is not None:
        _check_output(Path(out), (model, inputs))
    loaded = model if isinstance(model, Model) else Model.load(model)
    instances = loaded.task.read(inputs, loaded.system)
    system = _with_length(instances.system, inputs, length)
    parts, progress = [], Progress(instances.samples, "instances")
    for rows in pieces(instances.samples, system):
        if stop_requested():
            raise Interrupted
        part = loaded.predict(instances.inputs(rows), system, anyway=anyway)
        parts.append(loaded.task.in_full(part, system) if full else part)
        progress.update(rows.stop)
    prediction = joined(parts)
    if out is not None:
        with locked(Path(out)), replacing(Path(out)) as temporary:
            _WRITERS[Path(out).suffix.lower()](temporary, prediction)
    outside = np.flatnonzero(prediction["status"] == Status.OUTSIDE).tolist()
    if not outside:
        return prediction, None
    reasons, _ = loaded.domain.judge(instances.inputs(slice(outside[0], outside[0] + 1)), system)
    return prediction, (
        f"{len(outside)} of {instances.samples} rows are outside the model's domain. "
        f"In row {outside[0]} (counting from 0) {reasons[0]}"
    )


def _with_length(system: System, inputs: Source, length: float | None) -> System:
    """A dataset knows its length. Plain arrays have the model's grid unless one is given."""
    if not isinstance(system, Speckle):
        if length is not None:
            raise QuenchedError(f"only speckle has a length, and the model is for {system.kind}")
        return system
    if isinstance(inputs, str | os.PathLike) and is_dataset(Path(inputs)):
        with Dataset(inputs) as dataset:
            if length not in (None, own := dataset.system.size):
                raise QuenchedError(f"{inputs} has the length {own}, not {length:g}")
            return dataset.system
    return system if length is None else Speckle(**{**system.model_dump(), "length": length})


def _check_output(out: Path, sources: tuple[object, ...]) -> None:
    if out.suffix.lower() not in _WRITERS:
        raise QuenchedError(f"{out} must end in one of {', '.join(_WRITERS)}")
    refuse_replacing(out, sources)


def refuse_replacing(out: Path, sources: tuple[object, ...]) -> None:
    """Results may replace earlier results, but not what they came from, nor a model or dataset."""
    if not out.exists():
        return
    for source in sources:
        if isinstance(source, str | os.PathLike) and Path(source).exists() and out.samefile(source):
            raise QuenchedError(f"{out} is one of the inputs: choose another --out")
    if is_model(out) or _is_dataset(out):
        raise QuenchedError(f"{out} is a model or a dataset: choose another --out")


def _is_dataset(path: Path) -> bool:
    try:
        with Dataset(path):
            return True
    except QuenchedError:
        return False


def _write_npz(path: Path, arrays: Arrays) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _write_csv(path: Path, arrays: Arrays) -> None:
    """A table has a `status` column only if some row is outside."""
    if np.all(arrays["status"] == Status.INSIDE):
        arrays = {name: values for name, values in arrays.items() if name != "status"}
    names = [
        "_".join(map(str, (name, *index)))
        for name, values in arrays.items()
        for index in np.ndindex(values.shape[1:])
    ]
    table = np.hstack([values.reshape(len(values), -1) for values in arrays.values()])
    np.savetxt(path, table, fmt="%.17g", delimiter=",", header=",".join(names), comments="")


_WRITERS: dict[str, Callable[[Path, Arrays], None]] = {
    ".npz": _write_npz,
    ".h5": write_arrays,
    ".hdf5": write_arrays,
    ".csv": _write_csv,
}
