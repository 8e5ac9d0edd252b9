"""The costs that a dry run foretells, against sums done by hand."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaign import Campaign, scripts
from campaign.engine import cost, plan
from campaign.engine.dry_run import describe_run
from solvers import Ising
from tests.support.launching import write_site

HOUR = 3600
SITE = """
scheduler = "slurm"
account = "spins"
walltime = "24h"
idle_time = "30m"
memory_per_node = "64G"
[solver]
partition = "wide"
cores_per_node = 32
nodes_per_block = 2
max_blocks = 2
[training]
partition = "graphics"
cores_per_node = 8
gpus_per_node = 2
"""


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path, SITE)


def played(study, site):
    setting = plan.setting_for(study, site, site.parent / "run")
    return cost.play(study.stages, plan.fit(study.stages, setting), setting.capacity)


def test_idle_cores_and_the_idle_time_of_a_block_are_billed(site, tmp_path):
    study = Campaign("plan")
    wide = [study.command(name, ["true"], ranks=40, seconds=HOUR) for name in "abc"]
    study.command("last", ["true"], inputs=wide, seconds=3 * HOUR, memory=3 * 2**30)
    text = "\n".join(describe_run(study, site, tmp_path / "run"))
    # One block of two nodes runs a, c and last. The other runs b and waits for half an hour.
    assert "123 core-hours, 13 node-hours billed, busy for 5.0 h on wide" in text
    for expected in ("time    5.0 h", "3.0 GiB for the largest job", "#SBATCH --account=spins"):
        assert expected in text
    assert not (tmp_path / "run").exists()


def test_training_has_only_the_gpus_of_its_own_partition(site):
    study = Campaign("plan")
    rows = study.dataset("rows", Ising.setup(1, 100), samples=10**5)
    model = study.train("model", on=rows, repeats=6, ranks=1)
    each = model.stages[0].core_seconds()
    usages, seconds = played(study, site)
    assert usages["training"].gpu_seconds == pytest.approx(6 * each)
    assert usages["training"].node_seconds(seconds) == pytest.approx(3 * each)
    assert seconds == pytest.approx(usages["solver"].busy_seconds + 3 * each)


@given(st.lists(st.tuples(st.integers(1, 64), st.integers(1, 9000), st.booleans()), min_size=1))
def test_the_time_and_the_bill_lie_within_their_bounds(site, jobs):
    study, needs = Campaign("plan"), []
    for index, (ranks, seconds, waits) in enumerate(jobs):
        demand = {"inputs": needs * waits, "ranks": ranks, "seconds": seconds}
        needs = [study.command(f"job-{index}", ["true"], **demand)]
    usages, time = played(study, site)
    work = sum(ranks * seconds for ranks, seconds, _ in jobs)
    assert usages["solver"].core_seconds == work
    assert max(work / 128, *(job[1] for job in jobs)) <= time <= sum(job[1] for job in jobs)
    assert max(work / 32, 2 * time) <= usages["solver"].node_seconds(time) <= 4 * time


def test_a_paper_fits_on_one_screen_and_no_stage_is_left_out(tmp_path):
    study = scripts.load("scalable-networks", "paper")
    lines = describe_run(study, "example-gpu-cluster", tmp_path / "run")
    screen = lines[next(i for i, line in enumerate(lines) if "at scale paper" in line) :]
    assert len(screen) <= 40
    counts = [re.search(r"(\d+) \w+ stages$", line) for line in screen if "  run  " in line]
    assert sum(int(count[1]) if count else 1 for count in counts) == len(study.stages)
    listed = describe_run(study, "example-gpu-cluster", tmp_path / "run", only=["*"])
    assert sum("  run  " in line for line in listed) == len(study.stages)
