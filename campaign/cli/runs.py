"""The commands ``run``, ``status`` and ``report``."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from campaign.results import Run
    from campaign.study import Campaign

_Directory = Annotated[Path, typer.Argument(metavar="DIR", help="A run directory.")]
_Site = Annotated[str, typer.Option(metavar="NAME|FILE", help="Where the stages run.")]
_Scale = Annotated[str, typer.Option(metavar="smoke|workstation|paper", help="The run's size.")]
_Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run directory.  [default: runs/NAME]")
]
_DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show stages, costs and batch script; start nothing.")
]
_Only = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Run only the matching stages and those that they need."),
]

_MOST_PRINTED_SCORES = 40


def run(
    target: Annotated[str, typer.Argument(metavar="RECIPE|SCRIPT.py", help="What to run.")],
    site: _Site = "local",
    scale: _Scale = "workstation",
    out: _Out = None,
    dry_run: _DryRun = False,
    only: _Only = None,
) -> None:
    """Run a campaign, or what is left of it."""
    from campaign import scripts

    _carry_out(scripts.load(target, scale), site, out, dry_run, only or [])


def run_campaign(study: "Campaign") -> None:
    """`run`, for a script that was started with Python and has built its campaign."""
    from campaign import scripts
    from campaign.cli import plain_errors

    def command(
        site: _Site = "local",
        scale: _Scale = "workstation",
        out: _Out = None,
        dry_run: _DryRun = False,
        only: _Only = None,
    ) -> None:
        scripts.check_scale(scale)
        _carry_out(study, site, out, dry_run, only or [])

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(help=f"Run the campaign {study.name}, or what is left of it.")(command)
    with plain_errors():
        app()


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
    recipe = (
        found.manifest["recipe"] if found.manifest["recipe"] in scripts.recipe_names() else None
    )
    source = str(script) if script else recipe
    sections = scripts.load(source, found.scale).sections if source else None
    for problem in write_report(found, sections):
        print(f"warning: {problem}", file=sys.stderr)
    _summarise(found)


def _carry_out(
    study: "Campaign", site: str, out: Path | None, dry_run: bool, only: list[str]
) -> None:
    if dry_run:
        from campaign.engine.dry_run import describe_run

        print("\n".join(describe_run(study, site, out, only)))
        return
    from campaign.engine.execution import CampaignFailed

    try:
        _summarise(study.run(site, out, only=only))
    except CampaignFailed as failure:
        _summarise(failure.run)
        raise
    except KeyboardInterrupt as stop:
        again = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
        print(f"stopped, with finished work kept; to go on: {again}", file=sys.stderr)
        raise SystemExit(128 + getattr(stop, "signum", 2)) from None


def _summarise(found: "Run") -> None:
    from campaign.report.scores import score_table
    from campaign.text import aligned

    heading, *rows = score_table(found)
    if rows:
        print("\n".join(["", *aligned([heading, *rows[:_MOST_PRINTED_SCORES]]), ""]))
    if rows[_MOST_PRINTED_SCORES:]:
        print(f"and {len(rows) - _MOST_PRINTED_SCORES} more in {found.directory.table}")
    print(f"Report: {found.directory.report}", flush=True)
