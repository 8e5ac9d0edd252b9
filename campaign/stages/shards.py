"""The shards of an unfinished dataset: files named by their rows, START-STOP.h5.

The files are the only record of how a dataset was cut, so a run can move to another site, or
change its number of samples, and go on from whatever is there.
"""

from __future__ import annotations

import re
from pathlib import Path

from solvers.datasets.merging import rebuild
from solvers.datasets.reader import Dataset
from solvers.runtime.errors import QuenchedError


def shard_name(rows: range) -> str:
    return f"{rows.start}-{rows.stop}"


def shard_path(folder: Path, rows: range) -> Path:
    return folder / f"{shard_name(rows)}.h5"


def shards_in(folder: Path) -> list[range]:
    matches = (re.fullmatch(r"(\d+)-(\d+)", file.stem) for file in folder.glob("*.h5"))
    found = (range(int(match[1]), int(match[2])) for match in matches if match)
    return sorted(found, key=lambda rows: (rows.start, rows.stop))


def rows_of(file: Path) -> range | None:
    """The rows that a file has room for, or None if it is missing or cannot be read."""
    try:
        with Dataset(file) as dataset:
            return dataset.header.rows
    except QuenchedError:
        return None


def file_as_shard(file: Path, folder: Path) -> bool:
    """Move a readable dataset among the shards, where a job checks and completes it."""
    rows = rows_of(file)
    if rows is not None:
        folder.mkdir(parents=True, exist_ok=True)
        file.replace(shard_path(folder, rows))
    return rows is not None


def fit_to_samples(work: Path, spare: Path, samples: int) -> None:
    """Keep in `work` the rows below `samples`. Shards that reach further wait whole in `spare`."""
    for rows in shards_in(work):
        if rows.stop > samples:
            spare.mkdir(parents=True, exist_ok=True)
            shard_path(work, rows).replace(shard_path(spare, rows))
    for rows in shards_in(spare):
        wanted = range(rows.start, min(rows.stop, samples))
        source, target = shard_path(spare, rows), shard_path(work, wanted)
        if not wanted or target.exists() or rows_of(source) != rows:
            continue
        if wanted == rows:
            source.replace(target)
        else:
            with Dataset(source) as dataset:
                header = dataset.header.covering(wanted)
            rebuild(target, header, [source])
