"""Time and peak memory of ``quenched predict`` with `periodic` on one very long ring.

python -m benchmarks.training_predict
"""

import tempfile
from pathlib import Path

import numpy as np

import solvers
from benchmarks.timing import BIN, print_table, run_command
from solvers import Ising


def measure(folder, setup):
    data, model, inputs = (folder / f"{setup}.{kind}" for kind in ("h5", "safetensors", "npz"))
    solvers.solve(Ising.setup(setup, 8), samples=100, out=data).close()
    run_command(BIN / "quenched", "train", "--data", data, "--out", model, "--epochs", 1)
    for sites in (100, 10**6):
        np.savez(inputs, **Ising.setup(setup, sites).draw(0, 0, 1))
        words = ("predict", model, "--input", inputs, "--out", folder / "energy.csv")
        seconds, peak = run_command(BIN / "quenched", *words)
        yield setup, sites, seconds, round(peak / 1e6)


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = (row for setup in (2, 5) for row in measure(Path(folder), setup))
        print_table(["Setup", "N", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
