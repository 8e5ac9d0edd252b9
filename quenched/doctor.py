"""Checking a site with the commands that a campaign would run there, on tiny inputs."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import site_configs
from launch import QUENCHED, Capacity, Event, Job, JobFailed
from launch.launcher import Launcher
from site_configs import KINDS, Kind, Site

_WALLTIME = 900.0
_SOLVE = (*QUENCHED, "solve", "ising", "--sites", "10", "--field", "1", "--samples", "32")
# Plain mpi4py, so that the answer shows what the launcher did and not what quenched makes of it.
_WORLD = """
import json, os, pathlib, socket
from mpi4py import MPI
nodes = MPI.COMM_WORLD.allgather(os.environ.get("SLURMD_NODENAME") or socket.gethostname())
if MPI.COMM_WORLD.rank == 0:
    print(MPI.Get_library_version().splitlines()[0])
    pathlib.Path(f"world-{os.getpid()}.json").write_text(json.dumps(nodes))
"""
_HOROVOD = "import horovod.torch as hvd, torch; assert torch.cuda.is_available(), 'no CUDA device'"
_SET_UP = "install with `make setup` (docs/installation.md)"
_HANG = (
    "the ranks may not reach each other: choose MPI's network under [environment] in the site "
    "(FI_PROVIDER or UCX_NET_DEVICES), and check launcher and mpi"
)


class _Unwell(Exception):
    """A check that ran and gave the wrong answer."""


@dataclass(frozen=True)
class _Check:
    title: str
    run: Callable[[], str]
    fix: str


class _Examination:
    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self._launcher, self._capacity, self._folder = launcher, launcher.capacity, folder

    def checks(self) -> list[_Check]:
        site = self._capacity.site
        if not self._capacity.mpi:
            world = f"{_SET_UP}; until then, every task runs on one rank"
        elif site.launcher == "srun":
            world = (
                f'mpi = "{site.mpi}" must suit the MPI library: "pmi2" for MPICH, "pmix" for '
                'Open MPI (see `srun --mpi=list`); or set launcher = "mpiexec"'
            )
        else:
            world = "mpiexec and mpi4py must come from the same MPI library"
        return [
            _Check(
                "one rank",
                self._one_rank,
                "the nodes must see this directory and this Python, and allow POSIX file locks; "
                "check setup, launcher and mpi in the site",
            ),
            _Check("MPI world", self._world, world),
            _Check(
                "parallel HDF5",
                self._parallel_hdf5,
                f"h5py must be built against this MPI: {_SET_UP}; "
                "and the directory must be on a file system that all nodes share",
            ),
            _Check("SLEPc", self._slepc, f"petsc4py and slepc4py must use this MPI: {_SET_UP}"),
            _Check(
                "Horovod",
                self._horovod,
                f"Horovod must be built against this torch and MPI: {_SET_UP}"
                + ("; GPUs need a CUDA build of torch" if self._gpus else ""),
            ),
        ]

    @property
    def _gpus(self) -> int:
        return self._capacity.shapes["training"].node.gpus

    def _spread(self, kind: Kind) -> tuple[int, int]:
        """Two ranks, on two nodes, as far as the site has them."""
        shape = self._capacity.shapes[kind]
        slots = min(shape.node.cores, shape.node.gpus or 2) if kind == "training" else 2
        nodes = min(2, len(shape.nodes))
        return min(2, nodes * min(shape.node.cores, slots)), nodes

    def _run(
        self, name: str, argv: Sequence[str], kind: Kind = "solver", alone: bool = False
    ) -> str:
        ranks, nodes = (1, 1) if alone or not self._capacity.mpi else self._spread(kind)
        log = self._folder / f"{name}.log"
        job = Job(name, argv, log, ranks, kind, cwd=self._folder, threads=1, nodes=nodes, stall=300)
        hosts = ", ".join(filter(None, self._launcher.submit(job).result().nodes))
        return f"{ranks} rank{'s' * (ranks > 1)}" + (f" on {hosts}" if hosts else "")

    def _need_mpi(self) -> None:
        if not self._capacity.mpi:
            raise _Unwell("mpi4py or mpiexec is not installed")

    def _one_rank(self) -> str:
        argv = [*_SOLVE, "--method", "free-fermion", "--out", "alone.h5"]
        return self._run("alone", argv, alone=True)

    def _world(self) -> str:
        self._need_mpi()
        where = self._run("world", [sys.executable, "-c", _WORLD])
        ranks, nodes = self._spread("solver")
        worlds = [json.loads(path.read_text()) for path in self._folder.glob("world-*.json")]
        if [len(world) for world in worlds] != [ranks]:
            raise _Unwell(f"{where} became {len(worlds)} separate MPI worlds")
        if len(set(worlds[0])) < nodes:
            raise _Unwell(f"{where} were asked for, and all ran on {worlds[0][0]}")
        return where

    def _agrees(self, name: str, *flags: str) -> str:
        from solvers.datasets import Dataset

        where = self._run(name, [*_SOLVE, *flags, "--out", f"{name}.h5"])
        with Dataset(self._folder / "alone.h5") as one, Dataset(self._folder / f"{name}.h5") as two:
            error = abs(two.label("energy") / one.label("energy") - 1).max()
        if not error < 1e-9:
            raise _Unwell(f"energies on {where} differ from the exact ones by {error:.1e}")
        return f"{where}, energies right to {max(error, 1e-16):.0e}"

    def _parallel_hdf5(self) -> str:
        self._need_mpi()
        return self._agrees("hdf5", "--method", "free-fermion")

    def _slepc(self) -> str:
        ranks = self._spread("solver")[0] if self._capacity.mpi else 1
        return self._agrees("slepc", "--method", "ed", "--ranks-per-instance", str(ranks))

    def _horovod(self) -> str:
        self._need_mpi()
        if self._gpus:
            self._run("cuda", [sys.executable, "-c", _HOROVOD], "training")
        flags = ["--data", "alone.h5", "--epochs", "1", "--out", "model.safetensors"]
        return self._run("horovod", [*QUENCHED, "train", *flags], "training")


def _shrunk(site: Site) -> Site:
    """The site with one short block of two nodes at most, which SLURM grants soonest."""
    changes: dict[str, object] = {"retries": 0}
    for kind in KINDS:
        resources = site.resources(kind)
        changes[kind] = resources.model_copy(
            update={
                "nodes_per_block": min(2, resources.nodes_per_block),
                "max_blocks": 1,
                "walltime": min(_WALLTIME, resources.walltime),
            }
        )
    return site.model_copy(update=changes)


def _say(event: Event) -> None:
    if event.kind == "notice":
        print(event.detail, flush=True)


def _report(checks: Sequence[_Check], mpi: bool) -> bool:
    healthy, blocker = True, None
    for index, check in enumerate(checks):
        if blocker:
            print(f"skipped  {check.title}: needs {blocker}")
            continue
        try:
            print(f"ok       {check.title}: {check.run()}", flush=True)
        except (JobFailed, _Unwell) as error:
            cause = f"{error.cause} (log: {error.log})" if isinstance(error, JobFailed) else error
            fix = _HANG if getattr(error, "ending", "") == "stalled" else check.fix
            print(f"FAILED   {check.title}: {cause}\n         fix: {fix}", flush=True)
            healthy = False
            # The later checks would repeat the same fault under a misleading name.
            if index == 0 or (index == 1 and mpi):
                blocker = check.title
    return healthy


def examine(site: str, scratch: Path) -> bool:
    """Print a line for each check. The working folder is kept only if it has logs of a failure."""
    chosen = site_configs.load(site)
    print(Capacity(chosen).describe(), flush=True)
    capacity = Capacity(_shrunk(chosen))
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="quenched-doctor-", dir=scratch)).absolute()
    with Launcher(capacity, folder, on_event=_say) as launcher:
        healthy = _report(_Examination(launcher, folder).checks(), capacity.mpi)
    if healthy:
        shutil.rmtree(folder, ignore_errors=True)
    return healthy
