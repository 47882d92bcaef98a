import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.topology import Grid
from parallel_nn.cluster.train.balancing import rebalanced
from parallel_nn.cluster.train.lanes import BatchSchedule, LaneAssignment
from parallel_nn.cluster.update.catalogue import STRATEGIES
from parallel_nn.cluster.update.schedule import Collect, Compute, LaneTree, Post
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs import ranks
from parallel_nn.jobs.training import untrained
from parallel_nn.models import catalogue
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.running import RunSettings

quick = settings(max_examples=150, deadline=None, derandomize=True)


def tree(lanes):
    """The lanes' tree, straight from its definition."""
    if len(lanes) == 1:
        return lanes[0]
    half = 2 ** int(np.ceil(np.log2(len(lanes))) - 1)
    return tree(lanes[:half]), tree(lanes[half:])


@quick
@given(st.integers(1, 70), st.integers(1, 40), st.sampled_from(["tree", "star"]), st.booleans())
def test_the_schedules_of_any_grid_merge_in_the_sequential_runs_tree(lanes, count, route, dedicated):
    grid = Grid.of(count, lanes, 1, dedicated=dedicated)
    schedules = [STRATEGIES[route].schedule(LaneTree(lanes, False, 4), grid, row) for row in range(grid.rows)]

    def passed_on(row, receiver):
        """Perform a row's operations on nested pairs in place of sums."""
        buffers = {}

        def put(partials, values):
            for (_, slot, merges), value in zip(partials, values, strict=True):
                buffers[slot] = value
                for upper in merges:
                    buffers[upper - 1] = buffers[upper - 1], buffers.pop(upper)

        for operation in schedules[row]:
            match operation:
                case Compute(partials):
                    put(partials, [tree(partial.lanes) for partial in partials])
                case Collect(sources):
                    for source in sources:
                        put(source.partials, passed_on(source.row, row))
                case Post(target, posted):
                    assert (target, posted) == (receiver, len(buffers))
        return [buffers[slot] for slot in sorted(buffers)]

    assert passed_on(0, None) == [tree(range(lanes))]


@quick
@given(st.integers(4, 90), st.integers(1, 40), st.integers(1, 11), st.integers(1, 5), st.sampled_from([0, 0.3]))
def test_an_epoch_gives_every_pattern_once_in_the_same_batches_on_any_ranks(count, batch, lanes, holders, validation):
    data = from_arrays(np.arange(count)[:, None], np.arange(count) % 2, "classify")
    model = untrained("elman", ElmanSettings(batch=batch, lanes=lanes, validation=validation), data)

    def batches(runs):
        numbers = [LaneAssignment(model).numbers(run) for run in runs]
        schedules = [
            BatchSchedule(model, run, data.train.select(own), own) for run, own in zip(runs, numbers, strict=True)
        ]
        steps = range(2 * model.plan.epoch_steps)
        return [[int(x) for part in schedules for x in part.batch(step).patterns.flat()[:, 0]] for step in steps]

    alone = batches([range(lanes)])
    assert alone == batches(topology.split(lanes, holders))
    for epoch in (alone[: model.plan.epoch_steps], alone[model.plan.epoch_steps :]):
        assert sorted(x for step in epoch for x in step) == list(range(count))
        assert all(len(step) == model.plan.batch for step in epoch[: model.plan.training_steps - 1])


def test_a_rank_at_half_speed_keeps_a_third_of_the_lanes():
    assert rebalanced(topology.split(16, 2), [1.0, 2.0], 0) == (range(11), range(11, 16))


def test_lanes_stay_when_moving_them_would_not_pay():
    assert rebalanced(topology.split(16, 2), [1.0, 1.1], 0) is None
    assert rebalanced(topology.split(16, 2), [1.0, 2.0], moving_seconds=5) is None


@pytest.mark.parametrize(("patterns", "epochs", "cores", "expected"), [(100, 1, 8, 1), (60_000, 10, 4, 4)])
def test_ranks_are_started_only_where_they_help(patterns, epochs, cores, expected):
    model = catalogue.build("elman", ElmanSettings(epochs=epochs), Problem(patterns, (28, 28), 10))
    assert ranks.for_training(model, Patterns(np.zeros((patterns, 28, 28), "u1")), RunSettings(), cores) == expected
