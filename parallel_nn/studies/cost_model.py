"""The analytical time T(p) of a training on p ranks.

A step is followed through the reduction's own schedule (`topology`): each row of the grid computes its whole
lanes, takes its children's partial results in order and passes its own on; the master updates; the weights go back
down, one message at a time. The widest column stands for all, with its exchanges added to its compute.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.point_to_point import NAP_SHARE, SPIN_SECONDS
from parallel_nn.cluster.train.coordinator import STRETCH_SECONDS
from parallel_nn.studies.constants import Hardware, Wire
from parallel_nn.studies.workload import Workload


@dataclass(frozen=True)
class CostModel:
    work: Workload
    hardware: Hardware
    steps: int
    route: str = "tree"
    dedicated: bool = False

    def seconds(self, nodes: Sequence[Hashable]) -> float:
        """The time of `steps` steps on ranks that lie on these nodes."""
        step = Step(self, nodes)
        first, steady = step.seconds()
        # Ranks confer after each epoch at least, and the step that follows overlaps with nothing.
        stretches = min(self.steps, self.steps / self.work.epoch_steps + self.steps * steady / STRETCH_SECONDS)
        return stretches * (first + step.conference()) + (self.steps - stretches) * steady

    def seconds_on(self, ranks: int, cores_per_node: int) -> float:
        """The same for ranks that fill one node after another."""
        return self.seconds([rank // cores_per_node for rank in range(ranks)])


class _Edge(NamedTuple):
    """What passes between a row and its parent, in seconds."""

    child: int
    early: float
    """Of the partial results, what can travel while the parent is busy."""
    late: float
    """The rest, and the merges that follow."""
    down: float
    acknowledgement: float


class Step:
    """The terms of one step on one grid of ranks."""

    def __init__(self, model: CostModel, nodes: Sequence[Hashable]) -> None:
        self._model, self._work, self._nodes = model, model.work, nodes
        self._compute, self._cost = model.hardware.compute, model.work.cost
        self.grid = model.work.grid(len(nodes), model.dedicated)
        self._busy = Counter(nodes[: self.grid.size])
        self._parts = max(map(len, self.grid.parts))
        self._share = self._parts / model.work.parts
        self._patterns = model.work.step_patterns(model.steps)
        self._merge = self._compute.merge(self._cost.partial_bytes * self._share)
        # Thousands of ranks have only a few different shares and messages.
        self._working, self._message = cache(self._lanes_seconds), cache(self._message_seconds)
        self.update = self._compute.update(self._cost.update_flops * self._share)
        self.update *= self._slowdown(0) if self.grid.columns > 1 else 1

    def seconds(self) -> tuple[float, float]:
        """A step that all ranks begin together, and a step in a row of steps."""
        rows = range(self.grid.rows)
        own = [self.computing(row) + self.exchanging(row) for row in rows]
        edges = [self._edges(row) for row in rows]
        clocks, ends = [0.0] * len(rows), []
        for _ in range(3):
            self._reduce(clocks, own, edges)
            clocks[0] += self.update
            self._share_weights(clocks, edges)
            ends.append(max(clocks))
        return ends[0], ends[2] - ends[1]

    def conference(self) -> float:
        """Statuses go up a binomial tree over all ranks, idle ones too, and orders come down."""
        return sum(self._wire(0, child).conference for child in topology.children(0, len(self._nodes), "tree"))

    def computing(self, row: int) -> float:
        return self._working(len(self.grid.lanes[row])) * self._slowdown(row)

    def _lanes_seconds(self, lanes: int) -> float:
        if not lanes:
            return 0.0
        work = self._work
        flops = work.flops(self._model.steps, lanes, work.parts)
        more_merges = 0 if work.exact else max(0, lanes - round(flops / self._compute.lane_flops))
        if work.pipelined:
            return self._pipeline(self._compute.partial(flops) + more_merges * self._merge / self._share)
        return self._compute.partial(flops * self._share) + more_merges * self._merge

    def exchanging(self, row: int) -> float:
        """A swap is a message to each of the c - 1 other columns. Each group of lanes makes all but the empty ones."""
        work, lanes, columns = self._work, self.grid.lanes[row], self.grid.columns
        if columns == 1 or not lanes:
            return 0.0
        groups = len(topology.subtrees(lanes, work.lanes, work.together))
        patterns = self._patterns * len(lanes) / work.lanes / groups
        calls = [(count * (groups if size else 1), patterns * size * self._share) for count, size in self._cost.swaps]
        calls += [(count * groups, patterns * size * self._share**2) for count, size in self._cost.scatters]
        nodes = self._nodes[self.grid.rank(row, 0) : self.grid.rank(row + 1, 0)]
        near, hardware = nodes.count(nodes[0]), self._model.hardware
        within = sum(count * hardware.within.one_way(size) for count, size in calls)
        between = sum(count * hardware.between.one_way(size * near) for count, size in calls)
        return (near - 1) * within + (columns - near) * between + self._passing(patterns * groups / len(lanes))

    def _pipeline(self, whole: float) -> float:
        """m lanes through stages take (all stages + (m - 1) x the slowest stage) / m."""
        shares = [sum(self._cost.stage_shares[part] for part in parts) for parts in self.grid.parts]
        lanes = self._work.lanes
        return whole * (sum(shares) + (lanes - 1) * max(shares)) / lanes

    def _passing(self, patterns: float) -> float:
        """In a pipeline, the first lane crosses every boundary, and each later one holds up the busiest stage."""
        if not self._work.pipelined:
            return 0.0
        size = patterns * self._cost.stage_bytes
        hops = [self._wire(rank, rank + 1).one_way(size) for rank in range(self.grid.columns - 1)]
        return 2 * (sum(hops) + (self._work.lanes - 1) * max(hops) * min(2, len(hops)))

    def _edges(self, row: int) -> list[_Edge]:
        grid, route = self.grid, self._model.route
        edges, height = [], self._height(grid.lanes[row].start, grid.lanes[row].stop)
        node = self._nodes[grid.rank(row, 0)]
        for child in topology.children(row, grid.rows, route):
            messages = topology.messages(grid, child, route, self._work.exact)
            merged = self._height(grid.lanes[row].start, messages[-1].stop)
            merges, height = height + len(messages) - merged, merged
            is_near = self._nodes[grid.rank(child, 0)] == node
            early, late, *back = self._message(is_near, 1 if is_near else min(grid.columns, self._busy[node]))
            edges.append(_Edge(child, len(messages) * early, len(messages) * late + merges * self._merge, *back))
        return edges

    def _message_seconds(self, is_near: bool, columns: int) -> tuple[float, float, float, float]:
        """The times of an `_Edge` with one partial result, on a link that so many columns of the grid share."""
        wire = self._model.hardware.within if is_near else self._model.hardware.between
        up, down = (
            size * min(1, self._share * columns) for size in (self._cost.partial_bytes, self._cost.shared_bytes)
        )
        late = min(wire.one_way(up), wire.late(up))
        return wire.one_way(up) - late, late, wire.one_way(down), wire.latency

    def _height(self, start: int, stop: int) -> int:
        """How many partial results a run of lanes comes to."""
        return (
            min(1, stop - start) if self._work.exact else len(topology.subtrees(range(start, stop), self._work.lanes))
        )

    def _reduce(self, clocks: list[float], own: list[float], edges: list[list[_Edge]]) -> None:
        for row in reversed(range(len(clocks))):
            clock, link_free, arrived = clocks[row] + own[row], 0.0, {}
            for edge in sorted(edges[row], key=lambda edge: clocks[edge.child]):
                link_free = arrived[edge.child] = max(link_free, clocks[edge.child]) + edge.early
            for edge in edges[row]:
                clock = max(clock, arrived[edge.child]) + self._waking(abs(clock - arrived[edge.child])) + edge.late
            clocks[row] = clock

    def _share_weights(self, clocks: list[float], edges: list[list[_Edge]]) -> None:
        for row, own in enumerate(edges):
            for edge in reversed(own):
                if self._cost.shared_bytes:
                    clocks[edge.child] = clocks[row] + self._waking(clocks[row] - clocks[edge.child]) + edge.down
                    clocks[row] = clocks[edge.child] + edge.acknowledgement
                else:
                    clocks[edge.child] = clocks[0] - self.update

    def _waking(self, waited: float) -> float:
        """A rank that has waited long naps, as `point_to_point.poll` has it, and answers half a nap late."""
        return 0.0 if waited < SPIN_SECONDS else min(waited * NAP_SHARE, self._model.hardware.longest_nap) / 2

    def _wire(self, rank: int, other: int) -> Wire:
        hardware = self._model.hardware
        return hardware.within if self._nodes[rank] == self._nodes[other] else hardware.between

    def _slowdown(self, row: int) -> float:
        return self._compute.slowdown(self._busy[self._nodes[self.grid.rank(row, 0)]])
