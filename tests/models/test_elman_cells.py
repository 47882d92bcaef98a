"""Gated cells, both directions, frames, Muon and bfloat16, against naive code."""

import itertools
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn import kernels
from parallel_nn.errors import InputError
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import untrained
from parallel_nn.models.elman.gradients import DROPOUT, dropout_mask
from parallel_nn.models.elman.inputs.feeding import Draws, Feed
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.elman import ElmanSettings
from tests.models.test_elman import assert_close, fit, from_arrays, measured_gradient, random_state, sequences
from tests.processes import run
from tests.reference import recurrent as naive

CELLS = ["elman", "gru", "lstm"]


def assert_is_gradient(gradient, w, loss, tolerance=2e-3):
    for name, values in gradient.items():
        along = np.random.default_rng(2).normal(size=values.shape)
        slope = (loss(w | {name: w[name] + 1e-6 * along}) - loss(w | {name: w[name] - 1e-6 * along})) / 2e-6
        assert (values * along).sum() == pytest.approx(slope, abs=tolerance * np.linalg.norm(values) + 1e-7), name


def mean_loss(x, y, per_step=False, smoothing=0.0, masks=None, framing=()):
    def loss(w):
        outs = [naive.outputs(w, naive.frames(w, x[i], *framing), per_step, masks and masks[i]) for i in range(len(x))]
        total = sum(naive.summed_loss(w, out, target, smoothing) for out, target in zip(outs, y, strict=True))
        return total / (sum(map(len, x)) if per_step else len(x))

    return loss


@pytest.mark.parametrize(
    ("cell", "bidirectional", "hidden", "task"),
    list(itertools.product(CELLS, [False, True], [(19,), (5, 33)], ["classify", "regress", "per-step"])),
)
def test_gradient_matches_finite_differences(cell, bidirectional, hidden, task):
    x, y, data = sequences(task, ragged=True)
    options = {"cell": cell, "bidirectional": bidirectional, "hidden": hidden, "lanes": 3}
    options |= {"classify": {"smoothing": 0.2, "readout": "all"}, "regress": {"readout": "max"}}.get(task, {})
    w, gradient = measured_gradient(data, options)
    assert_is_gradient(gradient, w, mean_loss(x, y, task == "per-step", options.get("smoothing", 0)))


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("task", ["classify", "per-step"])
def test_gradient_follows_dropout_through_both_directions_of_a_pipeline(cell, task):
    x, y, data = sequences(task, ragged=True)
    options = {"cell": cell, "bidirectional": True, "hidden": (9, 6), "dropout": 0.4, "partition": "layers"}
    w, gradient = measured_gradient(data, options)
    masks = [dropout_mask(kernels.random.key(0, DROPOUT, 0, n), np.arange(7), (18, 12)[n], 0.4) for n in range(2)]
    assert_is_gradient(gradient, w, mean_loss(x, y, task == "per-step", masks=list(zip(*masks, strict=True))))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(3, 70), st.integers(2, 9), st.sampled_from([1, 5, 16, 17, 531])),
    hidden=st.lists(st.sampled_from([4, 15, 16, 33, 90, 301]), min_size=1, max_size=2),
    cell=st.sampled_from(CELLS),
    bidirectional=st.booleans(),
    lanes=st.integers(1, 5),
)
def test_bfloat16_gives_the_float32_gradient_to_its_precision(shape, hidden, cell, bidirectional, lanes):
    data = sequences("classify", *shape, ragged=True)[2]
    options = {"hidden": hidden, "cell": cell, "bidirectional": bidirectional, "lanes": lanes, "readout": "both"}
    exact, rounded = (
        measured_gradient(data, options | {"precision": each, "partition": "patterns"})[1]
        for each in ("float32", "bfloat16")
    )
    errors = [np.linalg.norm(rounded[name] - values) / np.linalg.norm(values) for name, values in exact.items()]
    assert 1e-4 < max(errors) < 0.06


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_truncation_cuts_the_paths_that_bypass_the_recurrent_weights_too(cell):
    x = np.random.default_rng(0).normal(size=(6, 5, 2))
    x[:, 3:, 0] = 0
    x[3:, :, 0] = -x[:3, :, 0]  # the first input has the mean 0, and is silent in the last two steps
    data = from_arrays(x, np.arange(6) % 2, "classify")
    whole, cut = (measured_gradient(data, {"cell": cell, "readout": "last", "truncate": k})[1] for k in (None, 2))
    assert np.abs(cut["input_0"][0]).max() < 1e-7 < 1e-4 < np.abs(whole["input_0"][0]).max()


@pytest.mark.parametrize("framing", [(4, 1, 1), (12, 3, 3), (10, 4, 2), (50, 10, 5)])
@pytest.mark.parametrize("ragged", [False, True])
def test_frames_match_naive_code_at_any_length(framing, ragged):
    x, y, data = sequences("classify", steps=37, inputs=2, ragged=ragged)
    options = dict(zip(("frame", "hop", "downsample"), framing, strict=True))
    options |= {"differences": True, "anomalies": True, "bidirectional": True, "hidden": 6}
    w, gradient = measured_gradient(data, options)
    assert_is_gradient(gradient, w, mean_loss(x, y, framing=framing))

    trained, others = fit(data, epochs=2, **options), sequences("classify", 30, 70, 2, ragged=True, seed=1)
    expected = [
        naive.softmax(naive.outputs(trained.weights, naive.frames(trained.weights, each, *framing)))
        for each in others[0]
    ]
    np.testing.assert_allclose(predict(loaded(trained), others[2].train)["probabilities"], expected, atol=2e-5)


@pytest.mark.parametrize("cell", CELLS)
def test_states_and_streamed_answers_match_naive_code(cell):
    x, _, data = sequences("classify", steps=9)
    trained = fit(data, cell=cell, hidden=(8, 5), readout="all", epochs=3)
    model, x, w = loaded(trained), np.array(x), trained.weights
    _, state = model.advance(Patterns(x[:, :4].copy()))
    later, _ = model.advance(Patterns(x[:, 4:].copy()), state)
    expected = [naive.softmax(naive.outputs(w, naive.frames(w, each))) for each in x]
    np.testing.assert_allclose(later["probabilities"], expected, atol=1e-5)

    trained = fit(data, cell=cell, hidden=(8, 5), bidirectional=True, epochs=3)
    expected = [naive.states(trained.weights, naive.frames(trained.weights, each))[0] for each in x]
    np.testing.assert_allclose(loaded(trained).states(data.train), expected, atol=1e-5)
    with pytest.raises(InputError, match="--causal"):
        loaded(trained).advance(data.train)


@pytest.mark.parametrize(("cell", "units"), [("elman", 21), ("elman", 32), ("gru", 7), ("lstm", 18)])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-4), ("bfloat16", 0.12)])
def test_muon_matches_naive_code(cell, units, precision, tolerance):
    """The naive side takes its gradients from plain steps, which the tests above hold against finite differences."""
    data = sequences("classify", count=60, steps=6, inputs=11)[2]
    network = {"cell": cell, "hidden": units, "smoothing": 0, "precision": precision}
    state, start = random_state(data, network)
    names = [name for name in start if name.endswith("_0")]

    def stacked(arrays):
        return np.vstack([np.reshape(arrays[name], (-1, start["bias_0"].size)) for name in names]).astype(float)

    options = network | {"batch": 60, "learning_rate": 0.01, "schedule": "constant", "warmup": 0, "clip": 0}
    momentum, before = 0, state
    for steps in (1, 2):
        weights = {name[8:]: values for name, values in before.items() if name.startswith("weights/")}
        plain = {name: values for name, values in before.items() if "." not in name}
        stepped = fit(data, plain, **options | {"optimizer": "sgd", "momentum": 0, "learning_rate": 64, "epochs": 1})
        gradient = (stacked(weights) - stacked(stepped.weights)) / 64
        expected, momentum = naive.muon(stacked(weights), momentum, gradient, 0.01, 0.1)
        trained = fit(data, state, optimizer="muon", epochs=steps, **options)
        miss = np.linalg.norm(stacked(trained.weights) - expected)
        assert miss < tolerance * np.linalg.norm(expected - stacked(weights))
        before = trained.state()


def fed(x, draws, **options):
    data = from_arrays(x, np.arange(len(x)) % 2, "classify")
    model = untrained("elman", ElmanSettings(**options), data)
    fitted = {name[8:]: values for name, values in model.initial(data.train).items()}
    found = Feed(model.settings, model.problem, fitted)(data.train, draws.numbers, draws)
    rows = max(found.source[:3], key=len)
    return np.array([rows[first : first + found.longest] for first in found.firsts])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_augmented_images_are_whole_shifts_within_the_limit(dtype):
    image = np.random.default_rng(0).uniform(0, 256, (16, 16)).astype(dtype)
    moved = fed(np.array([image] * 400), Draws(np.uint64(3), np.arange(400)), shift=0.125)
    bordered = np.pad(image, 2, "edge")
    shifts = {bordered[a : a + 16, b : b + 16].tobytes() for a in range(5) for b in range(5)}
    assert {each.tobytes() for each in moved} == shifts


@pytest.mark.parametrize("name", ["stretch", "shift", "gain"])
def test_a_distortion_spans_its_limits_and_depends_on_key_and_pattern_alone(name):
    ramp = np.array([np.linspace(-1, 1, 1001)[:, None]] * 200) * np.sqrt(3)
    options = {"causal": True, name: 0.2}
    moved = fed(ramp, Draws(np.uint64(3), np.arange(200)), **options)[..., 0] / np.sqrt(3)
    change = moved[:, 500] / 2 if name == "shift" else moved[:, 750] / 0.5 - 1
    assert -0.205 < change.min() < -0.18 < 0.18 < change.max() < 0.205
    alone = [fed(ramp, Draws(np.uint64(key), np.array([77])), **options)[0, :, 0] / np.sqrt(3) for key in (3, 4)]
    assert np.array_equal(alone[0], moved[77])
    assert not np.array_equal(alone[1], moved[77])


def test_tiny_inputs_and_targets_are_learned_as_any_others():
    x, y, _ = sequences("regress", count=20)
    usual, tiny = (from_arrays(np.array(x) * size, y * size, "regress") for size in (1, 2.0**-660))
    answers = [predict(loaded(fit(data, task="regress", epochs=3)), data.train)["prediction"] for data in (usual, tiny)]
    assert_close({"y": answers[1] * 2.0**660}, {"y": answers[0]}, 1e-3)


def test_inputs_that_overflow_the_network_get_a_message():
    x, y, _ = sequences("classify")
    model = loaded(fit(from_arrays(np.array(x) * 1e-9, y, "classify"), epochs=1))
    with pytest.raises(InputError, match="overflows"):
        predict(model, Patterns(np.array(x) * 1e33))


EVERY_CPU = """
import hashlib, numpy as np
from parallel_nn import ElmanClassifier
rng, digest = np.random.default_rng(0), hashlib.sha256()
x = rng.normal(size=(40, 70, 3)) * 10.0 ** rng.integers(-44, 1, (40, 70, 1))
x[20:] = -x[:20]
for cell in ("elman", "gru", "lstm"):
    for options in ({"causal": True, "hidden": (37, 50)}, {"optimizer": "adam", "hidden": 21}):
        network = ElmanClassifier(cell=cell, precision="bfloat16", epochs=2, n_ranks=1, **options)
        digest.update(network.fit(x, np.arange(40) % 3).figures_["weights_sha256"].encode())
print(digest.hexdigest())
"""


def test_bfloat16_has_the_same_bits_with_the_instruction_on_plain_avx512_and_on_avx2_denormals_included():
    if not kernels.compiler.has("avx512f"):
        pytest.skip("this CPU has only one of the ways")
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    avx512 = {"NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+avx512f,+avx512vl,+avx512bw,+avx512dq,-avx512bf16"}
    assert len({run([sys.executable, "-c", EVERY_CPU], env=env).stdout for env in ({}, avx2, avx512)}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": "gru", "activation": "relu"}, "own activations"),
        ({"cell": "lstm", "partition": "neurons"}, "--cell lstm needs each layer whole"),
        ({"bidirectional": True, "blocks": 2}, "--bidirectional needs each layer whole"),
        ({"optimizer": "muon", "partition": "grid"}, "muon needs each layer whole"),
        ({"causal": True, "frame": 2}, "cannot be streamed"),
        ({"causal": True, "bidirectional": True}, "not both"),
        ({"augment": False, "shift": 0.1}, "Leave out --shift"),
        ({"frame": 4, "hop": 2, "downsample": 4}, "must divide"),
        ({"frame": 2, "hop": 3}, "skip steps"),
    ],
)
def test_ingredients_that_cannot_work_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(sequences("classify")[2], **options)


def resolved(shape, dtype=np.float32, **options):
    data = from_arrays(np.zeros(shape, dtype), np.arange(shape[0]) % 2, "classify")
    return untrained("elman", ElmanSettings(**options), data).settings


def test_defaults_are_causal_up_to_the_documented_lengths_and_on_request():
    for causal in (resolved((9, 64, 2)), resolved((9, 32, 40), np.uint8), resolved((9, 500, 2), causal=True)):
        assert (causal.bidirectional, causal.frame, causal.anomalies) == (False, 1, False)
    assert resolved((9, 65, 2)).frame > 1
    assert resolved((9, 33, 40), np.uint8).bidirectional


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_a_larger_batch_takes_longer_steps_and_no_more_epochs(optimizer):
    usual, large = (resolved((5000, 9, 2), optimizer=optimizer, batch=batch) for batch in (None, 1024))
    assert large.epochs == usual.epochs
    assert large.learning_rate > 2 * usual.learning_rate


def test_the_papers_preset_has_none_of_the_later_ingredients():
    paper = resolved((600, 200, 3), preset="paper")
    assert {name: getattr(paper, name) for name in ElmanSettings.FORMAT_1} == ElmanSettings.FORMAT_1
    assert (paper.readout, paper.batch, paper.lanes, paper.epochs, paper.hidden) == ("both", 32, 4, 100, (128,))
