"""Bringing a run directory in line with the script: what is kept, set aside or brought back.

Nothing is deleted. A version of a stage that the script no longer describes moves, with its
record, to ``earlier/NAME/IDENTITY/``, and returns when the edit is undone. Each move is a rename,
ordered so that a crash at any point is repaired by the next run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from campaign.store.directory import Record, RunDirectory, read_record, write_json

if TYPE_CHECKING:
    from campaign.stages.base import Stage

Say = Callable[[str], None]


def is_finished(stage: Stage, directory: RunDirectory, refresh: bool = False) -> bool:
    """Whether the stage's result is in place and intact."""
    record = directory.record(stage.name)
    if record is None or record.identity != stage.identity or record.state != "finished":
        return False
    stamps = record.stamps
    if directory.damage(record):
        return False
    if refresh and record.stamps != stamps:
        directory.save(stage.name, record)
    return True


def is_shelved(stage: Stage, directory: RunDirectory) -> bool:
    """Whether a finished result of exactly this stage waits among the earlier ones."""
    record = read_record(directory.shelf(stage.name, stage.identity) / "record.json")
    return record is not None and record.state == "finished"


def reconcile(
    stages: Iterable[Stage], chosen: set[str], directory: RunDirectory, say: Say
) -> list[Stage]:
    """Make room for the `chosen` stages, and return those that still have to run.

    `stages` is the whole campaign, with every stage after those that it needs.
    """
    remaining, unsettled = [], set()
    for stage in stages:
        # A user's command may give another output when it runs again, and a dataset be mended.
        if any(need.name in unsettled for need in stage.needs):
            unsettled.add(stage.name)
            if (shelf := directory.shelf(stage.name, stage.identity)).exists():
                shelf.rename(directory.free_shelf(stage.name, "stale"))
            record = directory.record(stage.name)
            if record and record.identity == stage.identity:
                place = set_aside(directory, stage.name, record.paths, "stale")
                say(f"{stage.name}: a stage before it has a new result; kept in {place}")
        if stage.was_mended(directory):
            unsettled.add(stage.name)
        if stage.name not in chosen:
            continue
        _make_room(stage, directory, say)
        if not is_finished(stage, directory):
            remaining.append(stage)
            if not stage.reproducible:
                unsettled.add(stage.name)
    return remaining


def set_aside(directory: RunDirectory, name: str, paths: Iterable[str], reason: str) -> str:
    """Move files that can never be reused out of the way, and return where they went."""
    shelf = directory.free_shelf(name, reason)
    _move(paths, directory.root, shelf)
    directory.record_path(name).unlink(missing_ok=True)
    return str(shelf.relative_to(directory.root))


def _make_room(stage: Stage, directory: RunDirectory, say: Say) -> None:
    record = directory.record(stage.name)
    shelf = directory.shelf(stage.name, stage.identity)
    shelved = read_record(shelf / "record.json")
    if record and record.identity != stage.identity:
        if shelved or stage.family is None or record.family != stage.family:
            say(f"{stage.name}: changed; the earlier one is kept in {_shelve(directory, stage)}")
            record = None
        else:
            _report_damage(stage, record, directory, say)
            record = Record(stage.identity, stage.paths, stage.family)
            directory.save(stage.name, record)
    unexplained = record is None and any((directory.root / p).exists() for p in stage.outputs)
    if unexplained and (shelved or not stage.checks_own_files):
        place = set_aside(directory, stage.name, stage.paths, "unrecorded")
        say(f"{stage.name}: found files of unknown origin; kept in {place}")
    if shelved:
        if record is None:
            record = shelved
            directory.save(stage.name, record)
            say(f"{stage.name}: brought back from {shelf.relative_to(directory.root)}")
        _move(shelved.paths, shelf, directory.root)
        (shelf / "record.json").unlink()
        _prune(shelf)
    if record:
        _report_damage(stage, record, directory, say)


def _report_damage(stage: Stage, record: Record, directory: RunDirectory, say: Say) -> None:
    damage = directory.damage(record) if record.state == "finished" else None
    if damage is None:
        return
    if stage.salvage(directory):
        say(f"{stage.name}: {damage}; its intact rows are kept and the others redone")
    elif any((directory.root / path).exists() for path in stage.outputs):
        place = set_aside(directory, stage.name, stage.paths, "damaged")
        say(f"{stage.name}: {damage}; it is kept in {place} and redone")
    else:
        say(f"{stage.name}: {damage}; it is redone")
    directory.save(stage.name, Record(stage.identity, stage.paths, stage.family))


def _shelve(directory: RunDirectory, stage: Stage) -> str:
    record = directory.record(stage.name)
    assert record is not None
    shelf = directory.shelf(stage.name, record.identity)
    if any((shelf / p).exists() and (directory.root / p).exists() for p in record.paths):
        shelf.rename(directory.free_shelf(stage.name, record.identity))
    write_json(shelf / "record.json", vars(record))
    _move(record.paths, directory.root, shelf)
    directory.record_path(stage.name).unlink()
    return str(shelf.relative_to(directory.root))


def _move(paths: Iterable[str], source: Path, target: Path) -> None:
    for path in paths:
        if (source / path).exists() and not (target / path).exists():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).rename(target / path)


def _prune(shelf: Path) -> None:
    """Remove the folders that a returned version left empty."""
    for folder in (*shelf.iterdir(), shelf, shelf.parent):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
