"""The hashes behind stage identities, seeds and the detection of damaged outputs."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from xxhash import xxh3_128


def digest(value: Any) -> str:
    """A hash of JSON-ready data that does not depend on the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def derived_seed(*parts: Any) -> int:
    """A 63-bit seed, wide enough that two names in one campaign never share it."""
    return int(digest(parts), 16) >> 17


def files_under(path: Path) -> list[Path]:
    """The file itself, or the files in a folder and below it."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if "__pycache__" not in file.parts)
    return sorted(file for file in found if file.is_file())


def content_digest(path: Path) -> str:
    """A hash of a file's bytes, or of a folder's names and files, wherever it lies."""
    if path.is_dir():
        return digest({str(f.relative_to(path)): content_digest(f) for f in files_under(path)})
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()  # type: ignore[arg-type]
