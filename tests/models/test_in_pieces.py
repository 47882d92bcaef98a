"""`partial_fit` with default settings gives what `fit` gives."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine

import parallel_nn
from parallel_nn import BayesClassifier, LinearClassifier

SOLVED = [
    *(BayesClassifier(covariance=kind) for kind in ("shared", "per-class", "diagonal")),
    *(LinearClassifier(multiclass=kind) for kind in ("argmax", "cascade")),
]


def wine():
    """With a flag, a constant, and a faint feature that is zero at first."""
    x, labels = load_wine(return_X_y=True)
    faint = np.where(np.arange(len(x)) < 4, 0, x[:, 1] ** 4 * 1e-200)
    return np.c_[x, (x[:, 0] > 13) / 10, np.full(len(x), 7.0), faint][::3], labels[::3]


def assert_same_scores(found, expected, x):
    found, expected = (fitted.decision_function(x) for fitted in (found, expected))
    np.testing.assert_allclose(found - found[:, :1], expected - expected[:, :1], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("size", [1, 25])
@pytest.mark.parametrize("estimator", SOLVED, ids=repr)
def test_pieces_of_any_size_add_up_to_one_fit_also_through_a_file(estimator, size, tmp_path):
    (x, labels), growing = wine(), clone(estimator)
    for start in range(0, len(x), size):
        growing.partial_fit(x[start : start + size], labels[start : start + size], classes=range(3))
        if start == 25:
            growing.save(tmp_path / "run.h5")
            growing = parallel_nn.load(tmp_path / "run.h5")
    assert_same_scores(growing, clone(estimator).fit(x, labels), x)


@pytest.mark.parametrize("estimator", SOLVED, ids=repr)
def test_real_values_add_to_a_fit_on_whole_numbers(estimator):
    x, labels = (values[:300] for values in load_digits(return_X_y=True))
    x[200:] += np.random.default_rng(0).uniform(0, 0.01, (100, 64))
    growing = clone(estimator).fit(x[:200], labels[:200]).partial_fit(x[200:], labels[200:])
    assert_same_scores(growing, clone(estimator).fit(x, labels), x)


@pytest.mark.parametrize("model", ["bayes", "linear"])
def test_a_released_run_keeps_its_units_when_one_pattern_is_added(model):
    x, labels = load_digits(return_X_y=True)
    released = parallel_nn.load(Path(__file__).parent.parent / f"storage/format-1/{model}.h5")
    units, score = released.weights_["units"], released.score(x.reshape(-1, 8, 8), labels)
    released.partial_fit(x[:1].reshape(1, 8, 8), labels[:1])
    np.testing.assert_allclose(released.weights_["units"], units)
    assert released.score(x.reshape(-1, 8, 8), labels) == pytest.approx(score, abs=0.005)


def test_the_perceptron_learns_row_by_row_from_features_of_unlike_ranges():
    x, labels = load_wine(return_X_y=True)
    growing = LinearClassifier(rule="perceptron")
    for row in np.random.default_rng(0).permutation(len(x)):
        growing.partial_fit(x[[row]], labels[[row]], classes=range(3))
    assert growing.score(x, labels) > 0.85
