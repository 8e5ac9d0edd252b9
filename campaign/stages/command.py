"""A user's own step, with declared inputs and outputs."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

from campaign.checks import check_count
from campaign.stages.base import Phases, Setting, Stage, Tags
from campaign.store.digests import content_digest
from campaign.store.directory import RunDirectory
from launch import QUENCHED
from solvers.runtime.errors import QuenchedError, unknown

_PROGRAMS = {"python": (sys.executable,), "quenched": QUENCHED}


@dataclass(frozen=True)
class Output:
    """One file of a stage's result."""

    stage: Stage
    path: str
    """Relative to the run directory."""

    def definition(self) -> list[str]:
        return [self.stage.identity, str(self.stage.outputs.index(self.path))]


Word = str | Path | Output
"""Plain text, a file of the user's, or a file that another stage makes."""


@dataclass
class Demand:
    """What a command asks of the site. None of it enters the identity."""

    ranks: int
    seconds: float
    memory: float
    stall: float | None

    def __post_init__(self) -> None:
        self.ranks = check_count("ranks", self.ranks)
        amounts = {"seconds": self.seconds, "memory": self.memory, "stall": self.stall or 0}
        for what, value in amounts.items():
            if not isinstance(value, Real) or not 0 <= value < float("inf"):
                raise QuenchedError(f"{what} must be a number of at least 0, not {value!r}")


class Command(Stage):
    """Runs in its own folder, ``commands/NAME``, where it writes its outputs."""

    kind = "command"
    reproducible = False

    def __init__(
        self,
        name: str,
        argv: Sequence[Word],
        inputs: Sequence[Path | Output],
        after: Sequence[Stage],
        outputs: Sequence[str],
        demand: Demand,
        tags: Tags | None,
    ) -> None:
        self._words, self._inputs, self._after = list(argv), list(inputs), list(after)
        made = [word.stage for word in (*argv, *inputs) if isinstance(word, Output)]
        super().__init__(name, [*made, *after], tags)
        if not self._words:
            raise QuenchedError("the command is empty")
        if self._words[0] == sys.executable:
            self._words[0] = "python"
        self._outputs = [str(PurePath(output)) for output in outputs]
        for output in map(PurePath, self._outputs):
            if output.is_absolute() or ".." in output.parts or not output.parts:
                raise QuenchedError(
                    f"the output {str(output)!r} must be a path inside the command's own folder"
                )
        self._demand = demand

    def __getitem__(self, output: str) -> Output:
        """One of the declared outputs, for use in a later stage."""
        if str(PurePath(output)) not in self._outputs:
            raise unknown(f"output of {self.name}", output, self._outputs)
        return Output(self, f"{self.folder}/{PurePath(output)}")

    @property
    def folder(self) -> str:
        return f"commands/{self.name}"

    @property
    def outputs(self) -> list[str]:
        return [f"{self.folder}/{output}" for output in self._outputs]

    @property
    def paths(self) -> list[str]:
        return [self.folder, self.work, self.log]

    @property
    def sources(self) -> list[os.PathLike[str]]:
        return [word for word in (*self._words, *self._inputs) if isinstance(word, Path)]

    def definition(self) -> Any:
        def content(word: Word) -> Any:
            if isinstance(word, Output):
                return word.definition()
            return [content_digest(word)] if isinstance(word, Path) else word

        return {
            "argv": [content(word) for word in self._words],
            "inputs": [content(word) for word in self._inputs],
            "after": [stage.identity for stage in self._after],
            "outputs": self._outputs,
        }

    def describe(self) -> str:
        def short(word: Word) -> str:
            if isinstance(word, Output):
                return word.path
            return word.name if isinstance(word, Path) else word

        text = " ".join(shlex.join(map(short, self._words)).split())
        return text if len(text) <= 100 else text[:97] + "..."

    def core_seconds(self) -> float:
        return max(self._demand.seconds, 1.0) * self._demand.ranks

    def prepare(self, directory: RunDirectory, say: Callable[[str], None]) -> None:
        for folder in {PurePath(self.folder), *(PurePath(file).parent for file in self.outputs)}:
            (directory.root / folder).mkdir(parents=True, exist_ok=True)

    def phases(self, setting: Setting) -> Phases:
        root = setting.directory.root
        argv = [root / word.path if isinstance(word, Output) else word for word in self._words]
        argv[:1] = _PROGRAMS.get(str(argv[0]), argv[:1])
        limit = setting.capacity.seconds("solver")
        if self._demand.seconds > limit:
            raise QuenchedError(
                f"it is declared to take {self._demand.seconds:.0f} s, "
                f"and the site's walltime leaves a job {limit:.0f} s"
            )
        job = self.job(
            setting,
            argv,
            **vars(self._demand),
            progress=None,  # without `stall`, a user's program may be silent as long as it likes
            cwd=root / self.folder,
            env={**setting.env, "QUENCHED_RUN": str(root)},
        )
        return [[job]]
