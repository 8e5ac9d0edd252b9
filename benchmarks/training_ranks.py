"""Horovod on two ranks against one process: global-max on speckle, at the same global batch.

python -m benchmarks.training_ranks
"""

import sys
import tempfile
import time
from pathlib import Path

import solvers
from benchmarks.timing import print_table, run_command
from solvers.runtime import mpi

CASES = [(20, 3000, 32), (20, 3000, 128), (80, 750, 32)]
"""Length, rows and batch size."""
EPOCHS = 10


def job(folder, batch_size):
    """Time one call of `train`, from rank 0, once torch is imported."""
    from training import train

    ranks, rank = mpi.launched()
    settings = {"network": "global-max", "epochs": EPOCHS, "batch_size": batch_size}
    start = time.perf_counter()
    train(folder / "data.h5", folder / f"model-{ranks}", **settings)
    if rank == 0:
        (folder / "seconds").write_text(str(time.perf_counter() - start))


def measure(length, rows, batch_size):
    with tempfile.TemporaryDirectory() as name:
        folder, times = Path(name), []
        solvers.solve(solvers.Speckle(length=length), samples=rows, out=folder / "data.h5").close()
        for ranks in (0, 2):
            run_command(sys.executable, "-m", __spec__.name, folder, batch_size, ranks=ranks)
            times.append(float((folder / "seconds").read_text()))
    return length, rows, batch_size, *times, times[0] / times[1]


if __name__ == "__main__":
    mpi.one_thread_per_rank()
    if sys.argv[1:]:
        job(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        heading = ["L", "Rows", "Batch", "1 rank, s", "2 ranks, s", "Gain"]
        print_table(heading, (measure(*case) for case in CASES))
