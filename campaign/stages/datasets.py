"""Datasets as stages: solved here in shards, or taken as they are."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from campaign.checks import check_count
from campaign.stages import sharding, shards
from campaign.stages.argv import solve_argv, stage_bonds
from campaign.stages.base import Phases, Setting, Stage, Tags
from campaign.stages.instances import Drawn, Given, Origin, Produced
from campaign.store.digests import content_digest, digest
from campaign.store.directory import RunDirectory
from launch import QUENCHED
from solvers.datasets.hashing import fingerprints
from solvers.datasets.header import Header
from solvers.datasets.reader import Dataset
from solvers.datasets.suspects import SUSPECT_METHODS, originals, suspicion
from solvers.method import Method
from solvers.runtime.errors import QuenchedError
from solvers.runtime.files import replacing
from solvers.systems import System
from solvers.systems.observables import OBSERVABLES

_MERGE_SPEED = 1e8  # bytes per second
_BONDS = "bonds.npy"


def _suspicion(file: Path) -> str | None:
    with suppress(QuenchedError), Dataset(file) as dataset:
        return suspicion(dataset)
    return None


class DatasetStage(Stage):
    kind = "dataset"

    def __init__(self, name: str, header: Header, needs: Iterable[Stage], tags: Tags | None):
        super().__init__(name, needs, tags)
        self._header = header
        self.system: System = header.system
        self.samples: int = header.samples

    def first(self, count: int) -> Rows:
        """The first `count` rows, to train on."""
        if check_count("the number of rows", count) > self.samples:
            raise QuenchedError(f"{self.name} has {self.samples} rows, not {count}")
        return Rows(self, int(count), limited=True)

    def require(self, labels: Collection[str]) -> None:
        for label in labels:
            if label not in self._header.columns:
                hint = ": give it wavefunction=True" if label == "wavefunction" else ""
                hint += f": give it observe=[{label!r}]" if label in OBSERVABLES else ""
                raise QuenchedError(f"the dataset {self.name} has no {label} labels{hint}")

    def shares_instances(self, other: DatasetStage) -> bool:
        """Whether the two are known to overlap. An evaluation later compares all of their rows."""
        if (self.system.physics, self.system.width) != (other.system.physics, other.system.width):
            return False
        first = self._first_instance
        return self is other or (first is not None and first == other._first_instance)

    @property
    def _first_instance(self) -> int | None:
        return None

    @property
    def outputs(self) -> list[str]:
        return [f"datasets/{self.name}.h5"]

    def describe(self) -> str:
        observed = "".join(f", {name}" for name in OBSERVABLES if name in self._header.columns)
        return f"{self.samples} × {self._system_text()}, {self._header.method}{observed}"

    def details(self) -> dict[str, Any]:
        fields = {key: getattr(self._header, key) for key in ("samples", "method", "tolerance")}
        return {"system": self._system_text(), **fields, "seed": self._header.seed}

    def doubt(self, directory: RunDirectory) -> str | None:
        suspect = self._header.method in SUSPECT_METHODS  # opening every file would slow a rerun
        return _suspicion(directory.root / self.outputs[0]) if suspect else None

    def was_mended(self, directory: RunDirectory) -> bool:
        out, record = directory.root / self.outputs[0], directory.record(self.name)
        stamp = record.stamps.get(self.outputs[0]) if record else None
        if record is None or stamp is None or not directory.damage(record):
            return False
        return any(content_digest(copy) == stamp[-1] for copy in originals(out))

    def disk(self) -> int:
        return self.samples * self._header.row_bytes

    def _system_text(self) -> str:
        shown = self.system.parameters()
        given = {name: shown[name] for name in self.system.model_dump(exclude_defaults=True)}
        if self.system.distribution:
            given["distribution"] = self.system.physics["distribution"]
        return f"{self.system.kind}({', '.join(f'{k}={v}' for k, v in given.items())})"


@dataclass(frozen=True)
class Rows:
    """The part of a dataset that a training uses."""

    dataset: DatasetStage
    count: int
    limited: bool

    def definition(self) -> Any:
        """Raising a dataset's samples leaves its first rows, and so this, unchanged."""
        return [self.dataset.family or self.dataset.identity, self.count]


class Solved(DatasetStage):
    checks_own_files = True
    batchable = True
    former: Method | None = None
    """What ``auto`` took in an earlier release. A run that began with it keeps it."""

    def __init__(
        self,
        name: str,
        method: Method,
        origin: Origin,
        seed: int,
        ranks: int | None,
        ranks_per_instance: int | None,
        tags: Tags | None,
    ) -> None:
        tolerance, samples = method.tolerance, origin.samples
        header = Header(method.system, method.name, method.columns, samples, 0, tolerance, seed)
        needs = [origin.output.stage] if isinstance(origin, Produced) else []
        super().__init__(name, header, needs, tags)
        self._method, self._origin, self._seed = method, origin, seed
        self._ranks, self._sharing = (
            None if count is None else check_count(what, count)
            for what, count in (("ranks", ranks), ("ranks_per_instance", ranks_per_instance))
        )
        if (self._sharing or 1) > 1 and not method.distributed:
            raise QuenchedError(f"{method.name} cannot share an instance among ranks")

    def adapt(self, directory: RunDirectory) -> None:
        record = directory.record(self.name) if self.former else None
        if self.former is None or record is None or "_rows_identity" in vars(self):
            return
        then = Solved(self.name, self.former, self._origin, self._seed, None, None, None)
        if record.identity == then.identity or (then.family and record.family == then.family):
            self._method, self._header = then._method, then._header

    @cached_property
    def _rows_identity(self) -> str:
        method = self._method
        # Only where there are any, so that the stages of earlier runs keep their identity.
        observed = (
            {"observe": [method.observe, method.observable_tolerance]} if method.observe else {}
        )
        return digest(
            {
                "system": self.system.identity(),
                "method": [method.name, method.tolerance, method.wavefunction],
                "options": {k: v for k, v in method.options.items() if k not in method.limits},
                "instances": [self._origin.definition(), self._seed],
                **observed,
            }
        )

    @property
    def family(self) -> str | None:
        return self._rows_identity if isinstance(self._origin, Drawn) else None

    def definition(self) -> Any:
        return [self._rows_identity, self.samples]

    @cached_property
    def _first_instance(self) -> int | None:
        known = self._origin.instances
        return int(fingerprints(known.inputs(slice(0, 1)))[0]) if known else None

    @property
    def paths(self) -> list[str]:
        return [*super().paths, f"logs/{self.name}.shards"]

    @property
    def sources(self) -> list[os.PathLike[str]]:
        return [self._origin.file] if isinstance(self._origin, Given) and self._origin.file else []

    @property
    def plugin(self) -> str | None:
        return self.system.distribution

    def core_seconds(self) -> float:
        return 1 + self.samples * self._method.seconds()

    def prepare(self, directory: RunDirectory, say: Callable[[str], None]) -> None:
        super().prepare(directory, say)
        root = directory.root
        out, work = root / self.outputs[0], root / self.work
        self._origin.stage(root, work)
        stage_bonds(self.system, work / _BONDS)
        expected = {shards.shard_path(work, rows): rows for rows in shards.shards_in(work)}
        broken = [file for file, rows in expected.items() if shards.rows_of(file) != rows]
        if out.exists() and not self._can_grow(out) and not shards.file_as_shard(out, work):
            broken.append(out)
        for file in broken:
            shelf = directory.free_shelf(self.name, "damaged")
            shelf.mkdir(parents=True)
            file.rename(shelf / file.name)
            say(f"{self.name}: {file} is truncated or corrupt; it is kept in {shelf} and redone")
        spare = directory.shelf(self.name, f"rows-{self._rows_identity}")
        shards.fit_to_samples(work, spare, self.samples)

    def _can_grow(self, out: Path) -> bool:
        """Whether `out` is a smaller version that can stay in place, and in use, for now."""
        rows = shards.rows_of(out)
        if rows is None or self.family is None or rows.stop >= self.samples:
            return False
        with Dataset(out) as dataset:
            return dataset.finished and not len(dataset.damaged())

    def salvage(self, directory: RunDirectory) -> bool:
        return shards.file_as_shard(directory.root / self.outputs[0], directory.root / self.work)

    def phases(self, setting: Setting) -> Phases:
        root = setting.directory.root
        out, work = root / self.outputs[0], root / self.work
        begun = [rows for rows in shards.shards_in(work) if rows.stop <= self.samples]
        kept = shards.rows_of(out) if out.exists() else None
        kept = kept if kept and kept.stop < self.samples else range(0)
        layout = sharding.lay_out(
            self._method, self.samples - len(kept), setting.capacity, self._ranks, self._sharing
        )
        missing = sharding.gaps(self.samples, [kept, *begun])
        parts = begun + [rows for gap in missing for rows in sharding.cut(gap, layout.rows)]
        whole = parts == [range(self.samples)]
        jobs = []
        for rows in parts:
            sharing = layout.ranks_per_instance
            ranks = min(layout.groups, len(rows)) * sharing
            flags = [*self._origin.flags(root, work), "--seed", self._seed]
            flags += [] if whole else ["--rows", f"{rows.start}:{rows.stop}"]
            flags += ["--out", shards.shard_path(work, rows)]
            job = self.job(
                setting,
                solve_argv(self._method, flags, sharing, work / _BONDS),
                part="" if whole else shards.shard_name(rows),
                ranks=ranks,
                seconds=1 + len(rows) * self._method.seconds() / ranks,
                memory=ranks * (self._method.memory(sharing) + sharding.RANK_MEMORY),
            )
            jobs.append(job)
        if whole:
            return [jobs]
        # Relative names, as thousands of whole paths would not fit on a command line.
        argv = [
            *QUENCHED,
            "merge",
            *(shards.shard_path(Path(), rows) for rows in parts),
            "--out",
            out,
        ]
        seconds = 1 + self.disk() / _MERGE_SPEED
        return [jobs, [self.job(setting, argv, cwd=work, seconds=seconds, memory=2**28)]]

    def conclude(self, directory: RunDirectory) -> None:
        out, whole = directory.root / self.outputs[0], range(self.samples)
        if shards.rows_of(out) != whole:
            out.parent.mkdir(exist_ok=True)
            shards.shard_path(directory.root / self.work, whole).replace(out)


class Existing(DatasetStage):
    """A copy goes into the run directory, which so stays complete when it is moved."""

    def __init__(self, name: str, file: Path, tags: Tags | None) -> None:
        with Dataset(file) as dataset:
            if not dataset.finished:
                dataset.require("energy")
            super().__init__(name, dataset.header, [], tags)
            self._first = int(dataset.fingerprints(slice(0, 1))[0])
        self._file = file

    @property
    def _first_instance(self) -> int | None:
        return self._first

    @property
    def sources(self) -> list[os.PathLike[str]]:
        return [self._file]

    def definition(self) -> Any:
        return content_digest(self._file)

    def doubt(self, directory: RunDirectory) -> str | None:
        return _suspicion(self._file)  # a mended copy would only be copied over

    def core_seconds(self) -> float:
        return self.disk() / _MERGE_SPEED

    def phases(self, setting: Setting) -> Phases:
        return []

    def conclude(self, directory: RunDirectory) -> None:
        with Dataset(self._file) as dataset:
            dataset.require("energy")
        with replacing(directory.root / self.outputs[0]) as draft:
            shutil.copyfile(self._file, draft)
