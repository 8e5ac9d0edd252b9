"""A user's own Parsl app as a stage."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from campaign.invocation import SCRIPT_MODULE
from campaign.stages.base import Phases, Setting, Tags
from campaign.stages.command import Command, Demand, Output
from campaign.stages.fingerprint import Fingerprint
from campaign.store.digests import content_digest, digest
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
        named_files: Sequence[Path],
        home: Path,
        tags: Tags | None,
    ) -> None:
        from parsl.app.app import AppBase

        if not isinstance(app, AppBase):
            raise QuenchedError(f"expected a function under @python_app or @bash_app, not {app!r}")
        try:
            inspect.getsource(app.func)
        except (OSError, TypeError):
            raise QuenchedError(
                f"cannot read the source of {app.__name__}: put it in a file"
            ) from None
        try:
            self._given = digest(keywords)
        except TypeError as error:
            raise QuenchedError(
                f"keywords must be numbers, text, lists or dicts: {error}"
            ) from None
        super().__init__(name, [app.__name__], inputs, [], outputs, Demand(1, 0, 0, None), tags)
        self._app, self._keywords, self._named_files = app, copy.deepcopy(keywords), named_files
        self._home = home

    @cached_property
    def _code(self) -> Fingerprint:
        """Taken when the run is planned, as the script may set the app's variables until then."""
        return Fingerprint(self._app.func, self._home)

    @property
    def sources(self) -> list[PathLike[str]]:
        return [*super().sources, *self._named_files, *self._code.modules]

    def definition(self) -> Any:
        files = [content_digest(file) for file in (*self._named_files, *self._code.modules)]
        return [super().definition(), self._given, self._code.digest, files]

    def phases(self, setting: Setting) -> Phases:
        return []

    def own_tasks(self, directory: RunDirectory) -> list[Future[Any]]:
        self._suit_executors()
        inputs = [file.path if isinstance(file, Output) else file for file in self._inputs]
        files = {
            keyword: [_file(directory.root / path) for path in paths]
            for keyword, paths in (("inputs", inputs), ("outputs", self.outputs))
            if paths
        }
        return [self._app(**files, **self._keywords)]

    def _suit_executors(self) -> None:
        import parsl

        kernel, wanted = self._app.data_flow_kernel or parsl.dfk(), self._app.executors
        if isinstance(wanted, list) and (missing := sorted(set(wanted) - set(kernel.executors))):
            raise QuenchedError(f"it asks for the executor {missing[0]!r}, which the Config lacks")
        if not all(isinstance(e, parsl.ThreadPoolExecutor) for e in kernel.config.executors):
            # A worker cannot import the script. Unlisted, it is sent along with its apps.
            sys.modules.pop(SCRIPT_MODULE, None)


def _file(path: Path) -> Any:
    """Parsl reads a File's name as a URL, which ends at a # or a ?."""
    from parsl import File

    file = File(str(path))
    if file.filepath != str(path):
        raise QuenchedError(f"Parsl cannot name the file {path}: avoid #, ? and ; in its path")
    return file
