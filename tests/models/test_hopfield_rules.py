from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.errors import InputError
from parallel_nn.jobs.training import train
from parallel_nn.models.hopfield import bits, sums
from parallel_nn.models.hopfield.model import Hopfield
from parallel_nn.models.hopfield.training import Training
from parallel_nn.models.patterns import Patterns
from parallel_nn.settings.hopfield import HopfieldSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage.runs import read_run
from tests.memories import bipolar, hopfield, run_of
from tests.reference import hopfield as reference


@pytest.mark.parametrize(("count", "neurons"), [(1, 2), (5, 70), (40, 37), (300, 23), (131, 530)])
@pytest.mark.parametrize("rule", reference.RULES)
def test_a_rule_equals_its_definition(rule, count, neurons):
    x = bipolar(count, neurons, on=0.4)
    expected = reference.perceptron(x, epochs=3) if rule == "perceptron" else reference.RULES[rule](x)
    found = hopfield(x, rule=rule, epochs=3).weight_matrix()
    np.testing.assert_allclose(found, expected, atol=1e-6 * max(1, abs(expected).max()))


@pytest.mark.parametrize("partition", ["patterns", "neurons"])
@pytest.mark.parametrize(("count", "neurons"), [(1, 1), (63, 17), (65, 64), (200, 1100), (33_000, 35)])
def test_hebbs_sums_are_exact_across_slabs(count, neurons, partition, monkeypatch):
    monkeypatch.setattr(sums, "SLAB_BYTES", 2**20)
    x = bipolar(count, neurons, on=0.999 if count > 2**15 else 0.5)
    matrix = run_of("hopfield", x, rule="hebb", partition=partition).weights["matrix"]
    assert matrix.dtype.kind == "i"
    np.testing.assert_array_equal(matrix, reference.zd((x.T.astype(float) @ x).astype(np.int64)))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(2, 200), st.integers(-128, 126), st.integers(1, 128), st.sampled_from("Bbfd"))
def test_any_two_values_are_kept_as_they_are(neurons, low, gap, kind):
    x = bipolar(5, neurons, seed=neurons)
    x[:, :2] = 1, -1
    shift = 128 * (kind == "B")
    values = np.where(x > 0, min(low + gap, 127) + shift, low + shift).astype(kind)
    packed, extremes = bits.pack(Patterns(values))
    np.testing.assert_array_equal(bits.unpack(packed, neurons), x)
    np.testing.assert_array_equal(bits.at_levels(x, extremes[0]), values)


@pytest.mark.parametrize("kind", [np.uint8, np.int8, np.float32])
def test_grey_patterns_are_cut_at_their_own_mid_range_or_at_zero(kind):
    x = np.random.default_rng(0).integers(-20 if kind != np.uint8 else 0, 100, (40, 70)).astype(kind)
    x[::2] = abs(x[::2]) // 2 + 9
    low, high = x.min(axis=1, keepdims=True).astype(float), x.max(axis=1, keepdims=True)
    expected = x > np.where(low < 0, 0, (low + high) / 2)
    np.testing.assert_array_equal(bits.unpack(bits.pack(Patterns(x))[0], 70) > 0, expected)


@pytest.mark.parametrize("seed", range(20))
def test_projection_sees_a_pattern_that_is_a_sum_of_others(seed):
    x = np.random.default_rng(seed).choice(np.int8([-1, 1]), (58, 64))
    crossed = [np.r_[x[0, :32], x[1, 32:]], np.r_[x[1, :32], x[0, 32:]]]  # together they equal x[0] + x[1]
    x = np.r_[x, crossed]
    np.testing.assert_allclose(hopfield(x, rule="projection").weight_matrix(), reference.projection(x), atol=1e-5)


def test_projection_survives_duplicate_and_dependent_patterns():
    x = bipolar(6, 80)
    np.testing.assert_allclose(
        hopfield(np.r_[x, x, -x[:2]], rule="projection").weight_matrix(), reference.projection(x), atol=1e-6
    )


@pytest.mark.parametrize("count", [4, 100])
@pytest.mark.parametrize("rule", reference.RULES)
def test_midpoint_thresholds_halve_the_gap_and_say_whether_any_would_do(rule, count):
    x = bipolar(count, 90, on=0.25)
    x[:, 0], x[:, 1] = 1, -1
    run = run_of("hopfield", x, rule=rule, thresholds="midpoint", epochs=5)
    w = reference.perceptron(x, epochs=5) if rule == "perceptron" else reference.RULES[rule](x)
    on, off = reference.extreme_fields(w, x)
    thresholds, varies = run.weights["thresholds"], np.isfinite(on + off)
    np.testing.assert_allclose(thresholds[varies], (on + off)[varies] / 2, atol=1e-5)
    assert thresholds[0] < -abs(w[0]).sum() and thresholds[1] > abs(w[1]).sum()
    assert run.figures["thresholds_can_stabilise"] == (on > off + 1e-9).all()
    assert (run.figures["stable_fraction"] == 1) == (on > off - 1e-9).all()


def test_hebb_loses_three_similar_patterns_and_says_so_and_the_default_keeps_them():
    x = np.where(np.arange(32) // 2 == np.arange(3)[:, None], 1, -1)
    events = []
    hebb, default = run_of("hopfield", x, rule="hebb", listener=events.append), run_of("hopfield", x)
    assert (hebb.figures["stable_fraction"], default.figures["stable_fraction"]) == (0, 1)
    assert any("loses patterns" in getattr(event, "text", "") for event in events)


@pytest.mark.parametrize(("count", "rule"), [(64, "projection"), (65, "dense"), (900, "dense")])
def test_auto_picks_a_rule_that_recalls_at_the_load(count, rule):
    figures = run_of("hopfield", bipolar(count, 256, on=0.3)).figures
    assert (figures["rule"], figures["stable_fraction"]) == (rule, 1)
    assert figures["recall_fraction"] > 0.97


def test_auto_leaves_a_projection_that_fails_at_a_light_load():
    x = np.c_[bipolar(50, 56), np.ones((50, 200), np.int8)]
    assert run_of("hopfield", x, rule="projection").figures["recall_fraction"] < 0.5
    figures = run_of("hopfield", x).figures
    assert (figures["rule"], figures["recall_fraction"]) == ("dense", 1)


def test_a_memory_that_is_stable_but_restores_nothing_shows_it():
    figures = run_of("hopfield", bipolar(95, 100), rule="projection").figures
    assert figures["stable_fraction"] == 1 and figures["recall_fraction"] < 0.05


@pytest.mark.parametrize("rule", ["auto", "storkey", "dense"])
def test_photographs_are_stored_without_a_matrix(rule):
    assert run_of("hopfield", bipolar(3, 200, 400), rule=rule, memory=0.1).figures["recall_fraction"] == 1


def test_a_matrix_that_cannot_fit_is_refused_with_its_size_and_a_way_out():
    with pytest.raises(InputError, match=r"needs 12\.8 GB.*--rule dense.*--partition neurons with -n 4"):
        run_of("hopfield", bipolar(3, 200, 400), rule="hebb", memory=4)


@pytest.mark.parametrize(("rule", "count"), [("hebb", 9), ("projection", 300), ("storkey", 200), ("perceptron", 9)])
def test_a_run_that_broke_off_within_a_pass_resumes_to_the_same_bits(rule, count, tmp_path, monkeypatch):
    def failing(model, total, step):
        if step == 2:
            raise ZeroDivisionError
        Training.update(model, total, step)

    monkeypatch.setattr(sums, "SLAB_BYTES", 2**12)
    x, chosen = bipolar(count, 70), HopfieldSettings(rule=rule, thresholds="midpoint", epochs=4)
    job = partial(train, "hopfield", chosen, from_arrays(x, None, "store"), placement=Placement(1))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Hopfield, "update", failing)
        job(out=tmp_path / "run.h5", running=RunSettings(checkpoint_every=0))
    assert read_run(tmp_path / "run.h5").log.step == 2
    assert job(out=tmp_path / "run.h5", resume=True).weights_sha256 == job().weights_sha256


def test_a_blank_image_is_named():
    x = (bipolar(4, 8, 8) > 0) * 255
    x[2] = 255
    with pytest.raises(InputError, match="Image 3 of 4 is blank"):
        run_of("hopfield", x)


def test_the_dense_rule_refuses_thresholds():
    with pytest.raises(InputError, match="no thresholds"):
        run_of("hopfield", bipolar(3, 8), rule="dense", thresholds="midpoint")
