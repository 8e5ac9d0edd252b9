"""What a site can run, known before anything is submitted."""

import math
import os
import time
from dataclasses import dataclass
from functools import cached_property, reduce

import site_configs
from launch import machine, slurm
from launch.batch import batch_script
from launch.job import Job, LaunchError
from launch.packing import Claim, Room
from site_configs import KINDS, Kind, Resources, Site
from site_configs.units import show_duration, show_memory

_GET_MPI = "install quenched with `make setup`, which brings MPI, parallel HDF5 and Horovod"


@dataclass(frozen=True)
class Shape:
    """The blocks of one pool. Names of nodes are empty where they are not known beforehand."""

    name: str
    resources: Resources
    nodes: tuple[tuple[str, Room], ...]
    seconds: float = math.inf
    """Of a block, until its jobs are told to checkpoint."""
    margin: float = 0
    """From then until the block ends."""
    assumed: bool = False

    @cached_property
    def node(self) -> Room:
        """What every node has."""
        return reduce(Room.__and__, (room for _, room in self.nodes))


def _limited(room: Room, resources: Resources) -> Room:
    return Room(
        resources.cores_per_node or room.cores,
        resources.memory_per_node or room.memory,
        resources.gpus_per_node or room.gpus,
    )


def _margin(site: Site, seconds: float) -> float:
    return min(site.checkpoint_time, seconds / 4)


def _batch_shape(site: Site, name: str, resources: Resources) -> Shape:
    node, assumed = Room(1, 1), False
    if not (resources.cores_per_node and resources.memory_per_node):
        try:
            node = slurm.smallest_node(resources.partition)
        except slurm.SlurmMissing:
            node, assumed = machine.this_machine(), True  # a dry run on a laptop
        share = min(1, (resources.cores_per_node or node.cores) / node.cores)
        node = Room(node.cores, int(node.memory * share))
    walltime = 60 * math.ceil(resources.walltime / 60)  # as SLURM rounds it
    margin = _margin(site, walltime)
    nodes = (("", _limited(node, resources)),) * resources.nodes_per_block
    return Shape(name, resources, nodes, walltime - margin, margin, assumed)


def _shapes(site: Site) -> dict[Kind, Shape]:
    if site.scheduler == "slurm":
        per_job = {"threads_per_rank", "environment"}
        if site.solver.model_dump(exclude=per_job) == site.training.model_dump(exclude=per_job):
            return dict.fromkeys(KINDS, _batch_shape(site, "all", site.solver))
        return {kind: _batch_shape(site, kind, site.resources(kind)) for kind in KINDS}
    if site.scheduler == "local":
        rooms, seconds = {"": machine.this_machine()}, math.inf
    else:
        rooms = slurm.allocated_nodes()
        seconds = slurm.job_info(os.environ["SLURM_JOB_ID"]).seconds_left
    nodes = tuple((name, _limited(room, site.training)) for name, room in rooms.items())
    margin = _margin(site, seconds)
    return dict.fromkeys(KINDS, Shape("all", site.solver, nodes, seconds - margin, margin))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Capacity:
    """A site with its sizes filled in from this machine or from SLURM."""

    def __init__(self, site: Site | str | os.PathLike[str] = "local") -> None:
        self.site = site = site_configs.load(site)
        for variable in site.requires:
            if not os.environ.get(variable):
                raise LaunchError(f"site {site.name} needs the environment variable {variable}")
        self.measured = time.monotonic()
        self.shapes = _shapes(site)
        self.pools = {shape.name: shape for shape in self.shapes.values()}
        # On a cluster, the set-up lines may be what puts mpiexec on PATH.
        self.mpiexec = machine.find_mpiexec() or ("mpiexec" if site.solver.setup else None)
        self._launches = site.launcher == "srun" or self.mpiexec is not None
        self.mpi = self._launches and machine.installed("mpi4py")
        """Whether quenched's own commands can run on several ranks."""
        self._horovod = machine.installed("horovod")

    def threads(self, kind: Kind = "solver") -> int:
        return self.site.resources(kind).threads_per_rank

    def cores(self, kind: Kind = "solver") -> int:
        """Cores of all blocks together."""
        shape = self.shapes[kind]
        return shape.resources.max_blocks * sum(room.cores for _, room in shape.nodes)

    def seconds(self, kind: Kind = "solver") -> float:
        """The longest that a job runs before it has to checkpoint."""
        return self.shapes[kind].seconds

    def ranks_per_node(self, kind: Kind = "solver") -> int:
        """The most ranks of one of quenched's own commands on one node."""
        if not self.mpi or (kind == "training" and not self._horovod):
            return 1
        return max(1, self._slots(kind, self.threads(kind)))

    def widest(self, kind: Kind = "solver") -> int:
        """The most ranks of one of quenched's own commands."""
        if not self.mpi or (kind == "training" and not self._horovod):
            return 1
        return self.ranks_per_node(kind) * len(self.shapes[kind].nodes)

    def memory(self, kind: Kind = "solver", ranks: int = 1) -> int:
        """The most bytes that a job of this many ranks can have."""
        shape = self.shapes[kind]
        return shape.node.memory // math.ceil(ranks / len(shape.nodes)) * ranks

    def _slots(self, kind: Kind, threads: int) -> int:
        node = self.shapes[kind].node
        slots = node.cores // threads
        return min(slots, node.gpus) if kind == "training" and node.gpus else slots

    def claim(self, job: Job) -> Claim:
        """Lay a job out on the fewest nodes that hold it, or the most if the site spreads jobs."""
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

        def room(ranks: int, nodes: int) -> Room:
            taken = ranks if gpus else 0
            if nodes > 1 and self.site.launcher == "mpiexec":
                taken = max(taken, gpus)  # mpiexec gives all nodes one list of GPUs
            return Room(ranks * threads, math.ceil(job.memory * ranks / job.ranks), taken)

        for nodes in counts:
            if shape.node.holds(room(math.ceil(job.ranks / nodes), nodes)):
                ranks = tuple(len(range(node, job.ranks, nodes)) for node in range(nodes))
                return Claim(ranks, tuple(room(count, nodes) for count in ranks), threads)
        raise LaunchError(self._why_not(job, threads))

    def check(self, job: Job) -> None:
        """Raise a LaunchError that says why, if the job can never run here."""
        self.claim(job)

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
        return {
            name: batch_script(shape.resources, shape.node) for name, shape in self.pools.items()
        }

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
