"""``free-fermion`` beside LAPACK, and the cost of writing a dataset."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import BIN, cpu_seconds, print_table, run_command, run_peer
from solvers import Ising, solve


def beside_peer(sites, peer_count):
    system, count = Ising.setup(1, sites), 2_000_000 // sites
    couplings = system.draw(time.time_ns(), 0, count)["couplings"]
    ours = solve(system, inputs=couplings[:peer_count])["energy"]
    seconds = cpu_seconds(lambda: solve(system, inputs=couplings)) / count
    request = {"couplings": couplings[:peer_count].tolist(), "field": system.field}
    peer, theirs = run_peer("free_fermion", request)
    return sites, 1e6 * seconds, 1e6 * peer, peer / seconds, abs(ours / theirs - 1).max()


_JOBS = {
    "local": (1000, ["gap", "x_magnetisation", "bond_correlations"], 500),
    "pairs": (256, ["zz_correlations"], 20),
}
_CHAINS = {
    "critical": {"field": "uniform:0:1"},
    "ordered": {"field": "uniform:0:0.6"},
    "disordered": {"field": "uniform:0:2"},
    "12 decades": {"field": "log-uniform:1e-12:1", "coupling": "log-uniform:1e-12:1"},
}


def chain_beside_peer(job, kind, peer_count=3):
    sites, observe, count = _JOBS[job]
    system = Ising(lattice=f"chain:{sites}", **_CHAINS[kind])
    inputs = system.draw(time.time_ns(), 0, count)
    few = {name: rows[:peer_count] for name, rows in inputs.items()}
    found = solve(system, inputs=few, observe=observe)
    ours = np.column_stack(
        [found[name.replace("gap", "log_gap")].reshape(peer_count, -1) for name in observe]
    )
    seconds = cpu_seconds(lambda: solve(system, inputs=inputs, observe=observe)) / count
    request = {"job": job} | {name: rows.tolist() for name, rows in few.items()}
    (peer, theirs), (slower, _) = sorted(run_peer("chain", request))
    times = (1e3 * it for it in (seconds, peer, slower))
    return f"{job}, N = {sites}, {kind}", *times, peer / seconds, abs(ours - theirs).max()


def writing(samples):
    system = Ising.setup(1, sites=100)
    start = time.perf_counter()
    solve(system, samples=samples)
    in_memory = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        words = [*system.flags(), "--samples", samples, "--out", Path(folder) / "data.h5"]
        command, peak = run_command(BIN / "quenched", "solve", *words)
    return samples, in_memory, command, peak / 1e6


if __name__ == "__main__":
    print_table(
        ["N", "quenched, µs", "LAPACK, µs", "Ratio", "Largest relative difference"],
        (beside_peer(*case) for case in [(20, 4000), (100, 300), (1000, 2)]),
    )
    print_table(
        ["Chain", "quenched, ms", "Peer, ms", "Its other way", "Ratio", "Largest difference"],
        (chain_beside_peer(job, kind) for job in _JOBS for kind in _CHAINS),
    )
    print_table(
        ["Instances at N = 100", "In memory, s", "`quenched solve`, s", "Peak MB"],
        map(writing, [1, 10**5, 10**6]),
    )
