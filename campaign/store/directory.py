"""The layout of a run directory, and the records that say what is in it.

Every stored path is relative to the directory, so that it can be moved.
"""

from __future__ import annotations

import itertools
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from campaign.store.digests import content_digest, files_under
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import replacing

FORMAT_VERSION = 1
_OWN_NAMES = (
    *("report.html", "results.csv", "figures", "datasets", "models", "evaluations"),
    *("commands", "logs", "records", "work", "earlier"),
)


@dataclass
class Record:
    """What was last attempted under a stage's name, and how it ended."""

    identity: str
    paths: list[str]
    """Everything that belongs to this version of the stage, finished or not."""
    family: str | None = None
    state: str = "started"
    stamps: dict[str, list[Any]] = field(default_factory=dict)
    """Size, modification time and hash of each output file of a finished stage."""
    core_seconds: float = 0.0
    ranks: int = 0
    nodes: int = 0
    cause: str | None = None
    log: str | None = None


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise QuenchedError(f"{path} is damaged: {error}") from None


class RunDirectory:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        self.manifest_path = self.root / "run.json"
        self.records = self.root / "records"
        self.report = self.root / "report.html"
        self.table = self.root / "results.csv"
        self.figures = self.root / "figures"
        self.live = self.root / ".live.json"

    def manifest(self) -> dict[str, Any]:
        """The campaign as it was last planned."""
        if not self.manifest_path.is_file():
            raise QuenchedError(f"{self.root} is not a run directory: it has no run.json")
        manifest = read_json(self.manifest_path)
        if not isinstance(manifest, dict) or not {"format_version", "stages"} <= manifest.keys():
            raise QuenchedError(f"{self.manifest_path} was not written by quenched")
        if manifest["format_version"] != FORMAT_VERSION:
            raise QuenchedError(
                f"{self.root} has run format {manifest['format_version']}, "
                f"and this version of quenched reads format {FORMAT_VERSION}"
            )
        return manifest

    def check_usable(self) -> None:
        """Refuse a place where a run would overwrite something that no run made."""
        if self.root.exists() and not self.root.is_dir():
            raise QuenchedError(f"{self.root} is a file, and a run needs a directory")
        if self.manifest_path.exists():
            self.manifest()
            return
        taken = [name for name in _OWN_NAMES if (self.root / name).exists()]
        if taken and not (self.root / ".launch").exists():
            raise QuenchedError(
                f"{self.root} is not a run directory but already holds {taken[0]}: "
                "choose another with --out"
            )

    def save_manifest(self, manifest: dict[str, Any]) -> None:
        manifest = {"format_version": FORMAT_VERSION, **manifest}
        if not self.manifest_path.exists() or self.manifest() != manifest:
            write_json(self.manifest_path, manifest)

    def shelf(self, name: str, label: str) -> Path:
        """Where an earlier version of a stage is kept."""
        return self.root / "earlier" / name / label

    def free_shelf(self, name: str, label: str) -> Path:
        shelves = (self.shelf(name, f"{label}-{number}") for number in itertools.count(1))
        return next(shelf for shelf in shelves if not shelf.exists())

    def record_path(self, name: str) -> Path:
        return self.records / f"{name}.json"

    def record(self, name: str) -> Record | None:
        return read_record(self.record_path(name))

    def save(self, name: str, record: Record) -> None:
        write_json(self.record_path(name), vars(record))

    def revalidate(self, outputs: list[str]) -> None:
        """See what other nodes have written.

        NFS remembers for up to a minute that a file was missing, unless its folder is opened.
        """
        for folder in (folder for output in outputs for folder in Path(output).parents[::-1]):
            with suppress(OSError):
                os.scandir(self.root / folder).close()

    def stamps(self, outputs: list[str]) -> dict[str, list[Any]]:
        stamps = {}
        for output in outputs:
            if not (self.root / output).exists():
                raise QuenchedError(f"it ended without writing {output}")
            for file in files_under(self.root / output):
                stamps[str(file.relative_to(self.root))] = [*_stat(file), content_digest(file)]
        return stamps

    def damage(self, record: Record) -> str | None:
        """What is wrong with a finished stage's files. Only files that were touched are read.

        The stamp of a file that was merely copied is brought up to date in `record`.
        """
        for name, (size, modified, content) in record.stamps.items():
            file = self.root / name
            try:
                now = _stat(file)
            except FileNotFoundError:
                return f"{name} is missing"
            if now[0] != size:
                return f"{name} is truncated or changed: {now[0]} bytes instead of {size}"
            if now[1] != modified:
                if content_digest(file) != content:
                    return f"{name} is corrupt or changed: its checksum differs"
                record.stamps = {**record.stamps, name: [*now, content]}
        return None


def read_record(path: Path) -> Record | None:
    try:
        return Record(**read_json(path))
    except FileNotFoundError:
        return None
    except (QuenchedError, TypeError):
        raise QuenchedError(f"{path} is damaged: delete it and run the campaign again") from None


def _stat(file: Path) -> tuple[int, int]:
    found = file.stat()
    return found.st_size, found.st_mtime_ns
