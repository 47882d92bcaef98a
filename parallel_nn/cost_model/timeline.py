"""Following each row's clock through the operations that the update strategy gives it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import assert_never

from parallel_nn.cluster.update.schedule import (
    Collect,
    Compute,
    Keep,
    Meet,
    MergeSlices,
    Operation,
    Post,
    ShareWeights,
    Swap,
    Update,
)
from parallel_nn.cost_model.prices import Prices


class Timeline:
    def __init__(self, schedules: Sequence[Sequence[Operation]], prices: Prices) -> None:
        """`schedules` has each row's operations in one step."""
        self._schedules, self._prices = schedules, prices
        self._computing = [prices.computing(row) for row in range(len(schedules))]
        self._clocks = [0.0] * len(schedules)
        self._reduced_at = 0.0

    def run_step(self) -> float:
        """The time at which the last row ends one more step."""
        self._done = [0] * len(self._schedules)
        """How many of its operations each row has performed."""
        self._posted_at: dict[tuple[int, int], float] = {}
        """By sender and receiver."""
        self._has_weights: set[int] = set()
        self._meeting: defaultdict[int, set[int]] = defaultdict(set)
        """By a crew's first row, the rows that wait at its barrier."""
        self._released: set[int] = set()
        self._swaps: defaultdict[tuple[int, int], list[float]] = defaultdict(list)
        """By sender and receiver, when each swap that is not yet taken began."""
        self._swapping: set[int] = set()
        waiting = list(range(len(self._schedules)))
        while waiting:
            # Results flow towards row 0 and weights away from it, so passes in alternate directions end soonest.
            before = self._progress()
            waiting = [row for row in reversed(waiting) if not self._advance(row)]
            assert self._progress() != before, "the rows of this schedule wait for each other"
        return max(self._clocks)

    def _progress(self) -> tuple[int, int, int]:
        return sum(self._done), len(self._released), len(self._swapping)

    def _advance(self, row: int) -> bool:
        """Take a row as far as it can go without waiting for another. Returns whether it has ended its step."""
        for operation in self._schedules[row][self._done[row] :]:
            if not self._perform(row, operation):
                return False
            self._done[row] += 1
        return True

    def _perform(self, row: int, operation: Operation) -> bool:
        """Move the clocks, unless another row has yet to get far enough. Returns whether it did."""
        match operation:
            case Compute():
                self._clocks[row] += self._computing[row]
            case Collect():
                return self._collect(row, operation)
            case Post():
                self._posted_at[row, operation.row] = self._clocks[row]
            case Update():
                self._reduced_at = self._clocks[row]
                self._clocks[row] += self._prices.update(operation.members)
            case ShareWeights():
                return self._share_weights(row, operation)
            case Meet():
                return self._meet(row, operation)
            case MergeSlices():
                self._clocks[row] += self._prices.merging_slices(operation)
            case Swap():
                return self._swap(row, operation)
            case Keep():
                self._clocks[row] += self._prices.merge / operation.span.pieces
            case _:
                assert_never(operation)
        return True

    def _meet(self, row: int, operation: Meet) -> bool:
        crew, clocks = operation.crew, self._clocks
        if row not in self._released:
            self._meeting[crew.start].add(row)
            if len(self._meeting[crew.start]) < len(crew):
                return False
            last, cost = max(clocks[crew.start : crew.stop]), self._prices.meeting(len(crew))
            for member in self._meeting.pop(crew.start):
                clocks[member] = last + self._prices.waking(last - clocks[member]) + cost
            self._released.update(crew)
        self._released.remove(row)
        return True

    def _swap(self, row: int, operation: Swap) -> bool:
        """Both directions of a link carry their messages at once."""
        prices, clock = self._prices, self._clocks[row]
        inviting = prices.inviting(row, operation)
        if (operation.sent or inviting is not None) and row not in self._swapping:
            self._swaps[row, operation.row].append(clock)
        self._swapping.add(row)
        if operation.received or inviting is not None:
            if not self._swaps[operation.row, row]:
                return False
            began = self._swaps[operation.row, row].pop(0)
            began = began if inviting is None else max(began, clock) + inviting
            whole, late = prices.swapping(row, operation) if operation.received else (0.0, 0.0)
            merging = len(operation.merges) * prices.merge / operation.received_span.pieces
            self._clocks[row] = max(clock + late, began + whole) + prices.waking(began - clock) + merging
        self._swapping.remove(row)
        return True

    def _collect(self, row: int, operation: Collect) -> bool:
        prices, posted_at = self._prices, self._posted_at
        if any((source.row, row) not in posted_at for source in operation.sources):
            return False
        # What can travel early shares the receiver's link, in the order in which it was posted.
        link_free_at, arrived_at = 0.0, {}
        for sender, partials in sorted(operation.sources, key=lambda source: posted_at[source.row, row]):
            link_free_at = max(link_free_at, posted_at[sender, row]) + len(partials) * prices.hop(row, sender).early
            arrived_at[sender] = link_free_at
        clock = self._clocks[row]
        for sender, partials in operation.sources:
            merges = sum(len(partial.merges) for partial in partials)
            taking = len(partials) * prices.hop(row, sender).late + merges * prices.merge
            clock = max(clock, arrived_at[sender]) + prices.waking(abs(clock - arrived_at[sender])) + taking
        self._clocks[row] = clock
        return True

    def _share_weights(self, row: int, operation: ShareWeights) -> bool:
        """The sender waits for each receiver, so both clocks move here."""
        prices, clocks = self._prices, self._clocks
        if operation.source is not None and row not in self._has_weights:
            return False
        if not all(self._is_at_sharing(target) for target in operation.targets):
            return False
        for target in operation.targets:
            if prices.shares_weights:
                hop = prices.hop(row, target)
                clocks[target] = clocks[row] + prices.waking(clocks[row] - clocks[target]) + hop.weights
                clocks[row] = clocks[target] + hop.acknowledgement
            else:  # nothing comes back, and a row goes on once its results have been taken
                clocks[target] = max(clocks[target], self._reduced_at)
            self._has_weights.add(target)
        return True

    def _is_at_sharing(self, row: int) -> bool:
        return isinstance(self._schedules[row][self._done[row]], ShareWeights)
