import numpy as np
import pytest

from parallel_nn.data.in_memory import from_arrays
from parallel_nn.errors import InputError
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import train
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.running import RunSettings

pytestmark = pytest.mark.mpi(min_size=7)
RUNNING = [RunSettings(reduce="tree"), RunSettings(reduce="star"), RunSettings(dedicated_master=True)]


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


@pytest.mark.parametrize("running", RUNNING[:2])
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
    assert_same_bits(on_each_count, "elman", data, RunSettings(), **options)


@pytest.mark.parametrize("partition", ["patterns", "layers"])
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_every_cell_with_muon_bfloat16_both_directions_frames_and_augmenting(on_each_count, partition, cell):
    options = {"cell": cell, "partition": partition, "hidden": (9, 21), "bidirectional": True, "optimizer": "muon"}
    options |= {"precision": "bfloat16", "epochs": 2, "batch": 10, "lanes": 7, "augment": True}
    rng = np.random.default_rng(0)
    long = from_arrays([rng.normal(size=(rng.integers(5, 120), 2)) for _ in range(23)], np.arange(23) % 3, "classify")
    for data, task in ((long, "classify"), (images(23), "classify"), (ragged(23), "regress")):
        assert_same_bits(on_each_count, "elman", data, RunSettings(), task=task, **options)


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
