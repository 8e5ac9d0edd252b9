"""``finite-difference`` beside scipy. With ``--stream``, also 10⁵ instances at L = 80 to disk."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import BIN, cpu_seconds, print_table, run_command, run_peer
from solvers import Speckle, solve


def beside_peer(points):
    system, count = Speckle(points=points), 163_840 // points
    potentials = system.draw(time.time_ns(), 0, count)["potential"]
    ours = solve(system, inputs=potentials)["energy"]
    seconds = cpu_seconds(lambda: solve(system, inputs=potentials)) / count
    request = {"potentials": potentials.tolist(), "spacing": system.spacing, "accuracy": 1e-10}
    peer, theirs = run_peer("speckle", request)
    return points, 1e3 * seconds, 1e3 * peer, peer / seconds, abs(ours / theirs - 1).max()


def streaming(samples):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.h5"
        words = ["speckle", "--length", 80, "--samples", samples, "--out", path]
        seconds, peak = run_command(BIN / "quenched", "solve", *words)
        return samples, seconds, path.stat().st_size / 1e9, peak / 1e6


if __name__ == "__main__":
    print_table(
        ["Points", "quenched, ms", "scipy, ms", "Ratio", "Largest relative difference"],
        map(beside_peer, [1024, 4096, 16384]),
    )
    if "--stream" in sys.argv:
        print_table(["Instances at L = 80", "Seconds", "File GB", "Peak MB"], [streaming(10**5)])
