"""The stages as Parsl apps, for a Parsl script of your own.

Each returns a future at once, and takes the futures of other apps wherever it takes a file.
The jobs run on the site of the loaded Config (see `launch.parsl_config`), with their logs beside
their outputs. As on the command line, a finished output is kept and a partial one is resumed.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import launch
from campaign.engine.tasks import stage_task
from campaign.stages.argv import evaluate_argv, solve_argv, stage_bonds, train_argv
from solvers.datasets.instances import given_instances
from solvers.methods import choose
from solvers.runtime.errors import QuenchedError
from solvers.systems import System
from training.spec import Training

__all__ = ["command", "evaluate", "solve", "train"]

File: TypeAlias = str | os.PathLike[str] | Future[Any]
Out: TypeAlias = str | os.PathLike[str]


def solve(
    system: System,
    *,
    out: Out,
    samples: int | None = None,
    inputs: File | None = None,
    seed: int = 0,
    method: str = "auto",
    tolerance: float | None = None,
    observe: str | Sequence[str] | None = None,
    observable_tolerance: float | None = None,
    wavefunction: bool = False,
    options: Mapping[str, Any] | None = None,
    ranks: int | None = None,
    ranks_per_instance: int | None = None,
) -> Future[Path]:
    """Label instances in one job of `ranks` ranks. The future gives the dataset's path."""
    if (samples is None) == (inputs is None):
        raise QuenchedError("give either samples or inputs")
    path = _absolute(out)
    settings = (system, method, tolerance, wavefunction, options)
    chosen = partial(
        choose, *settings, observe=observe, observable_tolerance=observable_tolerance, resuming=path
    )
    if inputs is None:
        chosen()  # what is wrong is reported now, and not through the future

    def job(*file: Any) -> launch.Job:
        source = ["--input", _absolute(*file)] if file else ["--samples", samples]
        picked = chosen(instances=given_instances(_absolute(*file), system) if file else None)
        stage_bonds(system, bonds := path.with_name(f".{path.name}.bonds.npy"))
        argv = solve_argv(
            picked, [*source, "--seed", seed, "--out", path], ranks_per_instance, bonds
        )
        return _job(argv, path, ranks=ranks or ranks_per_instance or 1)

    return _stage(path, job, lambda: path, *([] if inputs is None else [inputs]))


def train(
    data: File | Sequence[File],
    *,
    out: Out,
    init: File | None = None,
    ranks: int = 1,
    **training: Any,
) -> Future[Path]:
    """Train, or with `init` transfer. The future gives the model's path."""
    spec, path = Training(**training), _absolute(out)

    def job(start: Any, *files: Any) -> launch.Job:
        argv = train_argv(spec, list(map(_absolute, files)), start and _absolute(start), path)
        return _job(argv, path, ranks=ranks, kind="training")

    return _stage(path, job, lambda: path, init, *_listed(data))


def evaluate(model: File, data: File | Sequence[File], *, out: Out) -> Future[list[dict[str, Any]]]:
    """Score a model. The future gives what ``quenched evaluate`` writes to `out`."""
    path = _absolute(out)

    def job(trained: Any, *files: Any) -> launch.Job:
        argv = evaluate_argv([_absolute(trained)], list(map(_absolute, files)), path, points=0)
        return _job(argv, path, kind="training")

    return _stage(path, job, lambda: json.loads(path.read_bytes()), model, *_listed(data))


def command(argv: Sequence[Any], *, log: Out, ranks: int = 1) -> Future[Path]:
    """Run a serial or MPI program of your own, without a shell. The future gives its log's path."""
    path, folder = _absolute(log), Path.cwd()

    def job(*words: Any) -> launch.Job:
        return launch.Job(path.stem, list(map(str, words)), path, ranks, cwd=folder)

    return _stage(path, job, lambda: path, *argv)


def _stage(
    path: Path, job: Callable[..., launch.Job], result: Callable[[], Any], *files: Any
) -> Future[Any]:
    """Parsl calls `job` once the futures among `files` are done, with their values."""
    return stage_task(
        launch.current(), path.name, files, lambda *got: [[job(*got)]], lambda _: result()
    )


def _job(argv: list[str], out: Path, **fields: Any) -> launch.Job:
    return launch.Job(out.name, argv, out.with_name(f"{out.name}.log"), **fields)


def _absolute(file: Any) -> Path:
    return Path(file).absolute()


def _listed(files: File | Sequence[File]) -> Sequence[File]:
    return [files] if isinstance(files, str | os.PathLike | Future) else files
