"""The reduction on a model that only sums its patterns."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from parallel_nn.cluster import running
from parallel_nn.cluster.comm import point_to_point
from parallel_nn.cluster.train.coordinator import Coordinator
from parallel_nn.models.model import Model, Problem
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.runs import TrainingLog

pytestmark = pytest.mark.mpi(min_size=7)


class Summer(Model):
    initial = state = lambda self, *_: {}
    start = cost = load = predict = lambda self, *_: None

    def partial_spec(self, step):
        return (self.problem.shape[0] + 1,), np.float64

    def partial(self, batch, out):
        out[:-1], out[-1] = batch.patterns.flat().sum(axis=0), len(batch.picks)

    def update(self, total, step):
        self.total = total.copy()


def summed(where, values, lanes, route="tree"):
    patterns = Patterns(np.array(values, float).reshape(len(values), -1))

    def task(team):
        model = Summer(ModelSettings(lanes=lanes), Problem.of(patterns, 0))
        Coordinator(
            team, model, patterns, RunSettings(reduce=route), TrainingLog(), lambda collect, _: collect(None), False
        ).train({})
        return model.total

    return running.run(task, where)


def test_the_mean_is_over_patterns_and_not_over_ranks(on_each_count):
    for total, count in on_each_count(lambda where: summed(where, [1, 1, 1, 5], lanes=3)).values():
        assert total / count == 2


@pytest.mark.parametrize("route", ["tree", "star"])
@pytest.mark.parametrize("lanes", [4, 5, 11, 32])
def test_sums_that_cancel_are_the_same_on_any_number_of_ranks(on_each_count, route, lanes):
    values = np.random.default_rng(0).choice([1e16, 1, -1e16, 1], (lanes, 200))
    totals = list(on_each_count(lambda where: summed(where, values, lanes, route)).values())
    assert all(np.array_equal(total, totals[0]) for total in totals)


def test_long_messages_go_in_chunks(on_each_count, monkeypatch):
    monkeypatch.setattr(point_to_point, "CHUNK_BYTES", 20_000)
    values = np.arange(8 * 9001).reshape(8, -1)
    for total in on_each_count(lambda where: summed(where, values, lanes=8)).values():
        assert np.array_equal(total[:-1], values.sum(axis=0))


class Gatherer(Summer):
    def rows(self, batch):
        return {"x": batch.in_order().flat()}

    def keep(self, rows):
        self.total = rows["x"]


@pytest.mark.parametrize(("route", "dedicated"), [("tree", False), ("star", True), ("sharded", False)])
@pytest.mark.parametrize("count", [3, 1000])
def test_gathered_rows_are_in_the_patterns_order_and_each_is_sent_once(on_each_count, route, dedicated, count):
    patterns, settings = Patterns(np.arange(count * 500.0).reshape(count, -1)), {"dedicated_master": dedicated}

    def task(team):
        model, log = Gatherer(ModelSettings(lanes=11), Problem.of(patterns, 0)), TrainingLog()
        model.plan = replace(model.plan, gathers=True, elementwise=True, exact=True)
        coordinator = partial(Coordinator, team, model, patterns, RunSettings(reduce=route, **settings), log)
        coordinator(lambda collect, _: collect(None), False).train({})
        return model.total, sum(rank.bytes_sent for rank in log.timings)

    for rows, sent in on_each_count(partial(running.run, task)).values():
        assert np.array_equal(rows, patterns.x)
        assert sent < 1.01 * patterns.nbytes + 20_000
