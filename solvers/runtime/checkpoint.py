"""Keeping an unfinished calculation across the end of a job."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solvers.runtime.files import replacing

CHECKPOINT_SECONDS = 60.0
"""How often a solver saves unasked, which is the most work that a kill can cost it."""


@dataclass(frozen=True)
class Checkpoint:
    """Arrays in a file, which only the calculation with the same `identity` gets back.

    Without a path nothing is kept.
    """

    path: Path | None = None
    identity: str = ""

    def save(self, arrays: Mapping[str, Any]) -> None:
        if self.path:
            with replacing(self.path) as temporary:
                np.savez(temporary, identity=self.identity, **arrays)

    def load(self) -> dict[str, np.ndarray] | None:
        """A file that is missing, damaged or of another calculation only costs a fresh start."""
        if self.path is None:
            return None
        try:
            with self.path.open("rb") as file, np.load(file) as archive:
                return dict(archive) if archive["identity"] == self.identity else None
        except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None
