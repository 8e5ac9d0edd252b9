"""The batch script of a block."""

import shlex
import sys

from launch.process import guardian
from launch.process.command_line import setup_script
from launch.sizes import BlockShape
from site_configs.units import MEGABYTE, show_duration

# Parsl's command names a script on PATH, where this installation need not be.
_WORKER_POOL = "parsl.executors.high_throughput.process_worker_pool"


def batch_script(shape: BlockShape) -> str:
    """The same for every block: paths and ports come as arguments, which no shell expands."""
    resources, node, per_cpu = shape.resources, shape.node, shape.resources.memory_per_cpu
    memory = f"{(per_cpu or node.memory) // MEGABYTE}M" if resources.request_memory else None
    options = {
        "clusters": resources.cluster,
        "account": resources.account,
        "partition": resources.partition,
        "qos": resources.qos,
        "reservation": resources.reservation,
        "constraint": resources.constraint,
        "time": show_duration(resources.walltime),
        "nodes": resources.nodes_per_block,
        "ntasks-per-node": node.cores,
        "threads-per-core": 1,
        "mem-per-cpu" if per_cpu else "mem": memory,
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
