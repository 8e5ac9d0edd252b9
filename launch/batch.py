"""The batch script of a block."""

import shlex
import sys

from launch import guardian
from launch.packing import Room
from site_configs import Resources
from site_configs.units import MEGABYTE, show_duration

_WORKER_POOL = "parsl.executors.high_throughput.process_worker_pool"


def setup_script(resources: Resources) -> list[str]:
    """Shell lines that run the site's set-up and stop at the first entry that fails.

    `set -e` would also trip over the harmless failures inside `module` and `conda activate`.
    """
    lines = []
    for entry in resources.setup:
        message = shlex.quote(f"error: set-up line failed: {' '.join(entry.split())}")
        lines += [entry.strip(), f"[ $? -eq 0 ] || {{ printf '%s\\n' {message} >&2; exit 2; }}"]
    return lines


def batch_script(resources: Resources, node: Room) -> str:
    """The same for every block: paths and ports come as arguments, which no shell expands."""
    options = {
        "account": resources.account,
        "partition": resources.partition,
        "qos": resources.qos,
        "constraint": resources.constraint,
        "time": show_duration(resources.walltime),
        "nodes": resources.nodes_per_block,
        "ntasks-per-node": node.cores,
        "threads-per-core": 1,
        "mem": f"{node.memory // MEGABYTE}M",
        "gpus-per-node": node.gpus,
    }
    python = shlex.join([sys.executable, "-P"])
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{key}={value}" for key, value in options.items() if value),
        "#SBATCH --no-requeue",
        *(f"#SBATCH {option}" for option in resources.sbatch_options),
        "",
        "# The arguments name the run, and tell Parsl's worker where the driver listens.",
        'block=$1$SLURM_JOB_ID/; worker=("${@:2}"); set --',
        *setup_script(resources),
        "",
        "# The worker starts the tasks as job steps. On TERM, stay while they checkpoint.",
        "trap : TERM",
        f'{guardian.OWNER}=$block {python} -m {_WORKER_POOL} "${{worker[@]}}"',
        "status=$?",
        f'{python} {shlex.quote(guardian.__file__)} sweep "$block"',
        "exit $status",
    ]
    return "\n".join(lines) + "\n"
