"""What a campaign costs beyond its stages: ``python -m benchmarks.campaigns [PART...]``.

`overhead` runs one campaign on the site local, and then the commands in its logs by hand. Every
stage takes all the cores or needs all the others, so no order by hand could be faster. The
campaign's time includes its report, which the commands by hand do not make.

With `--against CHECKOUT`, the reruns and first runs alternate with those of another version.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import BIN, print_table, run_command

WORK = """
from campaign import Campaign
from solvers import Ising

study = Campaign("overhead", seed={seed})
small = study.dataset("small", Ising.setup(3, 16), samples=36_000, ranks=2)
few = study.dataset("few", Ising.setup(3, 18), samples=2400, ranks=2)
test = study.dataset("test", Ising.setup(3, 20), samples=800, ranks=2)
base = study.train("base", on=small, epochs=8)
study.extrapolate("scores", study.transfer("tuned", base, on=few, epochs=20), on=test)
"""

PAPER_SHAPED = """
from campaign import Campaign
from solvers import Ising

study = Campaign("many")
for n in range({stages} // 4):
    small = study.dataset(f"small-{{n}}", Ising.setup(1, 10), samples=40)
    test = study.dataset(f"test-{{n}}", Ising.setup(1, 20), samples=10)
    study.extrapolate(f"scores-{{n}}", study.train(f"model-{{n}}", on=small, epochs=1), on=test)
"""

CHAINS = """
from campaign import Campaign

study = Campaign("chains")
stages = []
for n in range({stages}):
    stages.append(study.command(f"s{{n}}", ["touch", "x"], inputs=stages[-4:-2], outputs=["x"]))
"""


def timed(*words: object, repeats: int = 1) -> float:
    return min(run_command(BIN / "quenched", *words)[0] for _ in range(repeats))


def script(folder: Path, text: str, **values: int) -> Path:
    path = folder / "study.py"
    path.write_text(text.format(**values))
    return path


def by_hand(run: Path) -> float:
    """Run the logged commands again, from nothing, and return their wall time."""
    commands = []
    for name in ("small", "few", "test", "base", "tuned", "scores"):
        (line,) = re.findall(r"^cd .*", (run / "logs" / f"{name}.log").read_text(), re.MULTILINE)
        commands.append(re.sub(r"work/(\w+)/0-\d+\.h5", r"datasets/\1.h5", line))
    shutil.rmtree(run)
    run.mkdir()
    start = time.perf_counter()
    subprocess.run(["sh", "-ec", "\n".join(commands)], check=True, capture_output=True)
    return time.perf_counter() - start


def overhead(folder: Path) -> Iterator[list[object]]:
    warm_up = ("ising", "--sites", 16, "--field", 1, "--far-range", 2, "--samples", 2)
    timed("solve", *warm_up, "--out", folder / "compiled.h5")
    study = script(folder, WORK, seed=int.from_bytes(os.urandom(2)))
    campaign = timed("run", study, "--out", folder / "run")
    hand = by_hand(folder / "run")
    yield ["campaign against its commands by hand", campaign, hand, f"{campaign / hand - 1:+.1%}"]


def rerun(folder: Path) -> Iterator[list[object]]:
    words = ("run", script(folder, PAPER_SHAPED, stages=200), "--out", folder / "run")
    timed(*words)
    yield ["rerun of 200 finished solves, trainings, evaluations", timed(*words, repeats=3), "", ""]


def size(folder: Path) -> Iterator[list[object]]:
    times: dict[str, list[float]] = {}
    for stages in (2000, 200):
        out = folder / str(stages)
        dry = ("run", script(folder, PAPER_SHAPED, stages=stages), "--out", out, "--dry-run")
        measured = {"--dry-run": timed(*dry, repeats=3)}
        words = ("run", script(folder, CHAINS, stages=stages), "--out", out)
        measured["first run of commands that do nothing"] = timed(*words)
        measured["their rerun"] = timed(*words, repeats=3)
        measured["their status"] = timed("status", out, repeats=3)
        for name, seconds in measured.items():
            times.setdefault(name, []).append(seconds)
    for name, (large, small) in times.items():
        yield [f"{name}: 2,000 stages against 200", large, small, f"{large / small:.1f}x"]


def against(folder: Path, checkout: Path) -> Iterator[list[object]]:
    """The best of three, in wall time and in the CPU time of the driver with its jobs."""

    def run(tree: Path, study: Path, out: str) -> tuple[float, float]:
        module = "quenched" if (tree / "quenched").exists() else "campaign.cli"
        argv = [sys.executable, "-P", "-m", module, "run", str(study), "--out", str(folder / out)]
        before = os.times()
        subprocess.run(
            argv, env=os.environ | {"PYTHONPATH": str(tree)}, check=True, capture_output=True
        )
        after = os.times()
        return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])

    def compare(name: str, study: Path, fresh: bool) -> Iterator[list[object]]:
        trees = Path(__file__).resolve().parents[1], checkout.resolve()
        times = [
            run(tree, study, f"{turn}-{side}" if fresh else "finished")
            for turn in range(3)
            for side, tree in enumerate(trees)
        ]
        for index, kind in enumerate(("wall", "CPU")):
            ours, theirs = (min(pair[index] for pair in times[side::2]) for side in (0, 1))
            yield [f"{name}, {kind} time", ours, theirs, f"{ours / theirs:.2f}x"]

    yield from compare("first run of 2,000 empty stages", script(folder, CHAINS, stages=2000), True)
    run(checkout.resolve(), study := script(folder, PAPER_SHAPED, stages=200), "finished")
    yield from compare("rerun of 200 finished stages", study, False)


def main() -> None:
    parts = {"overhead": overhead, "rerun": rerun, "size": size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    if options.against:
        parts["against"], options.parts = lambda at: against(at, options.against), ["against"]

    def rows(names: list[str]) -> Iterator[list[object]]:
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                yield from parts[name](Path(folder))

    print_table(["", "seconds", "against", "ratio"], rows(options.parts))


if __name__ == "__main__":
    main()
