"""Interleaved timing, and the row in which a comparison is reported."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

REPEATS = 5
SETTLING_SECONDS = 0.12
"""A contestant's threads spin for a while before they sleep."""


@dataclass(frozen=True)
class Row:
    """Our median seconds beside the peers', for one case."""

    case: str
    ours: float
    peers: Mapping[str, float]
    target: float | None = None
    """The least wanted ratio."""
    remark: str = ""

    @property
    def ratio(self) -> float:
        """How many times faster we are than the fastest peer."""
        return min(self.peers.values()) / self.ours


def timed(call: Callable[[], object], times: int = 1) -> Callable[[], float]:
    """A contestant that reports the mean wall time of a call."""

    def contestant() -> float:
        began = time.perf_counter()
        for _ in range(times):
            call()
        return (time.perf_counter() - began) / times

    return contestant


def interleave(contestants: Mapping[str, Callable[[], float]], repeats: int = REPEATS) -> dict[str, float]:
    """Each contestant's median reported seconds, over rounds in which all take a turn, after one round to warm up."""
    rounds = []
    for _ in range(repeats + 1):
        rounds.append({})
        for name, contestant in contestants.items():
            time.sleep(SETTLING_SECONDS)
            rounds[-1][name] = contestant()
    return {name: statistics.median(seconds[name] for seconds in rounds[1:]) for name in contestants}
