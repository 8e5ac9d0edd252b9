"""The command line and environment that put a job's ranks on given nodes."""

import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from launch import machine
from launch.job import QUENCHED, Job
from launch.process.step import Step
from launch.sizes import Claim
from site_configs import Resources, Site

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

# Inherited from the job around us, these would shape a step, or make a lone process look for peers.
# Other PMI_ and PMIX_ variables are a site's settings.
_STEP_DEFAULTS = (
    *("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_CPUS_PER_", "SLURM_TRES_", "SLURM_MEM_", "SLURM_GPUS"),
    *("SLURM_CPU_BIND", "SLURM_DISTRIBUTION", "SLURM_HINT", "SLURM_PROCID", "SLURM_STEP"),
    *("PMI_RANK", "PMI_SIZE", "PMI_FD", "PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_HOSTNAME"),
    *("PMIX_RANK", "PMIX_NAMESPACE", "PMIX_ID", "PMIX_SERVER_URI", "PMIX_DSTORE", "PMIX_HOSTNAME"),
    "QUENCHED_FAILURE",
)
# We book the cores. Open MPI (5, then 4) would pin every job to the first ones and refuse ranks
# beyond those that it counts, and MPICH's own srun would wait its turn.
_MPIEXEC = {
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    # Without "slot", all ranks would then go to the first node.
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "SLURM_OVERLAP": "1",
}
# Narrows the GPUs that a rank's node shows it to the fields $0, or else takes the numbers $1.
_PICK_GPUS = (
    'gpus=${CUDA_VISIBLE_DEVICES:+$(echo "$CUDA_VISIBLE_DEVICES" | cut -d, -f"$0")}; '
    'export CUDA_VISIBLE_DEVICES="${gpus:-$1}"; shift; exec "$@"'
)
_FIRST_SPECIAL_STEP = 0xFFFFFFF0  # from here on: the batch script, salloc's shell and their like


def unwanted_variables(site: Site) -> tuple[str, ...]:
    """Prefixes of the variables that a step must not inherit."""
    if site.scheduler == "local" and site.launcher == "mpiexec":
        # Seeing a SLURM job, mpiexec would leave this machine for the job's other nodes.
        return (*_STEP_DEFAULTS, "SLURM_JOB", "SLURM_NODELIST", "SLURM_NNODES", "SLURM_TASKS_")
    return _STEP_DEFAULTS


def inside_step(site: Site) -> bool:
    """Whether the driver runs under srun, whose step holds the cores that ours would wait for."""
    step = os.environ.get("SLURM_STEP_ID", "")
    return site.scheduler == "allocation" and step.isdigit() and int(step) < _FIRST_SPECIAL_STEP


def assigns_gpus(site: Site) -> bool:
    """Whether we, and not SLURM, choose a job's GPUs: with one list for all of its nodes."""
    return site.launcher == "mpiexec" or inside_step(site)


def setup_script(resources: Resources) -> list[str]:
    """Shell lines that run the site's set-up and stop at the first entry that fails.

    `set -e` would also trip over the harmless failures inside `module` and `conda activate`.
    """
    lines = []
    for entry in resources.setup:
        message = shlex.quote(f"error: set-up line failed: {' '.join(entry.split())}")
        lines += [entry.strip(), f"[ $? -eq 0 ] || {{ printf '%s\\n' {message} >&2; exit 2; }}"]
    return lines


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
    # Per node, as NCCL needs each rank to see the GPUs of its neighbours.
    gpus = f"gpu:{claim.shares[0].gpus}" if claim.shares[0].gpus else "none"
    own = ["--exact", f"--cpus-per-task={claim.threads}", "--threads-per-core=1", f"--gres={gpus}"]
    return [
        "srun",
        f"--mpi={site.mpi}",
        f"--job-name={job.name}",
        f"--ntasks={job.ranks}",
        *_layout(claim, hosts),
        *(["--overlap", "--cpu-bind=none"] if inside_step(site) else own),
        # Steps share the block's memory: a hard limit each would kill one that was underestimated.
        "--mem=0",
        "--kill-on-bad-exit=1",
        "--export=ALL",
        *site.launcher_options,
    ]


def _mpiexec(site: Site, job: Job, claim: Claim, hosts: Sequence[str]) -> list[str]:
    if job.ranks == 1 and not all(hosts):
        return []
    slots = ",".join(f"{host}:{count}" for host, count in zip(hosts, claim.ranks, strict=True))
    where = ["--host", slots] if all(hosts) else []
    program = machine.find_mpiexec() or "mpiexec"
    return [program, "-n", str(job.ranks), *where, *site.launcher_options]


def step_for(
    site: Site, job: Job, claim: Claim, hosts: Sequence[str], gpus: Sequence[int], set_up: bool
) -> Step:
    """`gpus` count among those that the site sees. With `set_up`, its set-up lines have run."""
    argv = [str(word) for word in job.argv]
    if gpus and assigns_gpus(site):
        fields, numbers = (",".join(str(gpu + first) for gpu in gpus) for first in (1, 0))
        argv = ["/bin/sh", "-c", _PICK_GPUS, fields, numbers, *argv]
    argv = [*(_srun if site.launcher == "srun" else _mpiexec)(site, job, claim, hosts), *argv]
    if not set_up and (lines := setup_script(site.resources(job.kind))):
        script = "\n".join(['step=("$@"); set --', *lines, 'exec "${step[@]}"'])
        argv = ["bash", "-c", script, "setup", *argv]
    ranks = [machine.find_mpiexec() or "mpiexec", "-n", job.ranks] if job.ranks > 1 else []
    return Step(
        argv,
        shown=shlex.join(map(str, [*ranks, *job.argv])),
        env=_environment(site, job, claim),
        unset=unwanted_variables(site),
        cwd=Path(job.cwd or ".").absolute(),
        log=Path(job.log).absolute(),
        progress=Path(job.progress).absolute() if job.progress else None,
        stall=job.stall or (site.stall if job.progress else math.inf),
        reports=tuple(job.argv[: len(QUENCHED)]) == QUENCHED,
        interval=0.2 if site.scheduler == "local" else 1.0,  # go easy on a shared file system
    )


def _environment(site: Site, job: Job, claim: Claim) -> dict[str, str]:
    """What a step adds to the environment."""
    variables = dict.fromkeys(_THREADS, str(claim.threads)) | {"PYTHONUNBUFFERED": "1"}
    if site.launcher == "mpiexec":
        variables |= _MPIEXEC
    if site.numba_cache:
        variables["NUMBA_CACHE_DIR"] = str(site.numba_cache)
    if job.progress:
        variables["QUENCHED_PROGRESS"] = str(Path(job.progress).absolute())
    elif job.stall:
        # Only the log is watched, where Horovod's warnings of a hung rank would pass for life.
        variables["HOROVOD_STALL_CHECK_DISABLE"] = "1"
    return variables | site.resources(job.kind).environment | dict(job.env)
