"""What a run should take on each partition, from playing its jobs through in their order."""

import heapq
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from campaign.stages.base import Phases, Stage
from launch import Capacity, Job


class Usage:
    """The jobs of one pool of blocks. Each starts in the first block that has room for it."""

    def __init__(self, capacity: Capacity, pool: str) -> None:
        self.shape = shape = capacity.pools[pool]
        self.core_seconds = self.gpu_seconds = self.busy_seconds = 0.0
        self._capacity, self._now, self._end, self._block_seconds = capacity, 0.0, 0.0, 0.0
        self._free = [shape.cores] * shape.resources.max_blocks
        self._held_until = [0.0] * len(self._free)
        self._running: list[tuple[float, int, int]] = []

    def run(self, job: Job, ready: float) -> float:
        """Add a job that can start at `ready`, no earlier than the last one, and return its end."""
        shares = self._capacity.claim(job).shares
        width = sum(share.width(self.shape.node) for share in shares)
        self._now = max(self._now, ready)
        while self._running and (self._running[0][0] <= self._now or max(self._free) < width):
            end, block, freed = heapq.heappop(self._running)
            self._now = max(self._now, end)
            self._free[block] += freed
        block = next(index for index, free in enumerate(self._free) if free >= width)
        end = self._now + job.seconds
        self._free[block] -= width
        heapq.heappush(self._running, (end, block, width))

        self.core_seconds += job.seconds * sum(share.cores for share in shares)
        self.gpu_seconds += job.seconds * sum(share.gpus for share in shares)
        self.busy_seconds += max(0, end - max(self._now, self._end))
        self._end = max(self._end, end)
        held = max(self._held_until[block], end + self._capacity.site.idle_time)
        self._block_seconds += held - max(self._now, self._held_until[block])
        self._held_until[block] = held
        return end

    def node_seconds(self, end: float) -> float:
        """How long nodes are held, busy or not, by a run that is over at `end`."""
        spared = sum(max(0, held - end) for held in self._held_until)
        renewed = self._capacity.site.scheduler == "slurm"
        return len(self.shape.nodes) * (self._block_seconds - spared if renewed else end)


def play(
    stages: Sequence[Stage], phases: Mapping[str, Phases], capacity: Capacity
) -> tuple[dict[str, Usage], float]:
    """The usage of each pool, and the seconds of the whole run if no block has to queue."""
    usages = {pool: Usage(capacity, pool) for pool in capacity.pools}
    order = TopologicalSorter({s.name: [n.name for n in s.needs] for s in stages})
    order.prepare()
    now = 0.0
    phases_due: list[tuple[float, str, int]] = []
    while order.is_active():
        for name in order.get_ready():
            heapq.heappush(phases_due, (now, name, 0))
        now, name, index = heapq.heappop(phases_due)
        if index == len(phases.get(name, ())):
            order.done(name)
        else:
            ends = [usages[capacity.shapes[j.kind].name].run(j, now) for j in phases[name][index]]
            heapq.heappush(phases_due, (max(ends, default=now), name, index + 1))
    return usages, now
