"""Running a campaign from a terminal, by ``quenched run`` or by the script itself."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from campaign import invocation
from solvers.runtime.exits import plain_errors

if TYPE_CHECKING:
    from campaign.results import Run
    from campaign.study import Campaign

SiteFlag = Annotated[str, typer.Option(metavar="NAME|FILE", help="Where the stages run.")]
ScaleFlag = Annotated[
    str | None,
    typer.Option(metavar="smoke|workstation|paper", help="The run's size.  [default: workstation]"),
]
OutFlag = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run directory.  [default: runs/NAME]")
]
DryRunFlag = Annotated[
    bool, typer.Option("--dry-run", help="Show stages, costs and batch script; start nothing.")
]
OnlyFlag = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Run only the matching stages and those that they need."),
]

_MOST_PRINTED_SCORES = 40


def run_campaign(study: "Campaign") -> None:
    """``quenched run``, for a script that was started with Python and has built its campaign."""

    def command(
        site: SiteFlag = "local",
        scale: ScaleFlag = None,
        out: OutFlag = None,
        dry_run: DryRunFlag = False,
        only: OnlyFlag = None,
    ) -> None:
        invocation.check_scale(scale, study.scale)
        carry_out(study, site, out, dry_run, only or [])

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(help=f"Run the campaign {study.name}, or what is left of it.")(command)
    with plain_errors():
        app()


def carry_out(
    study: "Campaign", site: str, out: Path | None, dry_run: bool, only: list[str]
) -> None:
    if dry_run:
        from campaign.engine.dry_run import describe_run

        print("\n".join(describe_run(study, site, out, only)))
        return
    from campaign.engine.execution import CampaignFailed

    try:
        summarise(study.run(site, out, only=only))
    except CampaignFailed as failure:
        summarise(failure.run)
        raise
    except KeyboardInterrupt as stop:
        again = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
        print(f"stopped, with finished work kept; to go on: {again}", file=sys.stderr)
        raise SystemExit(128 + getattr(stop, "signum", 2)) from None


def summarise(found: "Run") -> None:
    from campaign.report.scores import score_table
    from campaign.text import aligned

    heading, *rows = score_table(found)
    if rows:
        print("\n".join(["", *aligned([heading, *rows[:_MOST_PRINTED_SCORES]]), ""]))
    if rows[_MOST_PRINTED_SCORES:]:
        print(f"and {len(rows) - _MOST_PRINTED_SCORES} more in {found.directory.table}")
    print(f"Report: {found.directory.report}", flush=True)
