"""The seconds that each operation of a step takes, on one grid of ranks."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.point_to_point import NAP_SHARE, SPIN_SECONDS
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update.schedule import MergeSlices, Swap
from parallel_nn.cost_model.hardware import Hardware, Wire
from parallel_nn.cost_model.workload import Workload

CALL_SECONDS = 2e-6
"""Python's time for one call of NumPy or of a kernel, which no crew can divide."""
UPDATE_CALLS_SECONDS = 5 * CALL_SECONDS
KERNEL_MEETING_SECONDS = 3e-7
"""A cache line's way to another core and back."""


class Hop(NamedTuple):
    """Seconds on the link between two rows."""

    early: float
    """Of one partial result, what can travel while its receiver is busy."""
    late: float
    """The rest of it."""
    weights: float
    acknowledgement: float


class Prices:
    def __init__(self, work: Workload, hardware: Hardware, steps: int, grid: Grid, nodes: Sequence[Hashable]) -> None:
        """`nodes` names each rank's node. The work is that of the mean of the first `steps` steps."""
        self._work, self._hardware, self._steps, self._grid, self._nodes = work, hardware, steps, grid, nodes
        self._compute, self._cost = hardware.compute, work.cost
        self._busy = Counter(nodes[: grid.size])
        self._share = max(map(len, grid.parts)) / work.parts
        """The widest column's share of the model."""
        self._patterns = work.step_patterns(steps)
        # Thousands of ranks have only a few different shares and messages.
        self._own_lanes, self._hop = cache(self._lanes_seconds), cache(self._hop_seconds)
        self.merge = self._compute.merge(self._cost.partial_bytes * self._share)
        self.update = cache(self._update_seconds)
        self.shares_weights = bool(self._cost.shared_bytes)

    def hop(self, row: int, other: int) -> Hop:
        node = self._node(row)
        if self._node(other) == node:
            return self._hop(True, 1)
        return self._hop(False, min(self._grid.columns, self._busy[node]))

    def meeting(self, members: int) -> float:
        """A barrier in Python is priced as a small message for each doubling of the crew."""
        return self._hardware.within.latency * (members - 1).bit_length()

    def merging_slices(self, operation: MergeSlices) -> float:
        """Each merge also fetches its right operand, and on the first level its left one, from another core's cache."""
        members, levels, within = operation.span.pieces, operation.levels, self._hardware.within
        merges = sum(map(len, levels))
        fetched = (merges + 1) * self._cost.partial_bytes * (members - 1) / members**2
        return merges * self.merge / members + fetched / within.bandwidth + len(levels) * CALL_SECONDS

    def swapping(self, row: int, operation: Swap) -> tuple[float, float]:
        """Of the messages that a row takes: the time from their start, and what is left once it asks for them."""
        wire, sharers = self._link(row, operation.row)
        size = self._cost.partial_bytes * min(1, self._share * sharers) / operation.received_span.pieces
        count = len(operation.received)
        whole = (wire.swap if operation.sent else wire.one_way)(count * size) + (count - 1) * CALL_SECONDS
        return whole, min(whole, count * wire.late(size))

    def inviting(self, row: int, operation: Swap) -> float | None:
        """What it takes a receiver to say that it is ready; None where it does not."""
        is_long = operation.is_invited(self._cost.partial_bytes * self._share)
        return self._link(row, operation.row)[0].latency if is_long else None

    def _update_seconds(self, members: int) -> float:
        """A crew divides what it can, and then each member fetches the new weights from the others' caches."""
        whole, sharing = self._compute.update(self._cost.update_flops * self._share), self._cost.sharing
        if members == 1:
            return whole * (self._slowdown(0) if self._grid.columns > 1 else 1)
        sharers = min(members, sharing.most_members)
        fetched = sharing.exchanged_bytes * (1 - 1 / sharers) + 2 * self._cost.shared_bytes * (1 - 1 / members)
        meetings = sharing.meetings * KERNEL_MEETING_SECONDS * (sharers - 1).bit_length()
        divisible = max(0.0, whole - UPDATE_CALLS_SECONDS)
        computing = UPDATE_CALLS_SECONDS + divisible * (sharing.serial + (1 - sharing.serial) / sharers)
        return computing * self._compute.slowdown(members) + meetings + fetched / self._hardware.within.bandwidth

    def _link(self, row: int, other: int) -> tuple[Wire, int]:
        """The link between two rows, and how many columns of the grid use it at once."""
        node = self._node(row)
        if self._node(other) == node:
            return self._hardware.within, 1
        return self._hardware.between, min(self._grid.columns, self._busy[node])

    def waking(self, waited: float) -> float:
        """A rank that has waited long naps, as `point_to_point.poll` has it, and answers half a nap late."""
        return 0.0 if waited < SPIN_SECONDS else min(waited * NAP_SHARE, self._hardware.longest_nap) / 2

    def conference(self) -> float:
        """Statuses go up a binomial tree over all ranks, idle ones too, and orders come down."""
        children = topology.children(0, len(self._nodes), "tree")
        return sum(self._wire(0, child).conference for child in children) + self._hardware.deciding * bool(children)

    def computing(self, row: int) -> float:
        """A row's own lanes, with the exchanges among its columns."""
        return self._own_lanes(len(self._grid.lanes[row])) * self._slowdown(row) + self._exchanging(row)

    def _lanes_seconds(self, lanes: int) -> float:
        if not lanes:
            return 0.0
        work = self._work
        flops = work.flops(self._steps, lanes, work.parts)
        # The measured curve holds the merges of lanes of `lane_flops`. Smaller lanes need more.
        more_merges = 0 if work.exact else max(0, lanes - round(flops / self._compute.lane_flops))
        if work.pipelined:
            return self._pipeline(self._compute.partial(flops) + more_merges * self.merge / self._share)
        return self._compute.partial(flops * self._share) + more_merges * self.merge

    def _exchanging(self, row: int) -> float:
        """A swap is a message to each of the c - 1 other columns. Each group of lanes makes all but the empty ones."""
        work, lanes, columns = self._work, self._grid.lanes[row], self._grid.columns
        if columns == 1 or not lanes:
            return 0.0
        groups = len(topology.subtrees(lanes, work.lanes, work.together))
        patterns = self._patterns * len(lanes) / work.lanes / groups
        # Pairs of the calls in a step and the bytes that one column sends another in each.
        calls = [(count * (groups if size else 1), patterns * size * self._share) for count, size in self._cost.swaps]
        calls += [(count * groups, patterns * size * self._share**2) for count, size in self._cost.scatters]
        nodes = self._nodes[self._grid.rank(row, 0) : self._grid.rank(row + 1, 0)]
        near, hardware = nodes.count(nodes[0]), self._hardware
        within = sum(count * hardware.within.one_way(size) for count, size in calls)
        between = sum(count * hardware.between.one_way(size * near) for count, size in calls)
        return (near - 1) * within + (columns - near) * between + self._passing(patterns * groups / len(lanes))

    def _pipeline(self, whole: float) -> float:
        """m lanes through stages take (all stages + (m - 1) x the slowest stage) / m."""
        shares = [sum(self._cost.stage_shares[part] for part in parts) for parts in self._grid.parts]
        lanes = self._work.lanes
        return whole * (sum(shares) + (lanes - 1) * max(shares)) / lanes

    def _passing(self, patterns: float) -> float:
        """In a pipeline, the first lane crosses every boundary, and each later one holds up the busiest stage."""
        if not self._work.pipelined:
            return 0.0
        size = patterns * self._cost.stage_bytes
        hops = [self._wire(rank, rank + 1).one_way(size) for rank in range(self._grid.columns - 1)]
        return 2 * (sum(hops) + (self._work.lanes - 1) * max(hops) * min(2, len(hops)))

    def _hop_seconds(self, is_near: bool, columns: int) -> Hop:
        """On a link within a node or between two, which so many columns of the grid use at once."""
        wire = self._hardware.within if is_near else self._hardware.between
        share = min(1, self._share * columns)
        up, down = self._cost.partial_bytes * share, self._cost.shared_bytes * share
        late = min(wire.one_way(up), wire.late(up))
        return Hop(wire.one_way(up) - late, late, wire.one_way(down), wire.latency)

    def _wire(self, rank: int, other: int) -> Wire:
        return self._hardware.within if self._nodes[rank] == self._nodes[other] else self._hardware.between

    def _node(self, row: int) -> Hashable:
        return self._nodes[self._grid.rank(row, 0)]

    def _slowdown(self, row: int) -> float:
        return self._compute.slowdown(self._busy[self._node(row)])
