"""Everything that is checked and estimated before a campaign launches anything."""

from __future__ import annotations

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from campaign import invocation
from campaign.stages.base import Phases, Setting, Stage
from campaign.stages.fingerprint import OWN_PACKAGES
from campaign.store.directory import RunDirectory
from launch import Capacity, LaunchError
from solvers.runtime.errors import QuenchedError, unknown

if TYPE_CHECKING:
    from campaign.study import Campaign


def setting_for(study: Campaign, site: Any, out: str | os.PathLike[str] | None) -> Setting:
    if not study.stages:
        raise QuenchedError(f"the campaign {study.name} has no stages")
    suffix = "" if study.scale == invocation.DEFAULT_SCALE else f"-{study.scale}"
    directory = RunDirectory(Path("runs", study.name + suffix) if out is None else out)
    directory.check_usable()
    _check_sources(study.stages, directory)
    for stage in study.stages:
        stage.adapt(directory)
    return Setting(directory, Capacity(site), _import_path(study))


def select(stages: Sequence[Stage], patterns: Sequence[str]) -> list[Stage]:
    """The stages that match a shell-style pattern and all that they need, or with none, all."""
    if not patterns:
        return list(stages)
    chosen: set[str] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        names = [s.name for s in stages if s.name == pattern or fnmatchcase(s.name, pattern)]
        if not names:
            raise unknown("stage", pattern, (stage.name for stage in stages))
        chosen.update(names)
    for stage in reversed(stages):
        if stage.name in chosen:
            chosen.update(need.name for need in stage.needs)
    return [stage for stage in stages if stage.name in chosen]


def fit(stages: Sequence[Stage], setting: Setting) -> dict[str, Phases]:
    """The jobs of each stage, or an error that names the stages which the site can never run."""
    phases, refusals = {}, []
    for stage in stages:
        try:
            phases[stage.name] = stage.phases(setting)
            for job in (job for phase in phases[stage.name] for job in phase):
                setting.capacity.claim(job)
        except (QuenchedError, LaunchError) as error:
            site = setting.capacity.site.name
            refusals.append(f"stage {stage.name!r} cannot run on site {site}: {error}")
    if refusals:
        more = f" ({len(refusals) - 1} more cannot either)" if refusals[1:] else ""
        raise QuenchedError(refusals[0] + more)
    return phases


def manifest(study: Campaign, setting: Setting) -> dict[str, Any]:
    """What ``status`` and ``report`` need to know without the script."""
    stages = [
        {
            "name": stage.name,
            "kind": stage.kind,
            "identity": stage.identity,
            "description": stage.describe(),
            "needs": [need.name for need in stage.needs],
            "outputs": stage.outputs,
            "tags": stage.tags,
            "details": stage.details(),
        }
        for stage in study.stages
    ]
    return {
        "name": study.name,
        "seed": study.seed,
        "scale": study.scale,
        "site": setting.capacity.site.name,
        "recipe": invocation.recipe_name(study),
        "stages": stages,
    }


def _check_sources(stages: Sequence[Stage], directory: RunDirectory) -> None:
    """A file that one stage reads as the user's must not be one that another stage replaces."""
    owners = {path: stage for stage in stages for path in stage.paths}
    for stage in stages:
        for source in (Path(source).resolve() for source in stage.sources):
            if directory.root.is_relative_to(source):
                raise QuenchedError(
                    f"stage {stage.name!r}: its input {source} holds the run itself"
                )
            if source.is_relative_to(directory.root):
                inside = source.relative_to(directory.root)
                for path in filter(owners.__contains__, map(str, (inside, *inside.parents))):
                    raise QuenchedError(
                        f"stage {stage.name!r}: {source} belongs to the stage "
                        f"{owners[path].name!r} of this run: pass that stage, or a copy of the file"
                    )


def _import_path(study: Campaign) -> dict[str, str]:
    """Lets jobs, which run in another folder, import the user's modules as the script did."""
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    hides_ours = any(
        (study.home / file).exists()
        for package in OWN_PACKAGES
        for file in (f"{package}.py", f"{package}/__init__.py")
    )
    if not hides_ours and not invocation.recipe_name(study):
        entries.append(str(study.home))
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, entries))} if entries else {}
