"""The sizes of nodes, of blocks, and of what a job takes of them."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

from site_configs import Resources


@dataclass(frozen=True)
class Hardware:
    """Cores, bytes of memory and GPUs of one node: all, the free ones, or those a job takes."""

    cores: int
    memory: int
    gpus: int = 0

    def holds(self, other: "Hardware") -> bool:
        return self.cores >= other.cores and self.memory >= other.memory and self.gpus >= other.gpus

    def __add__(self, more: "Hardware") -> "Hardware":
        return Hardware(self.cores + more.cores, self.memory + more.memory, self.gpus + more.gpus)

    def __sub__(self, less: "Hardware") -> "Hardware":
        return Hardware(self.cores - less.cores, self.memory - less.memory, self.gpus - less.gpus)

    def __and__(self, other: "Hardware") -> "Hardware":
        """What both have."""
        cores, memory = min(self.cores, other.cores), min(self.memory, other.memory)
        return Hardware(cores, memory, min(self.gpus, other.gpus))

    def width(self, node: "Hardware") -> int:
        """The cores of `node` that this takes, or keeps from use by its memory or GPUs."""
        share = max(self.memory / node.memory, self.gpus / node.gpus if node.gpus else 0)
        return max(self.cores, math.ceil(share * node.cores))


@dataclass(frozen=True)
class Claim:
    """A job's ranks, and its share of the hardware, on each of its nodes: the larger first."""

    ranks: tuple[int, ...]
    shares: tuple[Hardware, ...]
    threads: int = 1


@dataclass(frozen=True)
class BlockShape:
    """The blocks of one pool. Names of nodes are empty where they are not known beforehand."""

    name: str
    resources: Resources
    nodes: tuple[tuple[str, Hardware], ...]
    seconds: float = math.inf
    """Of a block, until its jobs are told to checkpoint."""
    margin: float = 0
    """From then until the block ends."""
    assumed: bool = False

    @cached_property
    def node(self) -> Hardware:
        """What every node has."""
        return reduce(Hardware.__and__, (hardware for _, hardware in self.nodes))

    @cached_property
    def cores(self) -> int:
        return sum(hardware.cores for _, hardware in self.nodes)
