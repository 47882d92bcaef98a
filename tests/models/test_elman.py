import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn import kernels
from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import arrays_like, from_arrays
from parallel_nn.errors import InputError
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import train, untrained
from parallel_nn.models.elman.gradients import DROPOUT, dropout_mask
from parallel_nn.settings.elman import ElmanSettings
from tests.reference import elman as naive

PLAIN_STEP = {"optimizer": "sgd", "momentum": 0, "clip": 0, "learning_rate": 64, "epochs": 1, "batch": 1000}
PLAIN_STEP |= {"warmup": 0, "precision": "float32", "augment": False}


def fit(data, start_from=None, **options):
    return train("elman", ElmanSettings(**options), data, placement=Placement(1), start_from=start_from, review=False)


def sequences(task, count=7, steps=5, inputs=3, ragged=False, seed=0):
    rng = np.random.default_rng(seed)
    x = [rng.normal(2, 3, (rng.integers(1, steps + 1) if ragged and i else steps, inputs)) for i in range(count)]
    y = {
        "classify": np.arange(count) % 3,
        "regress": rng.normal(5, 2, (count, 2)),
        "per-step": [rng.normal(size=(len(sequence), 2)) for sequence in x],
    }[task]
    return x, y, from_arrays(x, y, "classify" if task == "classify" else "regress")


def random_state(data, options):
    """With no weight left at zero, where it would hide an error."""
    state, rng = untrained("elman", ElmanSettings(**options), data).initial(data.train), np.random.default_rng(1)
    for name, values in state.items():
        if "bias" in name or "readout" in name:
            state[name] = values + rng.uniform(-0.3, 0.3, values.shape).astype(np.float32)
    return state, {name[8:]: values.astype(float) for name, values in state.items() if name.startswith("weights/")}


def measured_gradient(data, options):
    """From one step of plain descent, which goes through all of the product's loop."""
    options = {"task": data.encoding.purpose, **PLAIN_STEP, **options}
    state, before = random_state(data, options)
    after = fit(data, state, **options).weights
    learned = [name for name in before if not name.endswith(("_shift", "_scale", "_profile"))]
    return before, {name: (before[name] - after[name]) / options["learning_rate"] for name in learned}


def mean_gradient(w, x, y, activation="tanh", per_step=False, cut=0, masks=None, weights=None):
    masks, weights = masks or [None] * len(x), np.ones(len(x)) if weights is None else weights
    each = [naive.gradient(w, x[i], y[i], activation, per_step, cut, masks[i], weights[i]) for i in range(len(x))]
    return {name: sum(g[name] for g in each) / (sum(map(len, x)) if per_step else sum(weights)) for name in each[0]}


def assert_close(actual, expected, tolerance=2e-5):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, atol=tolerance * max(np.abs(values).max(), 0.1), err_msg=name)


RULES = {0: {}, 2: {"truncate": 2}, 1: {"rule": "elman"}}


@pytest.mark.parametrize(
    ("cut", "activation", "hidden", "task"),
    list(itertools.product(RULES, naive.UNITS, [(19,), (5, 67, 7)], ["classify", "regress", "per-step"])),
)
def test_gradient_matches_naive_code_and_finite_differences(cut, activation, hidden, task):
    x, y, data = sequences(task, ragged=True)
    per_step = task == "per-step"
    w, gradient = measured_gradient(data, {"activation": activation, "hidden": hidden, "lanes": 3, **RULES[cut]})
    assert_close(gradient, mean_gradient(w, x, y, activation, per_step, cut))

    frozen = [naive.forward(w, sequence, activation)[0] for sequence in x]

    def loss(moved):
        tops = [naive.forward(moved, x[i], activation, cut=cut, frozen=frozen[i])[1] for i in range(len(x))]
        losses = [naive.loss_and_error(w, naive.read_out(moved, top, per_step), y[i])[0] for i, top in enumerate(tops)]
        return sum(losses) / (sum(map(len, x)) if per_step else len(x))

    for name, values in gradient.items():
        along = np.random.default_rng(2).normal(size=values.shape)
        slope = (loss(w | {name: w[name] + 1e-7 * along}) - loss(w | {name: w[name] - 1e-7 * along})) / 2e-7
        assert (values * along).sum() == pytest.approx(slope, rel=1e-3, abs=1e-4), name


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(3, 40), st.integers(1, 9), st.sampled_from([1, 5, 16, 17, 100, 531])),
    hidden=st.lists(st.sampled_from([4, 15, 16, 33, 48, 80, 130, 256]), min_size=1, max_size=2),
    readout=st.sampled_from(["last", "mean", "max", "both", "all"]),
    lanes=st.integers(1, 9),
    partition=st.sampled_from(["patterns", "grid", "layers"]),
    ragged=st.booleans(),
)
def test_gradient_is_right_at_any_size_and_partition(shape, hidden, readout, lanes, partition, ragged):
    x, y, data = sequences("classify", *shape, ragged)
    w, gradient = measured_gradient(
        data, {"hidden": hidden, "readout": readout, "lanes": lanes, "partition": partition}
    )
    assert_close(gradient, mean_gradient(w, x, y))


@pytest.mark.parametrize("task", ["classify", "per-step"])
@pytest.mark.parametrize("partition", ["patterns", "neurons"])
def test_gradient_follows_the_dropout_masks(task, partition):
    x, y, data = sequences(task, ragged=True)
    w, gradient = measured_gradient(data, {"hidden": (9, 18), "dropout": 0.4, "partition": partition})
    keys = [kernels.random.key(0, DROPOUT, 0, layer) for layer in range(2)]
    masks = [dropout_mask(key, np.arange(len(x)), units, 0.4) for key, units in zip(keys, (9, 18), strict=True)]
    assert_close(gradient, mean_gradient(w, x, y, per_step=task == "per-step", masks=list(zip(*masks, strict=True))))


def test_dropout_hides_its_share_and_keeps_the_mean():
    mask = dropout_mask(np.uint64(7), np.arange(500), 200, 0.3)
    assert (mask == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)
    assert np.abs((mask == 0).mean(axis=0) - 0.3).max() < 0.1


@pytest.mark.parametrize(("given_as", "weights"), [("balanced", [7 / 9, 7 / 6, 7 / 6]), ("1,0,5", [1, 0, 5])])
def test_class_weights_scale_each_patterns_loss(given_as, weights):
    x, y, data = sequences("classify")
    w, gradient = measured_gradient(data, {"hidden": 6, "class_weights": given_as})
    assert_close(gradient, mean_gradient(w, x, y, weights=np.array(weights)[y]))


@pytest.mark.parametrize("feed", ["rows", "columns", "whole"])
@pytest.mark.parametrize("colour", [(), (3,)])
def test_an_image_is_fed_as_asked(feed, colour):
    from parallel_nn.settings.data import DataSettings

    images, y = np.random.default_rng(0).integers(0, 256, (6, 9, 21, *colour), np.uint8), np.arange(6) % 2
    data = from_arrays(images, y, "classify", settings=DataSettings(colour=bool(colour)))
    fed = {"rows": images, "columns": images.swapaxes(1, 2), "whole": images[:, None]}[feed]
    w, gradient = measured_gradient(data, {"hidden": 7, "feed": feed})
    assert_close(gradient, mean_gradient(w, fed.reshape(6, fed.shape[1], -1), y))


@pytest.mark.parametrize(("optimizer", "rate"), [("adam", 0.01), ("sgd", 0.3)])
def test_the_optimisers_match_naive_code(optimizer, rate):
    x, y, data = sequences("classify")
    options = {
        "hidden": 11,
        "precision": "float32",
        "optimizer": optimizer,
        "learning_rate": rate,
        "epochs": 6,
        "clip": 0.2,
    }
    state, w = random_state(data, options)
    expected = naive.descend(w, lambda w: mean_gradient(w, x, y), 6, optimizer, rate, 0.9, 0.2, 0.1)
    assert_close(dict(fit(data, state, weight_decay=0.1, **options).weights), expected, 1e-4)


@pytest.mark.parametrize("activation", naive.UNITS)
@pytest.mark.parametrize("task", ["classify", "regress", "per-step"])
def test_answers_match_naive_code_whatever_the_neighbours(activation, task):
    x, _, data = sequences(task, count=300, ragged=True)
    run = fit(data, task=data.encoding.purpose, activation=activation, hidden=(21, 9), epochs=1)
    model, name = pickle.loads(pickle.dumps(loaded(run))), "probabilities" if task == "classify" else "prediction"
    expected = [naive.answer(run.weights, sequence, activation, task == "per-step") for sequence in x]
    together = predict(model, data.train)[name]
    np.testing.assert_allclose(together, np.vstack(expected), atol=2e-5)
    alone = [predict(model, data.train.select(slice(i, i + 1)))[name] for i in range(len(x))]
    assert np.array_equal(together, np.vstack(alone))


@pytest.mark.parametrize("task", ["classify", "per-step"])
def test_a_sequence_fed_in_halves_with_its_state_gives_the_same_answer(task):
    x, _, data = sequences(task, steps=9)
    model, x = loaded(fit(data, task=data.encoding.purpose, hidden=(8, 5), epochs=3)), np.array(x)
    name = "probabilities" if task == "classify" else "prediction"
    _, state = model.advance(arrays_like(x[:, :4], data.encoding, any_length=True))
    later, _ = model.advance(arrays_like(x[:, 4:], data.encoding, any_length=True), state)
    whole = predict(model, data.train)[name]
    np.testing.assert_allclose(later[name], whole if task == "classify" else whole[:, 4:], atol=1e-6)


def test_threads_can_share_a_model():
    _, _, data = sequences("classify", count=400, steps=30)
    model = loaded(fit(data, epochs=1))
    parts = [data.train.select(slice(i, None, 4)) for i in range(4)] * 5
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda part: predict(model, part)["probabilities"], parts))
    assert all(np.array_equal(a, predict(model, part)["probabilities"]) for a, part in zip(answers, parts, strict=True))


def test_another_thread_takes_no_copy_of_the_weights():
    data = from_arrays(np.random.default_rng(0).normal(size=(4, 40_000)), [0, 1, 0, 1], "classify")
    model = loaded(fit(data, epochs=1, hidden=(128,)))
    tracemalloc.start()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(predict, model, data.train).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 40_000 * 128 / 3


def test_float32_and_float64_inputs_give_the_same_bits():
    x, y = np.random.default_rng(0).normal(3, 2, (20, 4, 18)).astype(np.float32), np.arange(20) % 2
    single, double = (fit(from_arrays(v, y, "classify"), epochs=2) for v in (x, x.astype(float)))
    assert single.weights_sha256 == double.weights_sha256


def test_inputs_with_a_huge_offset_are_still_learned():
    x = np.random.default_rng(0).normal(size=(200, 3))
    run = fit(from_arrays(x * 0.01 + 1e8 + 0.3, x[:, 0] > 0, "classify"), epochs=30)
    assert run.figures["train_accuracy"] > 0.95


def test_early_stopping_keeps_the_best_weights():
    _, _, data = sequences("classify", count=60)  # the labels are noise, so validation soon gets worse
    options = {"validation": 0.3, "schedule": "constant", "learning_rate": 0.01, "patience": 4}
    run = fit(data, epochs=200, **options)
    best = int(np.argmin([epoch["validation_loss"] for epoch in run.log.history])) + 1
    assert len(run.log.history) == best + 4
    assert run.weights_sha256 == fit(data, epochs=best, **options).weights_sha256


@pytest.mark.parametrize("rate", [1e4, 1e25])
def test_divergence_names_the_learning_rate(rate):
    with pytest.raises(InputError, match=r"diverged.*Lower --learning-rate"):
        fit(sequences("regress")[2], task="regress", optimizer="sgd", clip=0, learning_rate=rate, activation="relu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": "neurons", "lanes": 2}, "--partition grid"),
        ({"partition": "patterns", "blocks": 2}, "neurons or grid"),
        ({"hidden": 3, "blocks": 4}, "--blocks 4 is more"),
        ({"rule": "elman", "truncate": 3}, "nothing to cut"),
        ({"class_weights": "1,2"}, "2 weights for 3 classes"),
        ({"class_weights": "1,-2,1"}, "--class-weights must"),
        ({"hidden": (32768, 32768)}, "above the limit"),
        ({"hidden": "12,0"}, "--hidden must be at least 1"),
        ({"epochs": 2.5}, "whole number"),
        ({"learning_rate": "nan"}, "finite"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(sequences("classify")[2], **options)
