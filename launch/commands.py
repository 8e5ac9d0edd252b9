"""The command line and environment that put a job's ranks on given nodes."""

import os
from collections.abc import Sequence
from pathlib import Path

from launch.batch import setup_script
from launch.capacity import Capacity
from launch.job import Job
from launch.packing import Claim
from site_configs import Site

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

# Two kinds of CPU that compile at once can swap their machine code in one numba cache, so each
# kind gets its own. Only the node knows its CPU. The first argument is the root of the caches.
_PER_CPU_CACHE = (
    'cpu=$(grep -E "^(model name|flags|Features|CPU part)" /proc/cpuinfo | sort -u | cksum); '
    'export NUMBA_CACHE_DIR="$1/${cpu%% *}"; shift; exec "$@"'
)

# Inherited from the job around us, these would shape a step, or make a lone process look for peers.
_STEP_DEFAULTS = (
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_CPUS_PER_",
    "SLURM_TRES_",
    "SLURM_MEM_",
    "SLURM_GPUS",
    "SLURM_CPU_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_HINT",
    "SLURM_PROCID",
    "SLURM_STEP",
    "PMI_",
    "PMIX_",
)


def unwanted_variables(site: Site) -> tuple[str, ...]:
    """Prefixes of the variables that a step must not inherit."""
    if site.scheduler == "local" and site.launcher == "mpiexec":
        # Seeing a SLURM job, mpiexec would leave this machine for the job's other nodes.
        return (*_STEP_DEFAULTS, "SLURM_JOB", "SLURM_NODELIST", "SLURM_NNODES", "SLURM_TASKS_")
    return _STEP_DEFAULTS


def _layout(claim: Claim, hosts: Sequence[str]) -> list[str]:
    even = len(set(claim.ranks)) == 1
    if all(hosts) and not even:
        # Left to choose, SLURM could put the extra ranks on cores that are booked for another job.
        per_rank = (
            host for host, ranks in zip(hosts, claim.ranks, strict=True) for _ in range(ranks)
        )
        return ["--distribution=arbitrary", f"--nodelist={','.join(per_rank)}"]
    return [
        f"--nodes={len(hosts)}",
        *([f"--nodelist={','.join(hosts)}"] if all(hosts) else []),
        f"--ntasks-per-node={claim.ranks[0]}" if even else "--distribution=cyclic",
    ]


def _srun(site: Site, job: Job, claim: Claim, hosts: Sequence[str]) -> list[str]:
    return [
        "srun",
        f"--mpi={site.mpi}",
        f"--job-name={job.name}",
        f"--ntasks={job.ranks}",
        *_layout(claim, hosts),
        f"--cpus-per-task={claim.threads}",
        "--gpus-per-task=1" if claim.rooms[0].gpus else "--gres=none",
        "--exact",
        # Steps share the block's memory: a hard limit each would kill one that was underestimated.
        "--mem=0",
        "--kill-on-bad-exit=1",
        "--export=ALL",
        *site.launcher_options,
    ]


def _mpiexec(capacity: Capacity, job: Job, claim: Claim, hosts: Sequence[str]) -> list[str]:
    if job.ranks == 1 and not all(hosts):
        return []
    slots = ",".join(f"{host}:{count}" for host, count in zip(hosts, claim.ranks, strict=True))
    return [
        capacity.mpiexec or "mpiexec",
        "-n",
        str(job.ranks),
        *(["--host", slots] if all(hosts) else []),
        *capacity.site.launcher_options,
    ]


def _cache_root(site: Site) -> Path | None:
    if site.numba_cache or (site.scheduler == "local" and not site.parsl_config):
        return site.numba_cache
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "quenched" / "numba"


def command_line(
    capacity: Capacity, job: Job, claim: Claim, hosts: Sequence[str], set_up: bool
) -> list[str]:
    """`set_up` says that the site's set-up lines have run already, as they have in a block."""
    site = capacity.site
    argv = [str(word) for word in job.argv]
    if cache := _cache_root(site):
        argv = ["/bin/sh", "-c", _PER_CPU_CACHE, "sh", str(cache), *argv]
    if site.launcher == "srun":
        argv = [*_srun(site, job, claim, hosts), *argv]
    else:
        argv = [*_mpiexec(capacity, job, claim, hosts), *argv]
    if not set_up and (lines := setup_script(site.resources(job.kind))):
        script = "\n".join(['step=("$@"); set --', *lines, 'exec "${step[@]}"'])
        argv = ["bash", "-c", script, "setup", *argv]
    return argv


def environment(site: Site, job: Job, claim: Claim, gpus: Sequence[int]) -> dict[str, str]:
    """What a step adds to the environment. `gpus` count among those that this process sees."""
    variables = dict.fromkeys(_THREADS, str(claim.threads))
    variables["PYTHONUNBUFFERED"] = "1"
    if site.launcher == "mpiexec":
        # Open MPI would pin every job to the first cores, and MPICH's own srun would wait its turn.
        variables["OMPI_MCA_hwloc_base_binding_policy"] = "none"
        variables["SLURM_OVERLAP"] = "1"
        if gpus:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
            listed = site.scheduler == "local" and all(visible) and max(gpus) < len(visible)
            names = [visible[gpu] if listed else str(gpu) for gpu in gpus]
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(names)
    if job.progress:
        variables["QUENCHED_PROGRESS"] = str(Path(job.progress).absolute())
    return variables | site.resources(job.kind).environment | dict(job.env)
