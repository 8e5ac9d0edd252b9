"""What SLURM's nodes and partitions offer."""

import math
import os
import re
from functools import reduce

from launch.job import LaunchError
from launch.sizes import BlockShape, Hardware
from launch.slurm import commands
from site_configs.units import MEGABYTE

# Sites may keep more from jobs than MemSpecLimit says, and sbatch refuses a request for that.
_USABLE_MEMORY = 0.95
_UNSIZED = 1  # the RealMemory of a node whose memory SLURM was never told
# Reasons to wait that name a rule which no later event lifts. Others, such as InvalidAccount
# and BadConstraints, are also given for jobs that start once nodes are free or back in service.
_FORBIDDEN = re.compile(".*PerJob.*|AccountNotAllowed|QOSNotAllowed|InvalidQOS")


def _hardware(node: dict[str, str]) -> Hardware:
    """Physical cores and memory that jobs can have, with 0 for memory that SLURM does not know."""
    cores = int(node["Sockets"]) * int(node["CoresPerSocket"]) - int(node.get("CoreSpecCount", 0))
    megabytes = int(node["RealMemory"]) - int(node.get("MemSpecLimit", 0))
    memory = int(megabytes * _USABLE_MEMORY) * MEGABYTE if megabytes > _UNSIZED else 0
    return Hardware(max(1, min(cores, int(node["CPUTot"]))), memory)


def smallest_node(partition: str | None, cluster: str | None) -> Hardware:
    """What every node of the partitions, or of the default one, has."""
    known = {row["PartitionName"]: row["Default"] for row in commands.show("Partition", cluster)}
    wanted = set(partition.split(",")) if partition else {p for p in known if known[p] == "YES"}
    nodes = commands.show("Node", cluster)
    chosen = [node for node in nodes if wanted & set(node.get("Partitions", "").split(","))]
    if not chosen:
        missing = f"partition {partition!r}" if partition else "default partition"
        names = ", ".join(sorted(known))
        raise LaunchError(f"SLURM has no {missing}: set partition in the site to one of {names}")
    return reduce(Hardware.__and__, map(_hardware, chosen))


def allocated_nodes() -> dict[str, Hardware]:
    """What the job that this process runs in holds on each of its nodes.

    SLURM's variables count threads or cores, depending on the request, and may omit the GPUs.
    The CPU numbers in the job's details are always those of threads.
    """
    if "SLURM_JOB_NODELIST" not in os.environ:
        raise LaunchError(
            "this site runs inside a SLURM job, and SLURM_JOB_NODELIST is not set: "
            "start quenched from sbatch or salloc, or use --site slurm to have it submit jobs"
        )
    job_id = os.environ["SLURM_JOB_ID"]
    listed = commands.show("Node", None, os.environ["SLURM_JOB_NODELIST"])
    nodes, held = {node["NodeName"]: node for node in listed}, {}
    details = commands.run("scontrol", "--details", "show", "job", job_id)
    # For the first job of an array, its siblings follow.
    own = "".join(re.findall(rf"(?ms)^JobId={job_id} .*?(?=^JobId=|\Z)", details))
    shares = re.findall(r" Nodes=(\S+) CPU_IDs=(\S+) Mem=(\d+) GRES\w*=(\S*)", own)
    for names, cpus, megabytes, gres in shares:
        spans = re.findall(r"(\d+)(?:-(\d+))?", cpus)
        threads = sum(int(last or first) - int(first) + 1 for first, last in spans)
        gpus = sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:(,]+)?:(\d+)(?=[(,]|$)", gres)))
        for name in commands.hostnames(names):
            node = _hardware(nodes[name])
            cores = min(math.ceil(threads / int(nodes[name]["ThreadsPerCore"])), node.cores)
            memory = int(megabytes) * MEGABYTE if int(megabytes) > _UNSIZED else 0
            held[name] = Hardware(cores, memory or node.memory * cores // node.cores, gpus)
    if not held:
        raise LaunchError(f"SLURM job {job_id} holds no nodes: has it ended?")
    return held


def check_wait(job_id: str, job: commands.JobInfo, shape: BlockShape, cluster: str | None) -> None:
    """Refuse to wait for a job that sbatch has accepted and SLURM would never start.

    With several partitions, the reason is that of just one, so their limits are compared.
    """
    names = job.partitions.split(",")
    if job.reason in ("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig"):
        nodes = commands.show("Node", cluster)  # also those that are out of service for now
        large = [node for node in nodes if _hardware(node).cores >= shape.node.cores]
        for row in commands.show("Partition", cluster):
            name, limit = row["PartitionName"], float(row["MaxNodes"].replace("UNLIMITED", "inf"))
            most = min(limit, sum(name in node.get("Partitions", "").split(",") for node in large))
            in_time = shape.resources.walltime <= commands.parse_time(row["MaxTime"])
            if name in names and in_time and int(row["MinNodes"]) <= len(shape.nodes) <= most:
                return
    elif len(names) > 1 or not _FORBIDDEN.fullmatch(job.reason):
        return
    raise LaunchError(
        f"SLURM would never start job {job_id} ({job.reason}): check the site's partition, "
        "account, qos, walltime, and nodes and their size"
    )
