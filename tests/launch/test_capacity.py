"""Planning, which needs neither SLURM nor Parsl."""

import math
import subprocess
import sys

import pytest

from launch import Capacity, Job, LaunchError, machine
from launch.slurm import commands
from launch.slurm.provider import driver_address
from site_configs import SiteError, load
from solvers.runtime import cgroups
from tests.support.launching import ROOT, write_site

GB = 2**30


def job(**fields):
    return Job("big", ["true"], "log", **fields)


@pytest.fixture(scope="module")
def gpu_cluster():
    return Capacity("example-gpu-cluster")


def test_limits_of_a_cluster(gpu_cluster):
    assert (gpu_cluster.widest("solver"), gpu_cluster.cores("solver")) == (224, 8 * 224)
    assert gpu_cluster.widest("training") == 4
    assert gpu_cluster.seconds("training") == 4 * 3600 - 120
    assert gpu_cluster.memory("solver", 1) == 480 * GB
    assert gpu_cluster.memory("solver", 2) == 960 * GB
    for ranks in (1, 3, 224):
        gpu_cluster.claim(job(ranks=ranks, memory=gpu_cluster.memory("solver", ranks)))


def test_a_job_takes_the_fewest_nodes_that_hold_it(gpu_cluster):
    assert gpu_cluster.claim(job(ranks=112)).ranks == (112,)
    assert gpu_cluster.claim(job(ranks=113)).ranks == (57, 56)
    assert gpu_cluster.claim(job(ranks=2, memory=500 * GB)).ranks == (1, 1)
    (share,) = gpu_cluster.claim(job(ranks=3, kind="training")).shares
    assert (share.cores, share.gpus) == (24, 3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ranks": 225}, "needs 225 ranks of 1 core, .* room for 224"),
        ({"ranks": 5, "kind": "training"}, "and one GPU, .* room for 4: raise gpus_per_node"),
        ({"memory": 500 * GB}, r"needs 500\.0 GiB of memory on 1 rank, .* 480\.0 GiB"),
        ({"ranks": 3, "nodes": 3}, "needs 3 nodes, .* has 2: raise nodes_per_block"),
    ],
)
def test_a_job_that_can_never_fit_is_refused_with_the_reason(gpu_cluster, fields, message):
    with pytest.raises(LaunchError, match=f"big .*{message}"):
        gpu_cluster.claim(job(**fields))


def test_each_pool_has_its_batch_script(gpu_cluster):
    scripts = gpu_cluster.batch_scripts()
    assert "#SBATCH --partition=cpu\n#SBATCH --time=1-00:00:00\n" in scripts["solver"]
    assert "--gpus" not in scripts["solver"] and "module load" not in scripts["solver"]
    for line in ("--account=my-project", "--qos=normal", "--gpus-per-node=4", "--mem=491520M"):
        assert f"#SBATCH {line}\n" in scripts["training"]
    assert "\nmodule load cuda\n" in scripts["training"]
    assert Capacity("local").batch_scripts() == {}


def test_the_generic_site_can_be_planned_without_slurm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "assumed" in Capacity("slurm").describe()


def test_without_mpi_a_task_has_one_rank(monkeypatch):
    monkeypatch.setattr(machine, "find_mpiexec", lambda: None)
    capacity = Capacity("local")
    assert (capacity.mpi, capacity.widest("solver"), capacity.widest("training")) == (False, 1, 1)
    with pytest.raises(LaunchError, match=r"no mpiexec: .*make setup"):
        capacity.claim(job(ranks=2))


@pytest.mark.parametrize(
    ("site", "variable"), [("slurm-loopback", "SLURM_CONF"), ("allocation", "SLURM_JOB_NODELIST")]
)
def test_a_site_out_of_its_place_says_what_is_missing(monkeypatch, site, variable):
    monkeypatch.delenv(variable, raising=False)
    with pytest.raises(LaunchError, match=variable):
        Capacity(site)


def test_the_driver_listens_on_the_sites_interface(tmp_path):
    text = 'scheduler = "slurm"\ninterface = "{}"'
    assert driver_address(load(write_site(tmp_path, text.format("lo")))) == "127.0.0.1"
    with pytest.raises(LaunchError, match=r"no network interface 'ib9': .* one of .*lo"):
        driver_address(load(write_site(tmp_path, text.format("ib9"))))


def test_slurms_notations():
    left = map(commands.parse_time, ["0:59", "1:00:01", "2-00:00:00", "UNLIMITED", "INVALID"])
    assert list(left) == [59, 3601, 172800, math.inf, 0]


def test_planning_does_not_import_parsl():
    code = "import sys, launch; launch.Capacity().describe(); sys.exit('parsl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


V1 = {"memory/job/memory.limit_in_bytes": 2**30, "cpu,cpuacct/job/cpu.cfs_quota_us": 50_000}
V1 |= {f"cpu,cpuacct/{group}cpu.cfs_period_us": 100_000 for group in ("", "job/")}
V1 |= {"cpu,cpuacct/cpu.cfs_quota_us": -1}
V2 = {"job/memory.max": 2**30, "job/step/memory.max": "max", "job/cpu.max": "50000 100000"}


@pytest.mark.parametrize(
    ("membership", "files"),
    [("4:memory:/job/step\n3:cpu,cpuacct:/job\n", V1), ("0::/job/step\n", V2)],
)
def test_a_containers_limits_size_the_local_site(tmp_path, monkeypatch, membership, files):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    assert (Capacity("local").cores(), Capacity("local").memory()) == (1, int(0.9 * GB))


def test_a_step_has_equally_many_gpus_on_each_node(tmp_path):
    sizes = 'cores_per_node = 4\nmemory_per_node = "4G"\ngpus_per_node = 2\nnodes_per_block = 2'
    claim = Capacity(write_site(tmp_path, f'scheduler = "slurm"\n{sizes}')).claim(
        job(ranks=3, kind="training")
    )
    assert [(share.cores, share.gpus) for share in claim.shares] == [(2, 2), (1, 2)]


def test_slurms_variables_fill_only_what_the_site_leaves_open(monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "other")
    monkeypatch.setenv("SBATCH_RESERVATION", "school")
    script = Capacity("example-gpu-cluster").batch_scripts()["solver"]
    assert "--account=my-project\n" in script and "--reservation=school\n" in script
    monkeypatch.setenv("SBATCH_RESERVATION", "school\ntouch x")
    with pytest.raises(SiteError, match=r"SBATCH_.*reservation"):
        Capacity("example-gpu-cluster")
