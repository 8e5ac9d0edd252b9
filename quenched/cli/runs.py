"""The commands ``run``, ``status`` and ``report``."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from campaign.invocation import recipe_names
from campaign.terminal import (
    DryRunFlag,
    OnlyFlag,
    OutFlag,
    ScaleFlag,
    SiteFlag,
    carry_out,
    summarise,
)

_Directory = Annotated[Path, typer.Argument(metavar="DIR", help="A run directory.")]


def run(
    target: Annotated[str, typer.Argument(metavar="RECIPE|SCRIPT.py", help="What to run.")],
    site: SiteFlag = "local",
    scale: ScaleFlag = None,
    out: OutFlag = None,
    dry_run: DryRunFlag = False,
    only: OnlyFlag = None,
) -> None:
    """Run a campaign, or what is left of it."""
    from campaign import scripts

    carry_out(scripts.load(target, scale), site, out, dry_run, only or [])


def status(
    directory: _Directory,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show where each stage of a run stands, with the cause and log of any failure."""
    from campaign.store.directory import RunDirectory
    from campaign.store.status import status_lines, survey

    place = RunDirectory(directory)
    found = survey(place)
    print(json.dumps(found, indent=1) if as_json else "\n".join(status_lines(found, place)))


def report(
    directory: _Directory,
    script: Annotated[
        Path | None, typer.Option(help="Draw the sections that this script adds anew.")
    ] = None,
) -> None:
    """Write a run's report.html and results.csv again, from what has finished."""
    from campaign import scripts
    from campaign.report.document import write_report
    from campaign.results import Run

    found = Run(directory)
    # A run directory may come from anyone, so the only code that it can name is our own.
    recipe = found.manifest["recipe"] if found.manifest["recipe"] in recipe_names() else None
    source = str(script) if script else recipe
    sections = scripts.load(source, found.scale).sections if source else None
    for problem in write_report(found, sections):
        print(f"warning: {problem}", file=sys.stderr)
    summarise(found)
