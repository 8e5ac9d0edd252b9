"""What all benchmarks share: clocks, the peers' interpreter and the printed table."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent

# A child inherits its parent's peak memory, so commands are started from a small process.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


def cpu_seconds(action: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time that `action` takes in `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        action()
        times.append(time.process_time() - start)
    return min(times)


def run_command(*argv: object, ranks: int = 0) -> tuple[float, int]:
    """Wall seconds of a command, and the peak resident bytes of its largest process."""
    launcher = [str(BIN / "mpiexec"), "-n", str(ranks)] if ranks else []
    command = [sys.executable, "-Sc", _MEASURE, *launcher, *map(str, argv)]
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        raise SystemExit(f"{argv} failed:\n{result.stdout}{result.stderr}")
    seconds, kilobytes = result.stdout.split()[-2:]
    return float(seconds), int(kilobytes) * 1024


def run_peer(name: str, request: dict[str, Any]) -> Any:
    """Run ``benchmarks/peers/NAME.py`` in the peers' interpreter, with JSON in and out.

    The script reads `request` from standard input and prints its answer as its last line.
    """
    result = subprocess.run(
        [os.environ.get("QUENCHED_PEER_PYTHON", sys.executable), "-m", f"benchmarks.peers.{name}"],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    if result.returncode:
        raise SystemExit(f"peer {name} failed (see docs/benchmarks.md):\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
