"""What a run would do and cost, found without writing or submitting anything."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from campaign.engine import plan
from campaign.stages.base import Stage
from campaign.store import reuse
from campaign.store.directory import RunDirectory
from campaign.text import aligned, duration_text
from site_configs.units import show_memory

if TYPE_CHECKING:
    from campaign.study import Campaign


def describe_run(
    study: Campaign, site: Any, out: str | os.PathLike[str] | None, only: Sequence[str] = ()
) -> list[str]:
    setting = plan.setting_for(study, site, out)
    chosen = plan.select(study.stages, only)
    actions = _actions(chosen, setting.directory)
    remaining = [stage for stage in chosen if actions[stage.name] != "reuse"]
    phases = plan.fit(remaining, setting)

    rows = [("stage", "action", "jobs", "ranks", "core time", "memory", "disk", "")]
    most_memory = 0.0
    for stage in chosen:
        figures = ("",) * 5
        if stage.name in phases:
            jobs = [job for phase in phases[stage.name] for job in phase]
            memory = max((job.memory for job in jobs), default=0)
            most_memory = max(most_memory, memory)
            figures = (
                str(len(jobs)),
                str(max((job.ranks for job in jobs), default=0)),
                duration_text(stage.core_seconds()),
                show_memory(memory),
                show_memory(stage.disk()),
            )
        rows.append((stage.name, actions[stage.name], *figures, stage.describe()))

    seconds = sum(stage.core_seconds() for stage in remaining)
    disk = [stage.disk() for stage in remaining]
    cores = setting.capacity.cores()
    lines = [
        f"{study.name} at scale {study.scale}, in {setting.directory.root}",
        setting.capacity.describe(),
        "",
        *aligned(rows),
        "",
        f"{len(remaining)} of {len(chosen)} stages to run. Rough estimates, for whole stages:",
        f"  time    {seconds / 3600:.3g} core-hours, so at least {duration_text(seconds / cores)}",
        f"  memory  {show_memory(most_memory)} for the largest job",
        f"  disk    {show_memory(sum(disk))}, and up to {show_memory(max(disk, default=0))} more "
        "while shards are merged",
    ]
    for pool, script in setting.capacity.batch_scripts().items():
        lines += ["", f"Batch script ({pool} stages):", script.rstrip()]
    return lines


def _actions(stages: Sequence[Stage], directory: RunDirectory) -> dict[str, str]:
    actions, unsettled = {}, set()
    for stage in stages:
        actions[stage.name] = _action(stage, directory)
        if any(need.name in unsettled for need in stage.needs):
            actions[stage.name] = "run" if actions[stage.name] == "run" else "redo"
            unsettled.add(stage.name)
        elif actions[stage.name] != "reuse" and not stage.reproducible:
            unsettled.add(stage.name)
    return actions


def _action(stage: Stage, directory: RunDirectory) -> str:
    record = directory.record(stage.name)
    if reuse.is_finished(stage, directory) or reuse.is_shelved(stage, directory):
        return "reuse"
    if record is None:
        return "run"
    if record.identity == stage.identity:
        return "repair" if record.state == "finished" else "resume"
    return "resize" if stage.family and record.family == stage.family else "redo"
