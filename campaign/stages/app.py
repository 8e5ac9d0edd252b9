"""A user's own Parsl app as a stage."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from campaign.stages.base import Phases, Setting, Tags
from campaign.stages.command import Command, Demand, Output
from campaign.store.digests import digest
from campaign.store.directory import RunDirectory
from solvers.runtime.errors import QuenchedError


class App(Command):
    """Called in the campaign's graph with Parsl Files as `inputs` and `outputs`, if it has any."""

    kind = "app"

    def __init__(
        self,
        name: str,
        app: Any,
        inputs: Sequence[Path | Output],
        outputs: Sequence[str],
        keywords: Mapping[str, Any],
        tags: Tags | None,
    ) -> None:
        from parsl.app.app import AppBase

        if not isinstance(app, AppBase):
            raise QuenchedError(f"expected a function under @python_app or @bash_app, not {app!r}")
        try:
            source = inspect.getsource(app.func)
        except (OSError, TypeError):
            raise QuenchedError(
                f"cannot read the source of {app.__name__}: put it in a file"
            ) from None
        try:
            self._identity = digest([source, keywords])
        except TypeError as error:
            raise QuenchedError(
                f"keywords must be numbers, text, lists or dicts: {error}"
            ) from None
        super().__init__(name, [app.__name__], inputs, [], outputs, Demand(1, 0, 0, None), tags)
        self._app, self._keywords = app, dict(keywords)

    def definition(self) -> Any:
        return [super().definition(), self._identity]

    def phases(self, setting: Setting) -> Phases:
        return []

    def own_tasks(self, directory: RunDirectory) -> list[Future[Any]]:
        inputs = [file.path if isinstance(file, Output) else file for file in self._inputs]
        files = {
            keyword: [_file(directory.root / path) for path in paths]
            for keyword, paths in (("inputs", inputs), ("outputs", self.outputs))
            if paths
        }
        return [self._app(**files, **self._keywords)]


def _file(path: Path) -> Any:
    """Parsl reads a File's name as a URL, which ends at a # or a ?."""
    from parsl import File

    file = File(str(path))
    if file.filepath != str(path):
        raise QuenchedError(f"Parsl cannot name the file {path}: avoid #, ? and ; in its path")
    return file
