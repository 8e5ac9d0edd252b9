"""What every stage has: a name, an identity, files, and jobs that make them."""

from __future__ import annotations

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from campaign.checks import check_name
from campaign.store.digests import content_digest, digest
from campaign.store.directory import RunDirectory
from launch import Capacity, Job
from solvers.runtime.errors import QuenchedError
from solvers.runtime.plugins import source_digest

Tags = Mapping[str, str | int | float | bool | None]
Phases = list[list[Job]]
"""Jobs that may run side by side, in groups that follow one another."""


@dataclass(frozen=True)
class Setting:
    """Where a campaign runs. Nothing here enters a stage's identity."""

    directory: RunDirectory
    capacity: Capacity
    env: Mapping[str, str] = field(default_factory=dict)


class Stage(ABC):
    kind: ClassVar[str]
    reproducible: ClassVar[bool] = True
    """Whether running it again gives a result that later stages cannot tell from the first."""
    checks_own_files: ClassVar[bool] = False
    """Whether its command resumes a matching file that it finds, and refuses any other."""
    batchable: ClassVar[bool] = False
    """Whether its jobs are `quenched` commands, which can share a process with others."""

    def __init__(self, name: str, needs: Iterable[Stage] = (), tags: Tags | None = None) -> None:
        check_name(name)
        self.name = name
        self.needs = tuple(dict.fromkeys(needs))
        self.tags = {str(key): _plain(key, value) for key, value in (tags or {}).items()}

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name!r}>"

    @cached_property
    def identity(self) -> str:
        """The hash of what determines the result: never the site, the ranks or a file's place."""
        return digest([self.kind, self.definition()])

    @property
    def family(self) -> str | None:
        """Shared by versions of the stage that can build on each other's files."""
        return None

    @abstractmethod
    def definition(self) -> Any:
        """Everything that determines the result, as JSON-ready data."""

    @abstractmethod
    def describe(self) -> str:
        """One line for people."""

    @property
    @abstractmethod
    def outputs(self) -> list[str]:
        """The files that make up the result, relative to the run directory."""

    @property
    def work(self) -> str:
        """The folder for unfinished work, which is removed once the stage has finished."""
        return f"work/{self.name}"

    @property
    def log(self) -> str:
        return f"logs/{self.name}.log"

    @property
    def paths(self) -> list[str]:
        """All that belongs to the stage in a run directory."""
        return [*self.outputs, self.work, self.log]

    @property
    def sources(self) -> list[os.PathLike[str]]:
        """The user's own files that the stage reads."""
        return []

    @property
    def plugin(self) -> str | None:
        """The user's own code that the stage imports."""
        return None

    def source_digests(self) -> dict[str, str]:
        """The present content of the user's files, which may be edited while a job waits."""
        digests = {str(source): content_digest(Path(source)) for source in self.sources}
        return digests | ({self.plugin: source_digest(self.plugin)} if self.plugin else {})

    @abstractmethod
    def core_seconds(self) -> float:
        """An estimate of the whole stage's cost."""

    def disk(self) -> int:
        """An estimate of the result's bytes."""
        return 0

    def details(self) -> dict[str, Any]:
        """What reports need to know about the stage."""
        return {}

    def prepare(self, directory: RunDirectory, say: Callable[[str], None]) -> None:
        """Set up the files that the jobs expect. The stages that it needs have finished."""
        (directory.root / self.work).mkdir(parents=True, exist_ok=True)
        (directory.root / self.log).parent.mkdir(exist_ok=True)

    @abstractmethod
    def phases(self, setting: Setting) -> Phases:
        """The jobs that remain, fitted to the site. Changes nothing on disk."""

    def own_tasks(self, directory: RunDirectory) -> list[Future[Any]]:
        """Submit to Parsl what a stage without jobs does in their place."""
        return []

    def conclude(self, directory: RunDirectory) -> None:  # noqa: B027 (most need nothing)
        """Put the outputs in place once all jobs have succeeded."""

    def clean(self, directory: RunDirectory) -> None:
        shutil.rmtree(directory.root / self.work, ignore_errors=True)

    def doubt(self, directory: RunDirectory) -> str | None:
        """A warning, if the stored result may be wrong."""
        return None

    def adapt(self, directory: RunDirectory) -> None:  # noqa: B027
        """Settle any choice that earlier runs have made, before the identity is asked for."""

    def was_mended(self, directory: RunDirectory) -> bool:
        """Whether the result was corrected after the stage had finished."""
        return False

    def salvage(self, directory: RunDirectory) -> bool:
        """Turn a damaged output into unfinished work, if part of it can be kept."""
        return False

    def job(self, setting: Setting, argv: Sequence[object], part: str = "", **fields: Any) -> Job:
        """The stage's job, or with `part` one of several that each have their own log."""
        root = setting.directory.root
        defaults = {
            "name": f"{self.name}/{part}" if part else self.name,
            "log": root / (f"logs/{self.name}.shards/{part}.log" if part else self.log),
            "progress": root / self.work / f"progress{part}.json",
            "env": dict(setting.env),
            "cwd": root,
        }
        return Job(argv=tuple(map(str, argv)), **{**defaults, **fields})


def _plain(key: object, value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value  # numpy's scalars
    if value is not None and not isinstance(value, str | int | float):
        raise QuenchedError(f"the tag {key!r} must be text or a number, not {value!r}")
    return value
