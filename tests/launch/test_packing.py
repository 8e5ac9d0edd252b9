"""The queue's decisions, played out on a simulated clock."""

import heapq
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from launch import Job
from launch.scheduling.packing import Occupancy, Queue, Task
from launch.sizes import Claim, Hardware

NODE = Hardware(cores=4, memory=100, gpus=2)


def task(cores=1, nodes=1, estimate=0, memory=0, gpus=0):
    job = Job("job", ["true"], "log", seconds=estimate)
    return Task(
        job, Claim((cores,) * nodes, (Hardware(cores, memory, gpus),) * nodes), nodes * cores, None
    )


def play(arrivals, nodes=2):
    """Run (arrival, task, true duration) triples. Returns each task's start and its nodes."""
    block, queue = Occupancy([""] * nodes, dict.fromkeys(range(nodes), NODE), 0, math.inf), Queue()
    durations = {task: duration for _, task, duration in arrivals}
    events = [(time, order, queue.add, task) for order, (time, task, _) in enumerate(arrivals)]
    heapq.heapify(events)
    starts = {}
    while events:
        now = events[0][0]
        while events and events[0][0] == now:
            _, _, action, subject = heapq.heappop(events)
            action(subject)
        for started, _ in queue.schedule([block], now):
            starts[started] = now, block.running[started].shares
            order = len(arrivals) + len(starts)
            heapq.heappush(events, (now + durations[started], order, block.release, started))
    return starts


tasks = st.builds(
    task,
    cores=st.integers(1, 4),
    nodes=st.integers(1, 3),
    estimate=st.integers(0, 20),
    memory=st.sampled_from([0, 30, 100]),
    gpus=st.integers(0, 2),
)


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 30), tasks, st.integers(1, 20)), max_size=30))
def test_every_job_runs_and_no_node_is_oversubscribed(arrivals):
    starts = play(arrivals, nodes=3)
    assert len(starts) == len(arrivals)
    for moment, _ in starts.values():
        for node in range(3):
            shares = [
                starts[job][1][node]
                for _, job, duration in arrivals
                if node in starts[job][1] and starts[job][0] <= moment < starts[job][0] + duration
            ]
            assert sum(share.cores for share in shares) <= 4
            assert sum(share.memory for share in shares) <= 100
            assert sum(share.gpus for share in shares) <= 2
    assert all(tuple(shares.values()) == job.claim.shares for job, (_, shares) in starts.items())


@given(st.lists(st.integers(0, 10), min_size=1, max_size=5), st.integers(1, 4), st.integers(1, 2))
def test_a_stream_of_small_jobs_cannot_starve_a_wide_one(estimates, cores, nodes):
    """The small jobs take 10 s whatever they claim, and would keep every core busy for ever."""
    small = [(i, task(estimate=estimates[i % len(estimates)]), 10) for i in range(200)]
    wide = task(cores + 1 if cores < 4 else 4, nodes)
    start, _ = play([*small, (20.5, wide, 1)])[wide]
    assert start <= 20.5 + 10 + 10


def test_a_short_job_fills_the_gap_before_a_wide_one_and_a_long_job_does_not():
    running, wide = task(estimate=10), task(4)
    long, unknown, short = task(estimate=20), task(), task(estimate=5)
    starts = play(
        [(0, running, 10), (1, wide, 1), (2, long, 20), (2, unknown, 1), (2, short, 5)], 1
    )
    assert [starts[job][0] for job in (short, wide, long, unknown)] == [2, 10, 11, 11]


def test_cores_that_the_waiting_job_will_not_need_stay_in_use():
    running, wide, first, second = task(2, estimate=10), task(3), task(), task()
    starts = play([(0, running, 10), (1, wide, 5), (2, first, 50), (2, second, 50)], 1)
    assert [starts[job][0] for job in (first, wide, second)] == [2, 10, 15]


def test_small_jobs_are_packed_so_that_a_whole_node_stays_free():
    whole = task(4)
    starts = play([(0, task(), 50), (1, task(), 50), (2, task(2), 50), (3, whole, 1)])
    assert starts[whole][0] == 3


def test_an_uneven_job_takes_its_larger_share_where_there_is_room():
    uneven = Task(task().job, Claim((4, 3), (Hardware(4, 0), Hardware(3, 0))), 7, None)
    start, shares = play([(0, task(), 50), (1, uneven, 1)])[uneven]
    assert (start, shares[0].cores, shares[1].cores) == (1, 3, 4)


def test_an_old_block_leaves_long_jobs_to_the_next():
    block = Occupancy([""], {0: NODE}, opened=0, closes=100)
    assert block.accepts(task(estimate=500), now=10)
    assert not block.accepts(task(estimate=30), now=80)
    assert block.accepts(task(estimate=10), now=80)
    assert not block.accepts(task(), now=100)


def test_a_wide_block_fills_in_one_pass():
    starts = play([(0, task(cores=4), 10) for _ in range(300)], nodes=200)
    assert sorted(time for time, _ in starts.values()) == [0] * 200 + [10] * 100
