"""Time every feature through Python, the command line and a campaign, with fresh seeds.

usage: python -m benchmarks [WORD ...] [--peers]

Words select features by name. ``--peers`` goes on to the comparisons with other tools.
"""

from __future__ import annotations

import contextlib
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.features import FEATURES, Feature
from benchmarks.timing import BIN, ROOT, print_table, run_command

_BESIDE_PEERS = (
    "free_fermion",
    "speckle",
    "ising_ed",
    "fermion_ed",
    "lattice_ed",
    "qmc guides",
    "dmrg",
    "dmrg_spins",
    "training_loop",
)
_NAMES = "from solvers import Fermions, Ising, Speckle\n"
# Imports and cached kernels load in a first call on a small input, which is not timed.
_TIMED_CALL = """
import os, time, campaign, campaign.report.document, solvers, training
os.chdir({warm_folder!r}); {warm_call}
os.chdir({folder!r}); start = time.perf_counter(); {call}
open("seconds", "w").write(str(time.perf_counter() - start))
"""


def cell(seconds: float, peak: int) -> str:
    return f"{seconds:.3g} s, {peak / 1e6:.0f} MB"


def measure(feature: Feature, count: int) -> list[object]:
    with tempfile.TemporaryDirectory() as warm, tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stdout(sys.stderr):
            with contextlib.chdir(warm):
                first = feature.forms(feature.small, secrets.randbits(32))
            with contextlib.chdir(folder):
                forms = feature.forms(count, secrets.randbits(32))
        with contextlib.chdir(folder):
            script = _TIMED_CALL.format(
                warm_folder=warm, warm_call=first.python, folder=folder, call=forms.python
            )
            _, peak = run_command(sys.executable, "-c", _NAMES + script)
            cells = [cell(float(Path("seconds").read_text()), peak)]
            cells.append(cell(*run_command(BIN / "quenched", *forms.command)))
            if forms.campaign:
                opening = "from campaign import Campaign\nstudy = Campaign('timed')\n"
                Path("timed.py").write_text(_NAMES + opening + forms.campaign)
                cells.append(
                    cell(*run_command(BIN / "quenched", "run", "timed.py", "--out", "run"))
                )
    return [feature.name, count, *cells, ""][:5]


def main(words: list[str]) -> None:
    wanted = [word for word in words if word != "--peers"] or [""]
    print("quenched --help:", cell(*min(run_command(BIN / "quenched", "--help") for _ in range(3))))
    print_table(
        ["Feature", "Rows", "Python", "Command", "Campaign"],
        (
            measure(feature, count)
            for feature in FEATURES
            if any(word in feature.name for word in wanted)
            for count in sorted({feature.small, feature.usual, 10 * feature.usual})
        ),
    )
    for name in _BESIDE_PEERS if "--peers" in words else ():
        print(f"\n{name}", flush=True)
        subprocess.run([sys.executable, "-m", *f"benchmarks.{name}".split()], cwd=ROOT, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
