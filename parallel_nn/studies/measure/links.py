"""Measuring links by ping-pong, through the same calls as training uses."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from time import perf_counter

import numpy as np

from parallel_nn.cluster.comm.point_to_point import Link, poll
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.train.loop import Orders
from parallel_nn.cost_model.hardware import LinkSamples
from parallel_nn.models.model import Cost
from parallel_nn.models.patterns import Array

SECONDS = 0.015
"""Spent on each size of message."""
LEAST_TRIALS, MOST_TRIALS = 3, 200
SLACK_SECONDS = 5e-5
"""Beyond a round trip, so that a message is surely posted before its receiver asks for it."""
WORD_BYTES, USUAL_BYTES, LARGEST_BYTES = 8, 1 << 18, 1 << 25
"""Sizes up to the second are always measured."""
BUFFERS = 5
"""They take turns. A step touches about so many arrays of that size, which push a large one out of the cache."""


def sizes_for(cost: Cost) -> list[int]:
    """Sizes from one word up to the largest message of a step, with the step's own among them."""
    own = {min(int(size), LARGEST_BYTES) for size in (cost.partial_bytes, cost.shared_bytes) if size >= WORD_BYTES}
    ladder = [WORD_BYTES, *(1024 * 4**power for power in range(8))]
    return sorted(own | {size for size in ladder if size <= max([USUAL_BYTES, *own])})


def probe(team: Team, other: int, sizes: Sequence[int]) -> LinkSamples | None:
    """On every rank: time the link from the master to rank `other`. Only the master's result counts."""
    if team.rank not in (0, other):
        return None
    pair = _Pair(team.link, other if team.is_master else 0, team.is_master)
    one_way, late, swap = [], [], []
    for size in sizes:
        buffers = cycle(np.ones((BUFFERS, size), np.uint8))
        seconds = pair.median(partial(pair.bounce, buffers)) / 2
        one_way.append((size, seconds))
        late.append((size, pair.median(partial(pair.collect, buffers, 2 * seconds + SLACK_SECONDS))))
        swap.append((size, pair.median(partial(pair.swap, buffers))))
    return LinkSamples(one_way, late, pair.median(pair.confer), swap)


class _Pair:
    """Both ends make the same calls, and only the leader's times mean anything."""

    def __init__(self, link: Link, other: int, leads: bool) -> None:
        self._link, self._other, self._leads = link, other, leads

    def median(self, trial: Callable[[], float]) -> float:
        trial()
        began = perf_counter()
        trial()
        count = min(MOST_TRIALS, max(LEAST_TRIALS, int(SECONDS / (perf_counter() - began))))
        if self._leads:
            self._link.send_object(self._other, count)
        else:
            count = self._link.receive_object(self._other)
        return statistics.median(trial() for _ in range(count))

    def bounce(self, buffers: Iterator[Array]) -> float:
        began = perf_counter()
        for sending in (self._leads, not self._leads):
            if sending:
                self._link.post(self._other, next(buffers))
                self._link.settle()
            else:
                self._link.receive(self._other, next(buffers))
        return perf_counter() - began

    def swap(self, buffers: Iterator[Array]) -> float:
        """The mean of two, since the ends take turns to be ahead."""
        began = perf_counter()
        for _ in range(2):
            self._link.post(self._other, next(buffers))
            self._link.receive(self._other, next(buffers))
            self._link.settle()
        return (perf_counter() - began) / 2

    def collect(self, buffers: Iterator[Array], delay: float) -> float:
        """The time to take a message that was posted while the receiver made no MPI call."""
        values = next(buffers)
        if not self._leads:
            self._link.receive(self._other, values[:1])
            values += 1
            self._link.post(self._other, values)
            self._link.settle()
            return 0.0
        self._link.send(self._other, values[:1])
        due = perf_counter() + delay
        poll(lambda: perf_counter() > due)
        began = perf_counter()
        self._link.receive(self._other, values)
        return perf_counter() - began

    def confer(self) -> float:
        began = perf_counter()
        for sending in (self._leads, not self._leads):
            if sending:
                self._link.send_object(self._other, Orders(range(1)))
            else:
                self._link.receive_object(self._other)
        return perf_counter() - began
