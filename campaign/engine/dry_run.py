"""What a run would do and cost, found without writing or submitting anything."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from campaign.engine import cost, plan
from campaign.stages.base import Phases, Stage
from campaign.store import reuse
from campaign.store.directory import RunDirectory
from campaign.text import aligned, cell_text, duration_text
from launch import Capacity, Job
from site_configs.units import show_memory

if TYPE_CHECKING:
    from campaign.study import Campaign

_MOST_ROWS = 24
"""With the totals below them, these fit on one screen."""
_NUMBER = re.compile(r"[\d.]+")
_WORD = re.compile(r"[^\W\d_]+")


def describe_run(
    study: Campaign, site: Any, out: str | os.PathLike[str] | None, only: Sequence[str] = ()
) -> list[str]:
    setting = plan.setting_for(study, site, out)
    chosen = plan.select(study.stages, only)
    actions = _actions(chosen, setting.directory)
    remaining = [stage for stage in chosen if actions[stage.name] != "reuse"]
    phases = plan.fit(remaining, setting)

    groups = _grouped(chosen, actions, len(chosen) if only else _MOST_ROWS)
    rows = [_row(group, actions[group[0].name], phases) for group in groups]
    hint = "Stages of like names share a row. To list them all, add --only '*'."
    memory = max((job.memory for job in _jobs(remaining, phases)), default=0)
    disk = [stage.disk() for stage in remaining]
    lines = []
    for pool, script in setting.capacity.batch_scripts().items():
        lines += [f"Batch script ({pool} stages):", script.rstrip(), ""]
    return [
        *lines,
        f"{study.name} at scale {study.scale}, in {setting.directory.root}",
        setting.capacity.describe(),
        "",
        *aligned([("stage", "action", "jobs", "ranks", "core time", "memory", "disk", ""), *rows]),
        *[hint] * (len(groups) < len(chosen)),
        "",
        f"{len(remaining)} of {len(chosen)} stages to run. Rough estimates:",
        *_costs(remaining, phases, setting.capacity),
        f"  memory  {show_memory(memory)} for the largest job",
        f"  disk    {show_memory(sum(disk))}, and up to {show_memory(max(disk, default=0))} more "
        "while shards are merged",
    ]


def _jobs(stages: Sequence[Stage], phases: Mapping[str, Phases]) -> list[Job]:
    return [job for stage in stages for phase in phases.get(stage.name, ()) for job in phase]


def _grouped(stages: Sequence[Stage], actions: Mapping[str, str], most: int) -> list[list[Stage]]:
    """Stages of one kind and action, by as many first words of their names as `most` rows allow."""
    for words in (None, 3, 2, 1, 0):
        groups = defaultdict(list)
        for stage in stages:
            start = stage.name if words is None else tuple(_WORD.findall(stage.name)[:words])
            groups[stage.kind, actions[stage.name], start].append(stage)
        if len(groups) <= most:
            break
    return list(groups.values())


def _row(group: Sequence[Stage], action: str, phases: Mapping[str, Phases]) -> Sequence[str]:
    name, about = group[0].name, group[0].describe()
    if len(group) > 1:
        patterns = [_NUMBER.sub("*", stage.name) for stage in group]
        name = os.path.commonprefix(patterns).rstrip("*") + "*"
        about = f"{len(group)} {group[0].kind} stages"
    jobs = _jobs(group, phases)
    figures = (
        str(len(jobs)),
        str(max((job.ranks for job in jobs), default=0)),
        duration_text(sum(job.ranks * job.seconds for job in jobs)),
        show_memory(max((job.memory for job in jobs), default=0)),
        show_memory(sum(stage.disk() for stage in group)),
    )
    return name, action, *(figure if action != "reuse" else "" for figure in figures), about


def _costs(stages: Sequence[Stage], phases: Mapping[str, Phases], capacity: Capacity) -> list[str]:
    usages, seconds = cost.play(stages, phases, capacity)
    scheduler, lines = capacity.site.scheduler, []
    for pool, usage in usages.items():
        unit = "GPU-hours at a CPU core's speed" if usage.gpu_seconds else "core-hours"
        parts = [f"{cell_text((usage.gpu_seconds or usage.core_seconds) / 3600)} {unit}"]
        if scheduler != "local":
            parts.append(f"{cell_text(usage.node_seconds(seconds) / 3600)} node-hours billed")
        parts.append(f"busy for {duration_text(usage.busy_seconds)}")
        where = usage.shape.resources.partition or "the default partition"
        where = f" on {where}" * (scheduler == "slurm") + f" ({pool} stages)" * (pool != "all")
        lines.append(f"  work    {', '.join(parts)}{where}")
    queue = ", and the wait in SLURM's queue" * (scheduler == "slurm")
    return [*lines, f"  time    {duration_text(seconds)}{queue}"]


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
