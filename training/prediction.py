"""`predict`: a model's answers for a user's own instances."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from solvers.datasets.export import write_arrays
from solvers.datasets.instances import Source
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import locked, replacing
from solvers.runtime.progress import Progress
from solvers.runtime.signals import Interrupted, stop_requested
from solvers.systems import Arrays
from training.model import Model, joined, pieces
from training.model_file import PathLike, is_model


def predict(
    model: PathLike | Model, inputs: Source, out: PathLike | None = None, *, full: bool = False
) -> Arrays:
    """The prediction for `inputs`, a file or arrays by name, at whatever size they have.

    An energy model returns `energy`, and an ensemble `energy_uncertainty` too. With `out`
    (.npz, .h5 or .csv) the arrays are also written there. A model of fermions reads `density`,
    and with `full` a wave function has all 2^N components.
    """
    if out is not None:
        _check_output(Path(out), (model, inputs))
    loaded = model if isinstance(model, Model) else Model.load(model)
    instances = loaded.task.read(inputs, loaded.system)
    parts, progress = [], Progress(instances.samples, "instances")
    for rows in pieces(instances.samples, instances.system):
        if stop_requested():
            raise Interrupted
        given = instances.inputs(rows)
        _check_couplings(given, loaded)
        part = loaded.predict(given, instances.system)
        parts.append(loaded.task.in_full(part, instances.system) if full else part)
        progress.update(rows.stop)
    prediction = joined(parts)
    if out is not None:
        with locked(Path(out)), replacing(Path(out)) as temporary:
            _WRITERS[Path(out).suffix.lower()](temporary, prediction)
    return prediction


def _check_couplings(inputs: Arrays, model: Model) -> None:
    """Plain arrays do not say which system they are of, but other units show in their size."""
    if known := model.card.get("strongest_coupling"):
        strongest = max(np.abs(values).max() for values in inputs.values())
        if strongest > 2 * known:
            raise QuenchedError(
                f"the inputs have couplings of up to {strongest:.3g}, but the model was trained "
                f"on about {known:.3g} at most: check their units, or transfer it to that range"
            )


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
