import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, make_circles
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from parallel_nn import InputError, LinearClassifier, kernels
from parallel_nn.models.linear.machine import monomials
from tests.classical_cases import clouds
from tests.reference.classical import first_positive, online_perceptron

RULES = ["least-squares", "perceptron", "piecewise"]
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_default_least_squares_is_scikit_learns_default_on_ordinary_data(load):
    x, labels = load(return_X_y=True)
    ours, theirs = LinearClassifier().fit(x, labels), RidgeClassifier().fit(x, labels)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)


@pytest.mark.parametrize("form", ["scatter", "gram"])
def test_no_ridge_is_ordinary_least_squares_even_with_useless_features(form):
    x, labels, _ = clouds(80, 4, classes=2)
    x = np.column_stack([x, x[:, 0] + x[:, 1], np.full(80, 0.3)])
    expected = LinearRegression().fit(x, 2 * labels - 1).predict(x)
    found = LinearClassifier(ridge=0, form=form).fit(x, labels).decision_function(x)
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("form", ["scatter", "gram"])
def test_a_cascade_is_one_ridge_classifier_a_stage_on_the_classes_left(form):
    x, labels, probes = clouds(150, 5, classes=4)
    stages = [RidgeClassifier().fit(x[labels >= k], labels[labels >= k] == k) for k in range(3)]
    expected = np.column_stack([stage.decision_function(probes) for stage in stages])
    fitted = LinearClassifier(multiclass="cascade", form=form).fit(x, labels)
    np.testing.assert_allclose(fitted.decision_function(probes)[:, :3], expected, atol=1e-9)
    assert fitted.predict(probes).tolist() == first_positive(expected).tolist()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e6, 0), (1, 1e8)])
def test_defaults_find_a_feature_of_any_scale_among_useless_ones(rule, scale, offset):
    random = np.random.default_rng(0)
    labels = np.arange(300) % 2
    telling, noise = (labels + random.normal(size=300) / 10) * scale + offset, random.normal(size=300) * 50
    x = np.column_stack([telling, noise, 2 * noise, np.full(300, 0.7)])
    assert LinearClassifier(rule=rule).fit(x[:200], labels[:200]).score(x[200:], labels[200:]) >= 0.98


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("multiclass", ["argmax", "cascade"])
def test_a_class_of_one_pattern_is_learned(rule, multiclass):
    x = np.vstack([np.random.default_rng(0).normal(size=(40, 2)) / 4 + np.repeat([[0, 0], [4, 0]], 20, 0), [[2, 9]]])
    labels = [0] * 20 + [1] * 20 + [2]
    assert LinearClassifier(rule=rule, multiclass=multiclass).fit(x, labels).score(x, labels) == 1


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("phi", ["polynomial", "random"])
def test_the_phi_machine_solves_xor_and_rings(rule, phi):
    assert LinearClassifier(rule=rule, phi=phi).fit(*XOR).predict(XOR[0]).tolist() == XOR[1]
    x, labels = make_circles(300, noise=0.05, factor=0.4, random_state=0)
    assert LinearClassifier(rule=rule, phi=phi).fit(x[:200], labels[:200]).score(x[200:], labels[200:]) >= 0.97


@pytest.mark.parametrize("rule", RULES[:2])
def test_one_plane_cannot_solve_xor(rule):
    assert LinearClassifier(rule=rule).fit(*XOR).score(*XOR) <= 0.75


@pytest.mark.parametrize(("inputs", "degree"), [(1, 3), (3, 1), (4, 4)])
def test_monomials_are_scikit_learns(inputs, degree):
    x = np.random.default_rng(0).normal(size=(5, inputs))
    np.testing.assert_allclose(monomials(x, degree), PolynomialFeatures(degree, include_bias=False).fit_transform(x))


@pytest.mark.parametrize("shape", [(200, 4), (60, 25)])
def test_the_unscaled_polynomial_machine_is_ridge_on_polynomial_features(shape):
    x, labels, probes = clouds(*shape)
    expected = make_pipeline(PolynomialFeatures(2), RidgeClassifier()).fit(x, labels).decision_function(probes)
    found = LinearClassifier(phi="polynomial", rescale=False).fit(x, labels).decision_function(probes)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_products_of_random_features_approach_the_gaussian_kernel():
    x, labels, _ = clouds(30, 3)
    fitted = LinearClassifier(phi="random", phi_features=20_000, phi_width=2, rescale=False).fit(x, labels)
    features = fitted.model_.expand(x)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(x, gamma=1 / (8 * x.var(axis=0).sum())), atol=0.03)


def test_a_polynomial_map_beyond_any_memory_is_refused():
    with pytest.raises(InputError, match="GB of memory"):
        LinearClassifier(phi="polynomial", degree=9).fit(np.eye(2, 784), [0, 1])


@pytest.mark.parametrize("cascade", [False, True])
def test_a_lane_follows_the_textbook_perceptron_rule(cascade):
    x, labels = (values[:300] for values in load_digits(return_X_y=True))
    rows, found = np.zeros((300, 96), np.float32), np.zeros((2, 10, 96), np.float32)
    rows[:, :64], rows[:, 64] = x, 1
    for done, end in [(0, 110), (110, 300)]:
        kernels.perceptron.learn(*found, rows[done:end], labels[done:end], cascade, done, 300)
    last, mean = online_perceptron(x, labels, 10, range(300), cascade)
    assert found[0, :, :65].tolist() == last.tolist()
    np.testing.assert_allclose(found[1, :, :65], mean, atol=1e-3)


def test_the_perceptron_stops_once_it_separates():
    x, labels = load_iris(return_X_y=True)
    fitted = LinearClassifier(rule="perceptron", epochs=500).fit(x, labels == 0)
    assert fitted.score(x, labels == 0) == 1
    assert len(fitted.history_["epoch_accuracy"]) < 10


def test_the_pocket_holds_the_best_weights_of_any_epoch():
    x, labels, _ = clouds(400, 4)
    fitted = LinearClassifier(rule="perceptron", epochs=30, patience=30).fit(x, labels)
    accuracies = fitted.history_["epoch_accuracy"][1:]
    assert fitted.score(x, labels) == pytest.approx(max(accuracies))
    assert max(accuracies) > accuracies[-1]


@pytest.mark.parametrize(("pieces", "oracle"), [(1, NearestCentroid()), (1000, KNeighborsClassifier(1))])
def test_pieces_run_from_the_nearest_mean_to_the_nearest_neighbour(pieces, oracle):
    x, labels, probes = clouds(200, 5)
    found = LinearClassifier(rule="piecewise", pieces=pieces, rescale=False).fit(x, labels).predict(probes)
    assert found.tolist() == oracle.fit(x, labels).predict(probes).tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.uint8, np.int8])
def test_each_epoch_moves_the_prototypes_as_k_means_does(dtype):
    x, labels, _ = clouds(300, 3)
    if dtype != np.float64:
        x = (255 * (x - x.min()) / np.ptp(x) + np.iinfo(dtype).min).astype(dtype)
    before, after = (
        LinearClassifier(rule="piecewise", pieces=4, epochs=epochs, rescale=False).fit(x, labels).weights_
        for epochs in (1, 4)
    )
    for k in range(3):
        start, end = (weights["prototypes"][weights["owners"] == k] + weights["origin"] for weights in (before, after))
        expected = KMeans(4, init=start, n_init=1, max_iter=3, tol=0).fit(x[labels == k]).cluster_centers_
        np.testing.assert_allclose(end, expected, atol=1e-10)


def test_flags_that_tell_nothing_do_not_drown_a_measurement():
    random, labels = np.random.default_rng(0), np.arange(600) % 3
    x = np.column_stack([labels + random.normal(size=600) / 6, random.integers(2, size=(600, 6))])
    assert LinearClassifier(rule="piecewise").fit(x[:300], labels[:300]).score(x[300:], labels[300:]) > 0.85
