from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn.errors import InputError
from parallel_nn.jobs.recalling import recall
from parallel_nn.models.corruption import corrupted
from parallel_nn.models.hopfield.thresholds import banded
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.recall import RecallSettings
from tests.memories import bipolar, hopfield
from tests.reference import hopfield as reference


@cache
def memory(rule, count, thresholds="zero"):
    """A model of 75 neurons, and its weights and thresholds for the reference."""
    x = bipolar(count, 75, on=0.4)
    model = hopfield(x, rule=rule, thresholds=thresholds, epochs=20)
    w = reference.perceptron(x, epochs=20) if rule == "perceptron" else reference.RULES[rule](x)
    return model, w, model.weights.get("thresholds", np.zeros(75))


def recalled(model, x, **options):
    return recall(model, Patterns(np.asarray(x, np.int8)), RecallSettings(**options), details=True)


def outcomes(model, x, **options):
    return [model.outcomes[number] for number in recalled(model, x, **options)["outcome"]]


@pytest.mark.parametrize(("count", "thresholds"), [(9, "zero"), (9, "midpoint"), (45, "zero"), (80, "zero")])
@pytest.mark.parametrize("rule", reference.RULES)
def test_both_kinds_of_update_equal_the_naive_ones(rule, count, thresholds):
    model, w, theta = memory(rule, count, thresholds)
    probes, order = bipolar(37, 75, seed=1), np.random.default_rng(5).permutation(75)
    found = recalled(model, probes, seed=5)
    np.testing.assert_array_equal(found["x"], [reference.asynchronous(w, theta, probe, order) for probe in probes])
    np.testing.assert_allclose(found["energy"], [reference.energy(w, theta, s) for s in found["x"]], 1e-5, 1e-3)
    found = recalled(model, probes, update="synchronous")
    states, cycles = zip(*(reference.synchronous(lambda s: w @ s - theta, probe) for probe in probes), strict=True)
    np.testing.assert_array_equal(found["x"], states)
    np.testing.assert_array_equal(found["outcome"] == model.outcomes.index("cycle"), cycles)


def test_dense_recall_equals_the_softmax_update_and_lowers_its_energy():
    x, probes = bipolar(150, 21), bipolar(50, 21, seed=1)
    model = hopfield(x, rule="dense")
    field = partial(reference.dense_field, x.astype(float))
    np.testing.assert_array_equal(recalled(model, probes)["x"], [reference.synchronous(field, p)[0] for p in probes])
    energy = model.trajectory(Patterns(probes), RecallSettings())["energy"]
    np.testing.assert_allclose(energy[:, 0], -np.log(np.exp(probes @ x.T.astype(float)).sum(axis=1)))
    assert (np.diff(energy) <= 1e-9).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([*reference.RULES]), st.sampled_from([(9, "midpoint"), (45, "zero")]), st.integers(0, 2**32))
def test_no_asynchronous_update_raises_the_energy(rule, load, seed):
    model, w, theta = memory(rule, *load)
    course = model.trajectory(Patterns(bipolar(1, 75, seed=seed)), RecallSettings(seed=seed), per_sweep=75)
    states = course["states"][0].astype(float)
    flips, rises = (np.diff(states, axis=0) != 0).sum(axis=1), np.diff([reference.energy(w, theta, s) for s in states])
    assert flips.max() == 1 and (rises[flips == 1] < 0).all()


def test_a_probe_does_not_depend_on_its_neighbours():
    model, probes = memory("storkey", 9)[0], bipolar(600, 75, seed=2)
    np.testing.assert_array_equal(recalled(model, probes)["x"][::-7], recalled(model, probes[::-7].copy())["x"])


def test_two_neurons_that_swap_are_a_cycle_and_not_convergence():
    model = hopfield([[1, 1], [-1, -1]], rule="hebb")
    np.testing.assert_array_equal(model.weight_matrix(), [[0, 1], [1, 0]])
    assert outcomes(model, [[1, -1]], update="synchronous") == ["cycle"]
    assert outcomes(model, [[1, -1]]) == ["stored"]


def test_stored_inverted_and_spurious_states_are_told_apart():
    x = bipolar(3, 400)
    assert outcomes(hopfield(x, rule="hebb"), [x[1], -x[2], np.sign(x.sum(axis=0))]) == [
        "stored",
        "inverted",
        "spurious",
    ]


@pytest.mark.parametrize("update", ["asynchronous", "synchronous"])
@pytest.mark.parametrize(("temperature", "overlap"), [(0.5, 0.9575), (0.8, 0.7104), (2, 0)])
def test_one_pattern_melts_as_mean_field_theory_says(temperature, overlap, update):
    """The overlap solves m = tanh(m / T)."""
    x = bipolar(1, 1000)
    hot = RecallSettings(temperature=temperature, sweeps=15, update=update)
    states = hopfield(x, rule="hebb").trajectory(Patterns(x.repeat(20, axis=0)), hot)["states"]
    assert (states[:, 15] * x).mean() == pytest.approx(overlap, abs=0.04)
    assert (abs(states[:, -1] @ x[0].astype(int)) == 1000).sum() >= 18


def test_the_bands_equal_a_walk_down_the_boundaries():
    fields = np.random.default_rng(0).integers(-64, 65, (60, 40)) // np.arange(1, 61)[:, None].clip(max=20)
    states = bipolar(60, 40)
    expected = [reference.banded_step(z, s) for z, s in zip(fields, states, strict=True)]
    np.testing.assert_array_equal(banded(fields.astype(np.float32), states), expected)


def test_a_banded_step_moves_three_quarters_of_the_neurons_by_the_bands():
    x, probe = bipolar(5, 400), bipolar(1, 400, seed=1)
    wanted = reference.banded_step(np.rint(400 * reference.hebb(x)) @ probe[0], probe[0])
    moved = recalled(hopfield(x, thresholds="banded"), probe, sweeps=1)["x"][0] != probe[0]
    assert (wanted != probe[0])[moved].all()
    assert moved.sum() / (wanted != probe[0]).sum() == pytest.approx(0.75, abs=0.08)


def test_noise_flips_an_exact_count_that_each_probe_draws_for_itself():
    x, noisy = bipolar(400, 50), RecallSettings(noise=0.2, seed=3)
    flipped = corrupted(x, (50,), np.arange(400), noisy) != x
    assert (flipped.sum(axis=1) == 10).all() and abs(flipped.mean(axis=0) - 0.2).max() < 0.08
    np.testing.assert_array_equal(corrupted(x[7:9], (50,), np.arange(7, 9), noisy) != x[7:9], flipped[7:9])


def test_occlusion_hides_a_rectangle_of_the_share_asked_behind_the_background():
    x = np.tile(np.arange(1.0, 601), (9, 1))
    for probe in corrupted(x, (20, 30), np.arange(9), RecallSettings(occlude=0.25)):
        rows, columns = np.nonzero((probe != x[0]).reshape(20, 30))
        assert (np.ptp(rows), np.ptp(columns)) == (9, 14) and (probe[probe != x[0]] == 300).all()


def test_results_take_the_stored_levels_unless_the_probes_are_bipolar():
    x = bipolar(4, 10, 10)
    images = np.where(x > 0, 200, 10).astype(np.uint8)
    model, noisy = hopfield(images), RecallSettings(noise=0.1)
    np.testing.assert_array_equal(recall(model, Patterns(images), noisy)["x"], images, strict=True)
    np.testing.assert_array_equal(recall(model, Patterns(x), noisy)["x"], x, strict=True)


def test_probes_are_classified_by_the_pattern_that_they_recall():
    x, y = bipolar(6, 120), np.array([2, 0, 1, 1, 0, 2])
    probes = Patterns(corrupted(x, (120,), np.arange(6), RecallSettings(noise=0.15)))
    np.testing.assert_array_equal(hopfield(x, y).predict(probes)["prediction"], y)
    with pytest.raises(InputError, match="without labels"):
        hopfield(x).predict(probes)


def test_another_models_settings_and_another_size_are_refused():
    model = memory("hebb", 9)[0]
    with pytest.raises(InputError, match="--reject is for synergetic"):
        recalled(model, bipolar(1, 75), reject=0.5)
    with pytest.raises(InputError, match=r"shape \(74,\)"):
        recalled(model, bipolar(1, 74))
