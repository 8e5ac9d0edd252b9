"""The commands that make and show datasets."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from quenched.cli.systems import SystemFlags
from solvers.runtime import mpi, signals
from solvers.runtime.errors import QuenchedError

if TYPE_CHECKING:
    from solvers.datasets.instances import Instances
    from solvers.datasets.reader import Dataset
    from solvers.method import Method

Out = Annotated[Path, Option(metavar="DATA.h5", help="The dataset to write.")]
_INPUT_HELP = "Your own instances: .npz, .npy, .mat, .h5 or a text table."


def solve(
    flags: SystemFlags,
    out: Out,
    samples: Annotated[int | None, Option(help="Draw this many instances.")] = None,
    seed: Annotated[int, Option(help="Seed of the instances, and of qmc.")] = 0,
    input: Annotated[Path | None, Option(metavar="FILE", help=_INPUT_HELP)] = None,
    potential: Annotated[
        list[str] | None,
        Option(help="fermions: zero, staggered, well, step, ramp, harmonic or cosine. Repeatable."),
    ] = None,
    amplitude: Annotated[
        list[float] | None, Option(help="Of each --potential. Repeatable.  [default: 0.5]")
    ] = None,
    method: Annotated[
        str, Option(help="free-fermion, ed, qmc, dmrg, finite-difference or auto.")
    ] = "auto",
    tolerance: Annotated[
        float | None,
        Option(help="Relative error of the energy; for fermions, absolute error of a correlation."),
    ] = None,
    observe: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="More labels, such as gap, zz_correlations or entanglement."),
    ] = None,
    observable_tolerance: Annotated[
        float | None, Option(help="Absolute error of each of those.")
    ] = None,
    ranks_per_instance: Annotated[
        int | None, Option(help="Ranks that share an instance.  [default: from its memory]")
    ] = None,
    wavefunction: Annotated[bool, Option("--wavefunction", help="Store the state too.")] = False,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A setting of the method. Repeatable.")
    ] = None,
    rows: Annotated[
        str | None, Option(metavar="START:STOP", help="Solve only these rows, as a shard.")
    ] = None,
) -> None:
    """Label instances with an exact solver. Run it again to resume or extend a dataset."""
    signals.listen()
    from solvers import driver

    comm = mpi.world()
    with mpi.together(comm):
        if (samples is not None) + (input is not None) + bool(potential) != 1:
            raise QuenchedError("give one of --samples, --input and --potential")
        if amplitude and not potential:
            raise QuenchedError("--amplitude needs --potential")
        given = flags.instances(input) if input else None
        given = _structured(flags, potential, amplitude or [0.5]) if potential else given
        system = given.system if given else flags.system()
        options = key_values(option or [])
        shard = _row_range(rows) if rows else None
    dataset = driver.solve(
        system,
        samples=samples,
        seed=seed,
        inputs=given,
        out=out,
        method=method,
        tolerance=tolerance,
        observe=observe,
        observable_tolerance=observable_tolerance,
        wavefunction=wavefunction,
        options=options,
        ranks_per_instance=ranks_per_instance,
        rows=shard,
        announce=_announce_method if comm.rank == 0 else None,
    )
    _announce(dataset)


def merge(
    shards: Annotated[list[Path], Argument(help="Datasets made with --rows, or whole ones.")],
    out: Out,
    samples: Annotated[int | None, Option(help="Keep only this many rows.")] = None,
) -> None:
    """Join the shards of a dataset into one file."""
    import solvers

    _announce(solvers.merge(shards, out, samples))


def import_(
    flags: SystemFlags,
    input: Annotated[Path, Option(metavar="FILE", help=_INPUT_HELP)],
    labels: Annotated[Path, Option(metavar="FILE", help="Their labels, in the same formats.")],
    out: Out,
) -> None:
    """Make a dataset from instances and labels computed elsewhere."""
    import solvers

    given = flags.instances(input, labelled=input.resolve() == labels.resolve())
    _announce(solvers.import_dataset(given.system, given, labels, out))


def inspect(
    path: Annotated[Path, Argument(metavar="DATA.h5|MODEL")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw an instance and the labels (.png, .pdf).")
    ] = None,
    row: Annotated[int, Option(help="The instance that --plot draws.")] = 0,
) -> None:
    """Show what a dataset or a model holds, and check a dataset's rows."""
    from campaign.report import inspection

    summary = inspection.inspect(path, plot, row)
    print(json.dumps(summary, indent=2) if as_json else inspection.as_text(summary))
    if summary.get("corrupt_rows"):
        raise QuenchedError(
            f"{path} is corrupt: {summary['corrupt_rows']} rows fail their checksum"
        )


def key_values(settings: list[str]) -> dict[str, str]:
    """The settings typed as KEY=VALUE."""
    for setting in settings:
        if "=" not in setting:
            raise QuenchedError(f"--option takes KEY=VALUE, not {setting!r}")
    return dict(setting.split("=", 1) for setting in settings)


def _row_range(text: str) -> range:
    if not (match := re.fullmatch(r"(\d+):(\d+)", text)):
        raise QuenchedError(f"--rows takes START:STOP, not {text!r}")
    return range(int(match[1]), int(match[2]))


def _structured(flags: SystemFlags, names: list[str], amplitudes: list[float]) -> Instances:
    from solvers.datasets.instances import given_instances
    from solvers.systems import Fermions

    if flags.kind != "fermions":
        raise QuenchedError(f"--potential is for fermions, not {flags.kind}")
    system = Fermions(**flags.given)
    rows = [system.named_potential(name, it) for name in names for it in amplitudes]
    return given_instances({"potential": rows}, system)


def _announce_method(method: Method) -> None:
    goals = f"tolerance {method.tolerance:g}"
    if method.observe:
        goals += f", observable tolerance {method.observable_tolerance:g}"
    print(f"{method.system}: method {method.name}, {goals}", flush=True)


def _announce(dataset: Dataset) -> None:
    if mpi.world().rank == 0:
        counts = dataset.counts().items()
        tally = ", ".join(f"{count} {status.word}" for status, count in counts if count)
        print(f"{dataset.path}: {tally}")
        if unresolved := dataset.unresolved_gaps():
            print(f"{unresolved} gaps are below their own error, and so have no log_gap")
