"""A campaign under random kills, compared with an undisturbed run of it.

    python -m benchmarks.faults [--kills 100] [--seed 0] [--site slurm-loopback|local]

Each kill hits a rank, a worker (one of Parsl's processes, an srun or an mpiexec), the SLURM job or
the driver. The seed fixes the order, the signals and the pauses. A killed driver is started again
at once or after a pause, and a campaign that finishes is checked and begun anew until all kills
are spent. The exit code is 1 if anything was found. The cluster needs root, slurm-wlm and munge.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

from benchmarks.timing import BIN, print_table
from tests.support import cluster
from tests.support.commands import SHARED_MACHINE
from tests.support.launching import loopback_site, processes_of, write_site

CAMPAIGN = """
from campaign import Campaign
from solvers import Fermions, Ising

study = Campaign("faults", seed=1)
study.dataset("dealt", Ising.setup(1, 100), 50_000, method="free-fermion", ranks=2)
study.dataset("shared", Ising.setup(3, 16), 20, method="ed", ranks_per_instance=2)
study.dataset("walkers", Ising.setup(3, 12), 2, method="qmc", tolerance=1e-4, ranks_per_instance=2)
study.dataset("fermions", Fermions(sites=14, interaction=1.0), 600, method="ed")
study.dataset("sharded", Ising.setup(3, 14), 33_000, method="ed")
"""
FINDINGS = ("unreadable files", "wrong rows", "lost rows", "orphans", "failed runs")


def read(path):
    """With plain h5py, so that quenched's own reader cannot hide anything."""
    with h5py.File(path, "r", locking=False) as file:
        arrays = {
            f"{group}/{name}": data[:]
            for group in ("inputs", "labels")
            for name, data in file[group].items()
        }
        return arrays | {"status": file["status"][:].view(np.uint8)}, dict(file.attrs)


def wrong_rows(found, expected, attributes):
    """How many of the rows that claim to be done differ from the undisturbed run's."""
    done = np.flatnonzero(found["status"])
    theirs = {name: values[attributes["first_row"] + done] for name, values in expected.items()}
    ours = {name: values[done] for name, values in found.items()}
    errors = np.hypot(ours["labels/energy_error"], theirs["labels/energy_error"])
    allowed = {"labels/energy": 5 * errors + 1e-12 * abs(theirs["labels/energy"])}
    allowed |= dict.fromkeys(
        ("labels/density", "labels/density_correlations"), 2 * attributes["tolerance"]
    )
    allowed |= {name: 0 for name in ours if name.startswith("inputs/") or name == "status"}
    right = np.ones(len(done), bool)
    for name in allowed.keys() & ours.keys():
        close = abs(ours[name] - theirs[name].astype(float)) <= allowed[name]
        right &= close.all(axis=tuple(range(1, close.ndim)))
    return int((~right).sum())


class Round:
    """One run directory, with the driver that works in it."""

    def __init__(self, folder, script, site, reference, findings):
        self.folder, self.reference, self.findings = folder, reference, findings
        self.argv = [BIN / "quenched", "run", script, "--site", site, "--out", folder / "run"]
        self.done = {}
        folder.mkdir()
        self.start()

    def start(self):
        with open(self.folder / "driver.log", "ab") as log:
            self.driver = subprocess.Popen(
                self.argv, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )

    def processes(self, kind):
        found = []
        for process in processes_of(self.folder):
            with suppress(psutil.Error):
                words, name = process.cmdline(), process.name()
                if name.startswith("python") and {"solve", "merge"} & set(words):
                    found += [process] * (kind == "rank")
                elif name in ("srun", "mpiexec", "prterun") or any(
                    mark in " ".join(words) for mark in ("parsl", "multiprocessing", "hydra")
                ):
                    found += [process] * (kind == "worker")
        return found

    def writing(self):
        with suppress(psutil.Error):
            files = (file for rank in self.processes("rank") for file in rank.open_files())
            return any(file.path.endswith(".h5") for file in files)

    def await_(self, condition):
        """The condition's value, or None if the campaign has ended first."""
        while self.driver.poll() is None:
            if value := condition():
                return value
            time.sleep(0.2)
        return None

    def strike(self, kind, rng):
        """Deliver one kill, and say whether the campaign was still there to take it."""
        mid_write, pause, pick, manner = (rng.random() for _ in range(4))
        if mid_write < 0.8:  # the others fall wherever they do, often in a start-up
            self.await_(self.writing)
        time.sleep(3 * pause)
        find = {"job": cluster.queued, "driver": lambda: [self.driver]}.get(kind)
        while victims := self.await_(find or (lambda: self.processes(kind))):
            victim = victims[int(pick * len(victims))]
            if kind == "driver":
                self.kill_driver(
                    [signal.SIGKILL, signal.SIGTERM, signal.SIGINT][int(3 * manner**2)], pick
                )
            elif kind == "job":
                hard = ["--full", "--signal=KILL"] if manner < 0.5 else []
                if subprocess.run(["scancel", *hard, victim], capture_output=True).returncode:
                    continue
            else:
                try:
                    victim.kill()
                except psutil.NoSuchProcess:
                    continue
            return True
        return False

    def kill_driver(self, signum, hurry):
        os.killpg(self.driver.pid, signum)
        self.driver.wait()
        if hurry < 0.7:
            self.inspect()
        self.start()

    def inspect(self):
        """Look for orphans, and then read every dataset and shard."""
        deadline = time.monotonic() + 30
        while left := processes_of(self.folder) or (
            "SLURM_CONF" in os.environ and cluster.queued()
        ):
            if time.monotonic() > deadline:
                self.note("orphans", len(left), left)
                break
            time.sleep(0.2)
        for name, expected in self.reference.items():
            done = set()
            for path in (self.folder / "run").rglob("[!.]*.h5"):
                if name not in (path.stem, path.parent.name):
                    continue
                try:
                    found, attributes = read(path)
                except (OSError, KeyError) as error:
                    self.note("unreadable files", 1, f"{path}: {error}")
                    continue
                self.note("wrong rows", wrong_rows(found, expected, attributes), path)
                done.update((attributes["first_row"] + np.flatnonzero(found["status"])).tolist())
            self.note("lost rows", len(self.done.get(name, set()) - done), name)
            self.done[name] = done

    def finish(self):
        if self.driver.wait():
            self.note("failed runs", 1, (self.folder / "driver.log").read_text()[-2000:])
        self.inspect()
        for name, expected in self.reference.items():
            self.note("lost rows", len(expected["status"]) - len(self.done[name]), name)

    def note(self, finding, count, where):
        if count:
            self.findings[finding] += count
            print(f"{count} {finding}: {where}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--site", choices=["slurm-loopback", "local"], default="slurm-loopback")
    options = parser.parse_args()
    # Started in the background, we would pass an ignored Ctrl-C on to the driver.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update(SHARED_MACHINE)
    home = Path(tempfile.mkdtemp(prefix="quenched-faults-"))
    script = home / "faults.py"
    script.write_text(CAMPAIGN)
    kinds = ["rank", "worker", "driver"]
    rng, kills, findings, rounds = random.Random(options.seed), Counter(), Counter(), 0
    with ExitStack() as stack:
        # Enough retries that the kills alone never end a run: any failed run is a finding.
        patience = {"retries": options.kills, "restarts": options.kills + 1}
        os.environ.pop("SLURM_CONF", None)
        if options.site == "local":
            lines = [f"{key} = {value}" for key, value in patience.items()]
            site = write_site(home, "\n".join(['scheduler = "local"', *lines]))
        elif reason := cluster.why_not():
            raise SystemExit(reason)
        else:
            os.environ["SLURM_CONF"] = stack.enter_context(cluster.cluster())
            site = loopback_site(home, **patience)
            kinds.append("job")
        current = Round(home / "undisturbed", script, site, {}, findings)
        stack.callback(lambda: current.driver.terminate())
        current.finish()
        datasets = (home / "undisturbed" / "run" / "datasets").glob("*.h5")
        reference = {path.stem: read(path)[0] for path in datasets}
        plan = [kinds[index % len(kinds)] for index in range(options.kills)]
        rng.shuffle(plan)
        while plan and not findings["failed runs"]:
            rounds += 1
            current = Round(home / f"round-{rounds:03}", script, site, reference, findings)
            while plan and current.strike(plan[-1], rng):
                kills[plan.pop()] += 1
                print(f"round {rounds}: {dict(kills)}", flush=True)
            current.finish()
    print_table(
        [*(f"{kind} kills" for kind in kinds), "campaigns", *FINDINGS],
        [[*(kills[kind] for kind in kinds), rounds, *(findings[name] for name in FINDINGS)]],
    )
    if findings.total():
        raise SystemExit(f"the runs are kept in {home}")
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
