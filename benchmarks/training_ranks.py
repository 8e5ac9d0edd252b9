"""Horovod on two ranks against one process: global-max on speckle, at the same global batch.

python -m benchmarks.training_ranks [ROWS [EPOCHS]]
"""

import sys
import tempfile
import time
from pathlib import Path

import solvers
from benchmarks.timing import print_table, run_command
from solvers.runtime import mpi


def job(folder, epochs):
    """Time one call of `train`, from rank 0, once torch is imported."""
    from training import train

    comm = mpi.world()
    comm.Barrier()
    start = time.perf_counter()
    train(folder / "data.h5", folder / f"model-{comm.size}", network="global-max", epochs=epochs)
    if comm.rank == 0:
        (folder / f"seconds-{comm.size}").write_text(str(time.perf_counter() - start))


def main(rows=3000, epochs=5):
    with tempfile.TemporaryDirectory() as name:
        folder, times = Path(name), []
        solvers.solve(solvers.Speckle(length=20), samples=rows, out=folder / "data.h5").close()
        for ranks in (1, 2):
            command = (sys.executable, "-m", __spec__.name, "--job", folder, epochs)
            whole, _ = run_command(*command, ranks=ranks * (ranks > 1))
            times.append((float((folder / f"seconds-{ranks}").read_text()), whole))
    pairs = zip(("train()", "whole process"), *times, strict=True)
    print_table(
        ["Wall time of", "1 rank, s", "2 ranks, s", "Gain"], ((*p, p[1] / p[2]) for p in pairs)
    )


if __name__ == "__main__":
    mpi.one_thread_per_rank()
    if sys.argv[1:2] == ["--job"]:
        job(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(*map(int, sys.argv[1:]))
