"""What large problems do in float32, in kernels and on threads, against float64 and against one thread."""

import gc
import threading

import numpy as np
import pytest

from parallel_nn import kernels
from parallel_nn.cluster import running
from parallel_nn.cluster.mapping import apply_by_chunk
from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.recalling import recall
from parallel_nn.jobs.training import train
from parallel_nn.models.hopfield import sums
from parallel_nn.models.patterns import Patterns, joined
from parallel_nn.models.solving import solve
from parallel_nn.models.synergetic.long_rows import ByteRows
from parallel_nn.models.synergetic.model import Synergetic
from parallel_nn.models.synergetic.quick import QuickSpectra
from parallel_nn.resources import threads
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.recall import RecallSettings
from tests.memories import bipolar, faces, run_of
from tests.reference import hopfield, synergetic

MANY, FEW = (5, 1500, (17, 18)), (5, 24, (136, 129))
CASES = {
    "melt": ("synergetic", MANY, {"lanes": 7}),
    "mean": ("synergetic", MANY, {"prototypes": "mean"}),
    "fourier": ("synergetic", MANY, {"features": "fourier"}),
    "melt of few": ("synergetic", FEW, {}),
    "fourier of few": ("synergetic", FEW, {"features": "fourier"}),
    "pieces": ("linear", MANY, {"rule": "piecewise", "pieces": 5, "epochs": 3}),
    "random": ("linear", (5, 900, (4, 5)), {"phi": "random", "phi_features": 512, "lanes": 3}),
    "polynomial": ("linear", (5, 70, (5, 6)), {"phi": "polynomial"}),
    "projection": ("hopfield", (270, 1, (30, 30)), {"rule": "projection"}),
}


def trained(case, placement):
    model, size, options = CASES[case]
    settings = settings_class(model)(**options)
    return train(model, settings, from_arrays(*faces(*size), settings.purpose), placement=placement, review=False)


@pytest.mark.parametrize("case", CASES)
def test_threads_change_no_bit(case, monkeypatch):
    monkeypatch.setattr(running, "usable_cores", lambda: 3)
    alone, shared = trained(case, Placement(1)), trained(case, None)
    assert shared.figures["ranks"] == 1
    assert alone.weights_sha256 == shared.weights_sha256


def digests_on(team):
    return [trained(case, Placement(team=team)).weights_sha256 for case in CASES]


def test_ranks_change_no_bit():
    assert running.run(digests_on, Placement(3), timeout=120) == running.run(digests_on, Placement(1))


@pytest.mark.parametrize(("placement", "expected"), [(Placement(1), 1), (None, 3)])
def test_only_an_open_number_of_ranks_takes_threads(placement, expected, monkeypatch):
    monkeypatch.setattr(running, "usable_cores", lambda: 3)
    seen, together, unpack = set(), threading.Barrier(expected, timeout=30), sums.matrix

    def noting(*shape):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            together.wait()
        return unpack(*shape)

    monkeypatch.setattr(sums, "matrix", noting)
    trained("projection", placement)
    assert len(seen) == expected


@pytest.mark.parametrize("count", [1, 3])
def test_large_results_are_joined_whole_even_if_chunks_differ_in_type_or_length(count):
    def function(patterns, first):
        rows = np.repeat(patterns.flat(), 5000, axis=1)
        return {"plain": rows, "types": rows.astype("f8" if first == 8 else "f4"), "lengths": rows[: 4 - first // 8]}

    patterns = Patterns(np.arange(14.0)[:, None] + 0.1)
    expected = joined([function(patterns.select(slice(at, at + 4)), at) for at in range(0, 14, 4)])
    found = apply_by_chunk(function, patterns, 4, threads=count)
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, strict=True)


def test_an_error_on_any_thread_reaches_the_caller():
    with threads.allowing(3), pytest.raises(ZeroDivisionError):
        threads.each(lambda number: 1 / (number - 17), range(40))


@pytest.mark.parametrize("case", ["melt", "mean", "fourier", "melt of few", "fourier of few"])
def test_synergetic_weights_equal_their_definition(case):
    run, (images, y) = trained(case, Placement(1)), faces(*CASES[case][1])
    assert loaded(run).plan.kernel_modules
    x = synergetic.fourier(images) if "fourier" in case else synergetic.normalised(images)
    prototypes, members = synergetic.prototypes(x, y), np.eye(5)[y]
    if case == "mean":
        adjoints = synergetic.adjoints(prototypes, 0)
    elif "few" in case:
        adjoints = np.linalg.solve(x @ x.T + np.eye(len(x)), members).T @ x
    else:
        adjoints = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ members).T
    assert np.linalg.norm(run.weights["prototypes"] - prototypes) < 1e-4
    assert np.linalg.norm(run.weights["adjoints"] - adjoints) < 2e-3 * np.linalg.norm(adjoints)
    np.testing.assert_allclose(x @ run.weights["adjoints"].T, x @ adjoints.T, atol=1e-4)


@pytest.mark.parametrize("features", ["pixels", "fourier"])
def test_classes_alone_are_those_of_the_whole_answer_even_for_ties_and_blanks(features):
    images, y = faces(*MANY)
    images[y == 1] = images[y == 0]
    model = loaded(run_of("synergetic", images, y, features=features, prototypes="mean"))
    probes = np.concatenate([images[::20], faces(500, 1, MANY[2], seed=1)[0], np.full((1, *MANY[2]), 7, np.uint8)])
    quick = predict(model, Patterns(probes), wanted=["prediction"])["prediction"]
    assert model.predicting(["prediction"]) != model.predict
    np.testing.assert_array_equal(quick, predict(model, Patterns(probes))["prediction"])
    assert quick[0] == quick[-1] == -1


@pytest.mark.parametrize("pieces", [1, 5])
def test_pieces_of_bytes_are_those_of_the_same_values_as_floats(pieces):
    images, y = faces(3, 41, (5, 7))
    as_bytes, as_floats = (run_of("linear", x, y, rule="piecewise", pieces=pieces) for x in (images, images + 0.5))
    assert (as_bytes.problem.dtype, as_floats.problem.dtype[:5]) == ("uint8", "float")
    np.testing.assert_allclose(as_bytes.weights["prototypes"], as_floats.weights["prototypes"], atol=1e-9)


def test_random_features_in_float32_give_the_ridge_solution():
    model, (images, y) = loaded(trained("random", Placement(1))), faces(*CASES["random"][1])
    assert model.in_float32
    w = model.weights
    angles = (images.reshape(len(y), -1) - w["phi_origin"]) / w["phi_units"] @ w["phi_directions"] + w["phi_phases"]
    phi, targets = np.cos(angles) / 16, 2 * np.eye(5)[y] - 1
    phi -= phi.mean(axis=0)
    expected = phi @ np.linalg.solve(phi.T @ phi + 0.03 * np.eye(512), phi.T @ targets) + targets.mean(axis=0)
    np.testing.assert_allclose(predict(model, Patterns(images))["scores"], expected, atol=1e-3)


@pytest.mark.parametrize("size", [1, 64, 65, 400])
def test_solving_in_blocks(size):
    rows = np.random.default_rng(size).standard_normal((2 * size, size))
    matrix, right = rows.T @ rows, rows[:3].T
    np.testing.assert_allclose(solve(matrix, right, mixed_units=True), np.linalg.solve(matrix, right), atol=1e-10)


@pytest.mark.parametrize("repeated", [0, 1])
def test_a_large_projection_is_the_projector_even_with_a_repeated_pattern(repeated):
    x = bipolar(270, 900)
    x[repeated] = x[0]
    basis = run_of("hopfield", x, rule="projection").weights["basis"].astype(float)
    assert len(basis) == 270 - repeated
    np.testing.assert_allclose(hopfield.zd(basis.T @ basis), hopfield.projection(x.astype(float)), atol=2e-6)


@pytest.mark.parametrize("options", [{"rule": "projection"}, {"rule": "hebb", "thresholds": "midpoint"}])
def test_wide_factors_settle_as_neuron_by_neuron(options):
    x = bipolar(270, 700)
    model = loaded(run_of("hopfield", x, **options))
    probes = x[:6] * np.concatenate([bipolar(3, 700, on=0.95, seed=1), bipolar(3, 700, on=0.8, seed=3)])
    found, order = recall(model, Patterns(probes)), np.random.default_rng(0).permutation(700)
    w, thresholds = model.weight_matrix(), model.memory.thresholds
    for probe, state in zip(probes, found["x"], strict=True):
        np.testing.assert_array_equal(state, hopfield.asynchronous(w, thresholds, probe, order))
    one_by_one = model.trajectory(Patterns(probes), RecallSettings())["states"]
    np.testing.assert_array_equal(found["sweeps"], np.diff(one_by_one, axis=1).any(axis=2).sum(axis=1))


@pytest.mark.parametrize("has_instruction", [True, False])
@pytest.mark.parametrize(("count", "size"), [(3, 5), (301, 3101), (9, 70_001)])
def test_products_of_bytes_are_those_of_their_unit_vectors(count, size, has_instruction, monkeypatch):
    monkeypatch.setattr(kernels.byte_products, "SUPPORTED", has_instruction and kernels.byte_products.SUPPORTED)
    images = np.random.default_rng(size).integers(0, 256, (count, size), np.uint8)
    images[0], images[0, 0] = 255, 254  # the largest sums, and the least contrast
    x, first = synergetic.normalised(images), count // 3
    gram = ByteRows(np.pad(images, [(0, 0), (0, -size % 16)]), size).gram(slice(first, count))
    np.testing.assert_allclose(np.tril(gram, first), np.tril(x[first:] @ x.T, first), atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 40), (2, 2), (3, 5), (16, 15), (33, 32), (31, 65)])
def test_folded_spectra_are_the_fourier_features(shape):
    images, quick = np.random.default_rng(0).integers(0, 256, (4, *shape), np.uint8), QuickSpectra(shape)
    found = np.empty((4, quick.size))
    quick.unfold(quick.fill(np.full((4, quick.width), np.nan, np.float32), images, np.arange(4)), found)
    np.testing.assert_allclose(found, synergetic.fourier(images), atol=1e-4)


def test_a_fit_leaves_its_buffers_to_no_garbage_collector():
    trained("melt of few", Placement(1))
    gc.collect()
    gc.disable()
    earlier = sum(type(each) is Synergetic for each in gc.get_objects())
    try:
        trained("melt of few", Placement(1))
        assert sum(type(each) is Synergetic for each in gc.get_objects()) == earlier
    finally:
        gc.enable()
