"""Moving lanes from slow ranks to their faster neighbours. The lanes' tree keeps the result the same."""

import heapq
from collections.abc import Sequence
from itertools import accumulate, pairwise

LEAST_SECONDS = 0.1
"""Shorter measurements of pace are mostly noise."""
LEAST_GAIN = 0.15
"""The share of the slowest rank's time that a move must save."""


def rebalanced(lanes: Sequence[range], busy: Sequence[float], moving_seconds: float) -> tuple[range, ...] | None:
    """Better runs of lanes for ranks that took `busy` seconds over theirs, or None if moving would not pay."""
    pace = {row: busy[row] / len(run) for row, run in enumerate(lanes) if run}
    # Every working rank keeps a lane, or its pace could never be measured again.
    counts = [int(row in pace) for row in range(len(lanes))]
    # Each further lane goes to the row that would finish it soonest.
    finishing = [(2 * seconds, row) for row, seconds in pace.items()]
    heapq.heapify(finishing)
    for _ in range(lanes[-1].stop - len(pace)):
        seconds, row = finishing[0]
        counts[row] += 1
        heapq.heapreplace(finishing, (seconds + pace[row], row))
    gain = max(busy) - max(counts[row] * seconds for row, seconds in pace.items())
    if gain < max(LEAST_GAIN * max(busy), moving_seconds):
        return None
    return tuple(range(a, b) for a, b in pairwise(accumulate(counts, initial=0)))
