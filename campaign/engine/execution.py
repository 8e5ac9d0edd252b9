"""One run of a campaign, from its checks to its report."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from campaign.display import Display
from campaign.engine import plan
from campaign.results import Run
from campaign.stages.base import Setting, Stage
from campaign.store import reuse
from campaign.store.directory import RunDirectory
from site_configs.units import show_memory
from solvers.runtime import mpi
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import Locked, locked

if TYPE_CHECKING:
    from campaign.study import Campaign


class CampaignFailed(QuenchedError):
    """Some stages failed. All that did not need them have finished, and `run` reads those."""

    exit_code = 1

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def execute(
    study: Campaign,
    site: Any,
    out: str | os.PathLike[str] | None,
    only: Sequence[str] = (),
    config: Any = None,
) -> Run:
    if mpi.launched()[0] > 1:
        raise QuenchedError("a campaign starts its own MPI jobs: run it without mpirun or srun")
    setting = plan.setting_for(study, site, out)
    directory = setting.directory
    chosen = plan.select(study.stages, only)
    manifest = plan.manifest(study, setting)
    unfinished = [stage for stage in chosen if not reuse.is_finished(stage, directory)]
    to_make = [stage for stage in unfinished if not reuse.is_shelved(stage, directory)]
    plan.fit(to_make, setting)

    with ExitStack() as stack:
        try:
            stack.enter_context(locked(directory.manifest_path))
        except Locked:
            problem = f"another driver is running in {directory.root}"
            advice = "watch it with `quenched status`, or stop it first"
            raise QuenchedError(f"{problem}: {advice}") from None
        display = stack.enter_context(closing(Display(directory, setting.capacity.cores())))
        directory.save_manifest(manifest)
        # Again under the lock, as another driver may have ended since the checks.
        if [stage for stage in chosen if not reuse.is_finished(stage, directory, refresh=True)]:
            _warn_of_disk(to_make, directory, display)
            _run_stages(study, chosen, setting, display, config)
        else:
            display.say(f"{study.name}: all {len(chosen)} stages are already finished")
        for doubt in filter(None, (stage.doubt(directory) for stage in chosen)):
            display.say(doubt)
        display.close()
        run = Run(directory.root)
        problems = []
        if study.sections or not _report_is_current(directory):
            from campaign.report.document import write_report

            problems = write_report(run, study.sections)
    _raise_failures(run, chosen, problems)
    return run


def _run_stages(
    study: Campaign, chosen: list[Stage], setting: Setting, display: Display, config: Any
) -> None:
    from campaign.engine.runner import run_stages
    from launch.launcher import Launcher

    directory = setting.directory
    # Entering waits for the jobs of a killed driver to end, so files are safe to move after it.
    with Launcher(setting.capacity, directory.root / ".launch", config, display.event) as launcher:
        names = {stage.name for stage in chosen}
        remaining = reuse.reconcile(study.stages, names, directory, display.say)
        display.say(
            f"{study.name}: {len(remaining)} of {len(chosen)} stages to run in {directory.root}"
        )
        display.say(setting.capacity.describe())
        display.begin(remaining, len(chosen))
        run_stages(remaining, setting, launcher, display)


def _warn_of_disk(stages: list[Stage], directory: RunDirectory, display: Display) -> None:
    """Only a warning: partial work already holds some of the space, and more can be freed."""
    needed, free = sum(stage.disk() for stage in stages), shutil.disk_usage(directory.root).free
    if needed > free:
        display.say(f"warning: the results need {show_memory(needed)}; {show_memory(free)} is free")


def _report_is_current(directory: RunDirectory) -> bool:
    made = (directory.report, directory.table)
    sources = (directory.manifest_path, directory.records)
    if not all(path.exists() for path in (*made, *sources)):
        return False
    return min(p.stat().st_mtime_ns for p in made) > max(p.stat().st_mtime_ns for p in sources)


def _raise_failures(run: Run, chosen: list[Stage], problems: list[str]) -> None:
    states = [run.stages[stage.name] for stage in chosen]
    failed = [state for state in states if state["state"] in ("failed", "damaged")]
    if failed:
        lines = [f"{len(failed)} of {len(states)} stages failed"]
        if blocked := sum(state["state"] == "blocked" for state in states):
            lines[0] += f", and {blocked} that need them did not run"
        for state in failed[:10]:
            log = f" (log: {run.directory.root / state['log']})" if state.get("log") else ""
            lines.append(f"  {state['name']}: {state['cause']}{log}")
        raise CampaignFailed("\n".join(lines), run)
    if problems and run.status["state"] == "finished":
        raise CampaignFailed("all stages are finished, but " + "; ".join(problems), run)
