"""How much of a two-node allocation a campaign of 100 mixed tasks keeps busy.

    python -m benchmarks.slurm_busy_share [--tasks 100] [--seed 0]

The tasks sleep for 5 to 20 s on 1 to 4 ranks, a third of them wait for an earlier one, and their
declared times are wrong by up to a factor of two. Busy time counts the sleeps alone. Allocated
time is SLURM's, from the start of each job to its end. Needs root, slurm-wlm and munge.
"""

import argparse
import os
import random
import tempfile
from datetime import datetime

from benchmarks.timing import print_table
from campaign import Campaign
from tests.support import cluster


def mixed_tasks(count, seed):
    """The campaign, and the core-seconds that its tasks sleep."""
    rng, study = random.Random(seed), Campaign("busy-share")
    busy, stages = 0.0, []
    for index in range(count):
        seconds = round(rng.uniform(5, 20), 1)
        (ranks,) = rng.choices([1, 2, 3, 4], [65, 20, 5, 10])
        after = [rng.choice(stages)] if stages and rng.random() < 1 / 3 else []
        declared = seconds * 2 ** rng.uniform(-1, 1)
        argv = ["sleep", str(seconds)]
        stages.append(study.command(f"t{index}", argv, inputs=after, ranks=ranks, seconds=declared))
        busy += ranks * seconds
    return study, busy


def allocated_core_seconds():
    jobs = cluster.slurm("squeue", "--noheader", "--states=all", "--format=%C %S %e").splitlines()
    return sum(
        int(cores) * (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
        for cores, start, end in map(str.split, jobs)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if reason := cluster.why_not():
        raise SystemExit(reason)
    study, busy = mixed_tasks(options.tasks, options.seed)
    with cluster.cluster() as conf, tempfile.TemporaryDirectory() as folder:
        os.environ["SLURM_CONF"] = conf
        study.run("slurm-loopback", folder)
        allocated = allocated_core_seconds()
    print_table(
        ["tasks", "busy core-seconds", "allocated core-seconds", "busy share"],
        [[options.tasks, round(busy), round(allocated), f"{busy / allocated:.1%}"]],
    )


if __name__ == "__main__":
    main()
