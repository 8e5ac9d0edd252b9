import os

import pytest

from tests.support import cluster
from tests.support.launching import Idlers, eventually


@pytest.fixture(scope="session")
def slurm_conf():
    """Each pytest-xdist worker gets a cluster of its own."""
    if reason := cluster.why_not():
        pytest.skip(reason)
    with cluster.cluster() as conf:
        yield conf


@pytest.fixture(autouse=True)
def on_the_test_cluster(slurm_conf, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "SBATCH_", "SRUN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", slurm_conf)
    yield
    if left := cluster.queued():
        cluster.slurm("scancel", *left)
        eventually(lambda: not cluster.queued())
    assert not left, "the test left SLURM jobs behind"


@pytest.fixture
def idlers(tmp_path):
    return Idlers(tmp_path)
