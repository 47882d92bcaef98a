"""The sharded schedule, performed on nested pairs in place of sums."""

from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.update import halving
from parallel_nn.cluster.update.schedule import INBOX, Compute, Keep, LaneTree, Meet, MergeSlices, Swap, Update
from tests.cluster.test_routes import tree

ELEMENTS = 37


class Node:
    """A crew's buffers, whose operations its first row performs for all members."""

    def __init__(self, grid, crew, schedules):
        self.buffers = defaultdict(lambda: [None] * ELEMENTS)
        self.total, self.updated = self.buffers[halving.total_buffer(grid, crew)], False
        for member, row in enumerate(crew):
            (compute,) = (operation for operation in schedules[row] if isinstance(operation, Compute))
            for lanes, slot, merges in compute.partials:
                self.buffers[member, slot][:] = [tree(lanes)] * ELEMENTS
                for upper in merges:
                    self.merge((member, upper - 1), (member, upper), slice(None))
        for row in crew:
            for operation in (each for each in schedules[row] if isinstance(each, MergeSlices)):
                for left, right in (merge for level in operation.levels for merge in level):
                    self.merge(left, right, operation.span.of(ELEMENTS))

    def merge(self, left, right, span):
        self.buffers[left][span] = zip(self.buffers[left][span], self.buffers[right][span], strict=True)

    def perform(self, row, operations, mail):
        for operation in operations:
            if isinstance(operation, Swap):
                sent, received = operation.sent_span.of(ELEMENTS), operation.received_span.of(ELEMENTS)
                mail[row, operation.row] += [self.buffers[buffer][sent] for buffer in operation.sent]
                for buffer in operation.received:
                    while not mail[operation.row, row]:
                        yield
                    self.buffers[buffer][received] = mail[operation.row, row].pop(0)
                for left, right in operation.merges:
                    self.merge(left, right, received)
            elif isinstance(operation, Keep):
                span = operation.span.of(ELEMENTS)
                self.total[span] = self.buffers[operation.source][span]
            self.updated |= isinstance(operation, Update)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(2, 70), st.lists(st.integers(0, 2), min_size=2, max_size=40), st.booleans(), st.booleans())
def test_every_element_is_merged_in_the_sequential_runs_tree(lanes, nodes, dedicated, replicated):
    grid = Grid.of(len(nodes), lanes, 1, dedicated=dedicated)
    crews, mail = topology.crews(grid, nodes), defaultdict(list)
    schedules = halving.schedules(LaneTree(lanes, False, 4, True, replicated), grid, crews)
    held = [Node(grid, crew, schedules) for crew in crews]
    rows = [node.perform(crew[0], schedules[crew[0]], mail) for node, crew in zip(held, crews, strict=True)]
    for _ in range(40):
        rows = [row for row in rows if next(row, "done") is None]
    assert not rows
    assert not any(mail.values())
    assert [node.updated for node in held] == [True] + [replicated] * (len(crews) - 1)
    assert all(node.total == [tree(range(lanes))] * ELEMENTS for node in held if node.updated)
    for crew in crews:
        assert len({sum(isinstance(operation, Meet) for operation in schedules[row]) for row in crew}) == 1
    slots = [slot for node in held for member, slot in node.buffers if member != INBOX]
    assert max(slots) < 2 * lanes.bit_length()


def test_a_rank_sends_under_two_partial_results_a_step():
    grid = Grid.of(16, 64, 1)
    for operations in halving.schedules(LaneTree(64, False, 4, True, True), grid, topology.crews(grid, range(16))):
        swaps = [operation for operation in operations if isinstance(operation, Swap)]
        assert sum(len(swap.sent) / swap.sent_span.pieces for swap in swaps) == 2 * 15 / 16
