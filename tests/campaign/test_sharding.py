"""Cutting datasets to fit a site."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from campaign import Campaign
from campaign.engine import plan
from campaign.stages import sharding
from solvers import Ising, QuenchedError
from solvers.methods import choose
from tests.support.campaigns import site

CLUSTER = {
    "scheduler": "slurm",
    "cores_per_node": 32,
    "memory_per_node": "64G",
    "nodes_per_block": 4,
    "max_blocks": 2,
    "walltime": "00:20:00",
    "account": "spins",
}


@pytest.fixture
def cluster(tmp_path):
    return site(tmp_path, **CLUSTER)


def jobs_of(cluster, system, **settings):
    study = Campaign("plan")
    study.dataset("rows", system, **settings)
    setting = plan.setting_for(study, cluster, cluster.parent / "run")
    return plan.fit(study.stages, setting)["rows"], setting.capacity


def flag(job, name):
    return job.argv[job.argv.index(name) + 1]


@given(
    st.integers(1, 60),
    st.lists(st.builds(lambda a, n: range(a, a + n), st.integers(0, 70), st.integers(0, 20))),
    st.integers(1, 25),
)
def test_new_shards_cover_exactly_the_rows_that_old_ones_lack(samples, taken, most):
    pieces = [rows for gap in sharding.gaps(samples, taken) for rows in sharding.cut(gap, most)]
    lacking = sorted(set(range(samples)).difference(*taken))
    assert [row for rows in pieces for row in rows] == lacking
    assert all(0 < len(rows) <= most for rows in pieces)


@given(sites=st.integers(10, 27), samples=st.integers(1, 200_000))
def test_shards_tile_the_dataset_and_fit_the_walltime(cluster, sites, samples):
    system = Ising.setup(3, sites)
    phases, capacity = jobs_of(cluster, system, samples=samples, method="ed")
    if len(phases) == 1:
        spans = [(0, samples)]
    else:
        spans = [tuple(map(int, flag(job, "--rows").split(":"))) for job in phases[0]]
        assert sum(word.endswith(".h5") for word in phases[1][0].argv) == len(spans) + 1
    assert [start for start, _ in spans] + [samples] == [0] + [stop for _, stop in spans]
    for job, (start, stop) in zip(phases[0], spans, strict=True):
        sharing = int(flag(job, "--ranks-per-instance"))
        assert job.ranks % sharing == 0
        turns = -(-(stop - start) // (job.ranks // sharing))
        assert turns * choose(system, "ed").seconds() / sharing <= capacity.seconds()


def test_an_instance_too_large_for_a_node_spans_several(tmp_path):
    cluster = site(tmp_path, **{**CLUSTER, "walltime": "48:00:00", "cores_per_node": 4})
    system = next(
        ring
        for ring in (Ising.setup(3, sites) for sites in range(25, 40))
        if choose(ring, "ed").memory() > 64 * 2**30
    )
    phases, capacity = jobs_of(cluster, system, samples=1, method="ed")
    assert len(capacity.claim(phases[0][0]).shares) > 1


def test_what_can_never_fit_is_refused_with_the_cause(tmp_path, cluster):
    with pytest.raises(QuenchedError, match=r"'rows' cannot run .* needs .* GB per rank"):
        jobs_of(cluster, Ising.setup(3, 38), samples=1, method="ed")
    brief = site(
        tmp_path, **{**CLUSTER, "walltime": "1m", "cores_per_node": 1, "nodes_per_block": 1}
    )
    with pytest.raises(QuenchedError, match=r"cannot be resumed, and the walltime"):
        jobs_of(brief, Ising.setup(3, 29), samples=1, method="ed")
    phases, _ = jobs_of(brief, Ising.setup(3, 200), samples=1, method="qmc", tolerance=2e-7)
    assert phases[0][0].seconds > 60  # it checkpoints, so it may take many blocks
