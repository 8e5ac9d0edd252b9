"""What a site can run, known before anything is submitted."""

import math
import os
import time

import site_configs
from launch import machine
from launch.job import Job, LaunchError
from launch.process.command_line import assigns_gpus
from launch.sizes import BlockShape, Claim, Hardware
from launch.slurm import commands
from launch.slurm.nodes import allocated_nodes, smallest_node
from launch.slurm.script import batch_script
from site_configs import KINDS, Kind, Resources, Site
from site_configs.units import show_duration, show_memory

_GET_MPI = "install quenched with `make setup`, which brings MPI, parallel HDF5 and Horovod"
_LONGEST_MARGIN = 0.25  # of a block's time, so that a short one still gets work done
_MEMORY_PER_CORE = 2**31  # assumed where SLURM does not know a node's memory; few have less


def _limited(node: Hardware, resources: Resources) -> Hardware:
    cores = resources.cores_per_node or node.cores
    memory = resources.memory_per_node or node.memory or cores * _MEMORY_PER_CORE
    if resources.memory_per_cpu:
        memory = cores * resources.memory_per_cpu
    return Hardware(cores, memory, resources.gpus_per_node or node.gpus)


def _batch_shape(site: Site, name: str, resources: Resources) -> BlockShape:
    node, assumed, resources = Hardware(1, 1), False, resources.with_defaults(os.environ)
    if not (resources.cores_per_node and (resources.memory_per_node or resources.memory_per_cpu)):
        try:
            node = smallest_node(resources.partition, resources.cluster)
        except commands.SlurmMissing:
            node, assumed = machine.this_machine(), True  # a dry run on a laptop
        if not node.memory:
            resources = resources.model_copy(update={"request_memory": False})
        share = min(1, (resources.cores_per_node or node.cores) / node.cores)
        # More cores than the node's memory can serve would be refused.
        served = node.memory // (resources.memory_per_cpu or 1) or node.cores
        node = Hardware(min(node.cores, served), int(node.memory * share))
    walltime = 60 * math.ceil(resources.walltime / 60)  # as SLURM rounds it
    margin = min(site.checkpoint_time, walltime * _LONGEST_MARGIN)
    hosts = (("", _limited(node, resources)),) * resources.nodes_per_block
    return BlockShape(name, resources, hosts, walltime - margin, margin, assumed)


def _shapes(site: Site) -> dict[Kind, BlockShape]:
    if site.scheduler == "slurm":
        per_job = {"threads_per_rank", "environment"}
        if site.solver.model_dump(exclude=per_job) == site.training.model_dump(exclude=per_job):
            return dict.fromkeys(KINDS, _batch_shape(site, "all", site.solver))
        return {kind: _batch_shape(site, kind, site.resources(kind)) for kind in KINDS}
    if site.scheduler == "local":
        held, seconds = {"": machine.this_machine()}, math.inf
    else:
        held = allocated_nodes()
        seconds = commands.job_info(os.environ["SLURM_JOB_ID"]).seconds_left
    hosts = tuple((name, _limited(node, site.training)) for name, node in held.items())
    margin = min(site.checkpoint_time, seconds * _LONGEST_MARGIN)
    return dict.fromkeys(KINDS, BlockShape("all", site.solver, hosts, seconds - margin, margin))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Capacity:
    """A site with its sizes filled in from this machine or from SLURM."""

    def __init__(self, site: Site | str | os.PathLike[str] = "local") -> None:
        site = site_configs.load(site)
        if site.launcher == "srun" and not site.mpi:
            site = site.model_copy(update={"mpi": machine.srun_plugin()})
        self.site = site
        for variable in site.requires:
            if not os.environ.get(variable):
                raise LaunchError(f"site {site.name} needs the environment variable {variable}")
        self.measured = time.monotonic()
        self.shapes = _shapes(site)
        self.pools = {shape.name: shape for shape in self.shapes.values()}
        # On a cluster, the set-up lines may be what puts mpiexec on PATH.
        self._launches = site.launcher == "srun" or site.solver.setup or machine.find_mpiexec()
        self.mpi = bool(self._launches) and machine.installed("mpi4py")
        """Whether quenched's own commands can run on several ranks."""

    def threads(self, kind: Kind = "solver") -> int:
        return self.site.resources(kind).threads_per_rank

    def cores(self, kind: Kind = "solver") -> int:
        """Cores of all blocks together."""
        shape = self.shapes[kind]
        return shape.resources.max_blocks * shape.cores

    def seconds(self, kind: Kind = "solver") -> float:
        """The longest that a job runs before it has to checkpoint."""
        return self.shapes[kind].seconds

    def ranks_per_node(self, kind: Kind = "solver") -> int:
        """The most ranks of one of quenched's own commands on one node."""
        return max(1, self._slots(kind, self.threads(kind))) if self._parallel(kind) else 1

    def widest(self, kind: Kind = "solver") -> int:
        """The most ranks of one of quenched's own commands."""
        nodes = len(self.shapes[kind].nodes) if self._parallel(kind) else 1
        return nodes * self.ranks_per_node(kind)

    def memory(self, kind: Kind = "solver", ranks: int = 1) -> int:
        """The most bytes that a job of this many ranks can have."""
        shape = self.shapes[kind]
        return shape.node.memory // math.ceil(ranks / len(shape.nodes)) * ranks

    def _parallel(self, kind: Kind) -> bool:
        return self.mpi and (kind != "training" or machine.installed("horovod"))

    def _slots(self, kind: Kind, threads: int) -> int:
        node = self.shapes[kind].node
        slots = node.cores // threads
        return min(slots, node.gpus) if kind == "training" and node.gpus else slots

    def claim(self, job: Job) -> Claim:
        """Lay a job out on the fewest nodes that hold it, or the most if the site spreads jobs.

        Raises a LaunchError that says why, if the job can never run here.
        """
        shape = self.shapes[job.kind]
        threads = job.threads or self.threads(job.kind)
        most = min(job.ranks, len(shape.nodes))
        if job.nodes:
            counts = [job.nodes] if job.nodes <= most else []
        else:
            counts = [most] if self.site.placement == "spread" else list(range(1, most + 1))
        if job.ranks > 1 and not self._launches:
            raise LaunchError(f"{job.name} needs {job.ranks} ranks but has no mpiexec: {_GET_MPI}")
        gpus = shape.node.gpus if job.kind == "training" else 0

        def share(ranks: int, count: int) -> Hardware:
            # srun gives a step equally many GPUs on every node, and we give it the same ones.
            taken = math.ceil(job.ranks / count) if gpus else 0
            if count > 1 and assigns_gpus(self.site):
                taken = max(taken, gpus)
            return Hardware(ranks * threads, math.ceil(job.memory * ranks / job.ranks), taken)

        for count in counts:
            if shape.node.holds(share(math.ceil(job.ranks / count), count)):
                ranks = tuple(len(range(node, job.ranks, count)) for node in range(count))
                return Claim(ranks, tuple(share(own, count) for own in ranks), threads)
        raise LaunchError(self._why_not(job, threads))

    def _why_not(self, job: Job, threads: int) -> str:
        shape = self.shapes[job.kind]
        nodes = job.nodes or len(shape.nodes)
        slots = self._slots(job.kind, threads) * nodes
        if nodes > len(shape.nodes):
            need, has, key = f"{nodes} nodes", str(len(shape.nodes)), "nodes_per_block"
        elif job.ranks > slots:
            need = f"{_count(job.ranks, 'rank')} of {_count(threads, 'core')}"
            key = "cores_per_node"
            if job.kind == "training" and shape.node.gpus:
                need, key = f"{need} and one GPU", "gpus_per_node, cores_per_node"
            has, key = f"room for {slots}", f"{key} or nodes_per_block"
        else:
            need = f"{show_memory(job.memory)} of memory on {_count(job.ranks, 'rank')}"
            has = f"{show_memory(shape.node.memory)} on each of {_count(nodes, 'node')}"
            key = "memory_per_node, or nodes_per_block and the ranks"
        fix = f"raise {key}" if self.site.scheduler == "slurm" else "use a larger site"
        return f"{job.name} needs {need}, and site {self.site.name} has {has}: {fix}"

    def batch_scripts(self) -> dict[str, str]:
        """The script of each pool of blocks, exactly as sbatch gets it."""
        if self.site.scheduler != "slurm" or self.site.parsl_config:
            return {}
        return {name: batch_script(shape) for name, shape in self.pools.items()}

    def describe(self) -> str:
        """One line for each pool."""
        lines = []
        for name, shape in self.pools.items():
            node = shape.node
            text = f"{_count(node.cores, 'core')}, {show_memory(node.memory)}"
            if node.gpus:
                text += f", {_count(node.gpus, 'GPU')}"
            if self.site.scheduler != "local":
                text = f"{_count(len(shape.nodes), 'node')} of {text}"
            if self.site.scheduler == "slurm":
                blocks = _count(shape.resources.max_blocks, "block")
                text = f"up to {blocks} of {text}, {show_duration(shape.resources.walltime)} each"
            if shape.assumed:
                text += " (node size assumed: SLURM is not here to ask)"
            if not self.mpi:
                text += " (no MPI: one rank per task)"
            lines.append(f"{self.site.name}{'' if name == 'all' else f' ({name})'}: {text}")
        return "\n".join(lines)
