import numpy as np
import pytest

from parallel_nn.cluster.comm import shared_memory
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.train import scatter
from parallel_nn.cluster.update import sharded
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.errors import InputError
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import train
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.running import RunSettings

pytestmark = pytest.mark.mpi(min_size=7)
SHARDED = RunSettings(reduce="sharded")
RUNNING = [RunSettings(reduce="tree"), SHARDED, RunSettings(reduce="star")]
RUNNING += [RunSettings(reduce=route, dedicated_master=True) for route in ("tree", "sharded")]


def images(count, task="classify"):
    rng = np.random.default_rng(0)
    return from_arrays(rng.integers(0, 256, (count, 5, 19), np.uint8), np.arange(count) % 3, task)


def ragged(count):
    rng = np.random.default_rng(0)
    x = [rng.normal(size=(rng.integers(1, 7), 3)) for _ in range(count)]
    return from_arrays(x, [rng.normal(size=(len(sequence), 2)) for sequence in x], "regress")


def assert_same_bits(on_each_count, model, data, running, **options):
    settings = settings_class(model)(**options)

    def job(where):
        run = train(model, settings, data, running=running, placement=where, review=False)
        assert run.figures["ranks"] == where.comm.size
        losses = [{name: value for name, value in epoch.items() if name != "seconds"} for epoch in run.log.history]
        return {name: values.tobytes() for name, values in run.state().items()}, losses

    results = list(on_each_count(job).values())
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("running", RUNNING)
@pytest.mark.parametrize(("count", "batch", "lanes"), [(101, 40, 16), (50, 16, 7), (3, 2, 8), (64, 64, 2), (37, 9, 13)])
def test_elman_on_uneven_lanes_short_batches_and_few_patterns(on_each_count, running, count, batch, lanes):
    assert_same_bits(on_each_count, "elman", images(count), running, hidden=21, epochs=2, batch=batch, lanes=lanes)


@pytest.mark.parametrize("running", [*RUNNING[:3], RUNNING[-1]])
@pytest.mark.parametrize("rule", ["hebb", "projection"])
@pytest.mark.parametrize("count", [2, 71])
def test_hopfield(on_each_count, running, rule, count):
    assert_same_bits(on_each_count, "hopfield", images(count, "store"), running, rule=rule, lanes=13)


@pytest.mark.parametrize(
    "partition",
    [
        {"partition": "patterns", "lanes": 6},
        {"partition": "neurons", "blocks": 7},
        {"partition": "layers", "lanes": 3},
        {"partition": "grid", "lanes": 3, "blocks": 3},
    ],
    ids=lambda options: options["partition"],
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rule": "elman", "activation": "logistic", "optimizer": "sgd", "feed": "whole"},
        {"task": "regress", "dropout": 0.2, "truncate": 3, "validation": 0.25, "patience": 1, "weight_decay": 0.1},
    ],
    ids=["plain", "classic", "ragged"],
)
def test_elman_under_each_partition(on_each_count, partition, options):
    data = ragged(23) if "task" in options else images(23)
    options = {"hidden": (9, 37, 7, 18), "epochs": 2, "batch": 10, **partition, **options}
    assert_same_bits(on_each_count, "elman", data, SHARDED, **options)


@pytest.mark.parametrize("partition", ["patterns", "layers"])
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_every_cell_with_muon_bfloat16_both_directions_frames_and_augmenting(on_each_count, partition, cell):
    options = {"cell": cell, "partition": partition, "hidden": (9, 21), "bidirectional": True, "optimizer": "muon"}
    options |= {"precision": "bfloat16", "epochs": 2, "batch": 10, "lanes": 7, "augment": True}
    rng = np.random.default_rng(0)
    long = from_arrays([rng.normal(size=(rng.integers(5, 120), 2)) for _ in range(23)], np.arange(23) % 3, "classify")
    for data, task in ((long, "classify"), (images(23), "classify"), (ragged(23), "regress")):
        assert_same_bits(on_each_count, "elman", data, SHARDED, task=task, **options)


@pytest.mark.parametrize("partition", ["patterns", "layers", "neurons"])
@pytest.mark.parametrize("lengths", [[150], [9, 30, 4, 17] * 5], ids=["log", "recordings"])
def test_a_class_at_each_step_with_drift_class_weights_and_validation(on_each_count, partition, lengths):
    rng = np.random.default_rng(0)
    x, y = [rng.normal(size=(n, 3)).cumsum(axis=0) for n in lengths], [rng.integers(3, size=n) for n in lengths]
    options = {"task": "classify-steps", "hidden": (9, 21), "class_weights": "balanced", "epochs": 2, "batch": 10}
    options |= {"blocks": 7} if partition == "neurons" else {"lanes": 7, "cell": "gru", "precision": "bfloat16"}
    data = from_arrays(x, y, "classify-steps", validation=0.25)
    assert_same_bits(on_each_count, "elman", data, SHARDED, partition=partition, validation=0.25, **options)


@pytest.mark.parametrize("nodes", [[0, 0, 2, 2, 2, 5, 5], [0, 1, 1, 1, 4, 5, 6], list(range(7))], ids=str)
def test_halving_between_nodes_of_any_sizes(on_each_count, monkeypatch, nodes):
    monkeypatch.setattr(Team, "nodes", property(lambda team: nodes[: team.size], lambda *_: None), raising=False)
    for running in (SHARDED, RUNNING[-1]):
        assert_same_bits(on_each_count, "elman", images(50), running, hidden=67, optimizer="muon", epochs=2, lanes=11)
        assert_same_bits(on_each_count, "hopfield", images(71, "store"), running, rule="hebb", thresholds="midpoint")


def test_a_node_without_room_for_a_window_uses_messages(on_each_count, monkeypatch):
    monkeypatch.setattr(shared_memory, "has_room", lambda size: False)
    monkeypatch.setattr(sharded, "SharedWindow", None)
    assert_same_bits(on_each_count, "elman", images(50), SHARDED, hidden=21, epochs=2, lanes=8)


@pytest.mark.parametrize("limit", [1, 1500, 3000])
def test_shares_reach_their_ranks_however_few_a_slave_may_relay(on_each_count, monkeypatch, limit):
    monkeypatch.setattr(scatter, "RELAYED_BYTES", limit)
    assert_same_bits(on_each_count, "elman", images(50), RUNNING[0], hidden=5, epochs=1, lanes=7)


def test_predictions(on_each_count):
    data = ragged(3500)
    model = loaded(train("elman", settings_class("elman")(task="regress", hidden=5), data, steps=2, review=False))
    expected = predict(model, data.train)["prediction"]
    for answers in on_each_count(lambda where: predict(model, data.train, where)).values():
        assert np.array_equal(answers["prediction"], expected)


@pytest.mark.parametrize("partition", ["patterns", "neurons", "layers"])
def test_all_ranks_stop_together_when_the_loss_overflows(on_each_count, partition):
    options = {"optimizer": "sgd", "clip": 0, "learning_rate": 1e20, "activation": "relu", "hidden": (8, 8)}
    settings = settings_class("elman")(task="regress", partition=partition, batch=8, **options)

    def job(where):
        with pytest.raises(InputError, match="diverged in epoch 1"):
            train("elman", settings, ragged(40), placement=where)

    on_each_count(job)
