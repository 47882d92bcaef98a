"""Faint features give the answers of any other scale, and values near the end of float32 give a message."""

import numpy as np
import pytest
from sklearn.base import clone

import parallel_nn
from parallel_nn import BayesClassifier, HopfieldNetwork, InputError, LinearClassifier, SynergeticClassifier

LABELS = np.arange(90) % 3
X, PROBES = (np.random.default_rng(0).normal(size=(2, 90, 8)) + np.eye(3, 8)[LABELS]) / 32
IN_RANGES = [
    *(BayesClassifier(covariance=kind) for kind in ("shared", "per-class", "diagonal")),
    BayesClassifier(form="gram"),
    *(LinearClassifier(rule=rule, epochs=5) for rule in ("least-squares", "perceptron", "piecewise")),
    LinearClassifier(phi="polynomial"),
    LinearClassifier(phi="random", phi_features=30),
]
EVERY = [
    *IN_RANGES,
    BayesClassifier(shrinkage=0.1),
    LinearClassifier(ridge=0),
    LinearClassifier(rule="piecewise", rescale=False),
    SynergeticClassifier(),
    SynergeticClassifier(prototypes="mean", features="fourier"),
    HopfieldNetwork(),
]


def assert_same_answers(estimator, scale, path):
    clone(estimator).fit(X * scale, LABELS).save(path)
    faint, ordinary = parallel_nn.load(path), clone(estimator).fit(X, LABELS)
    assert faint.predict(PROBES * scale).tolist() == ordinary.predict(PROBES).tolist()
    if not isinstance(estimator, HopfieldNetwork) and getattr(estimator, "rescale", True):
        found, expected = faint.decision_function(PROBES * scale), ordinary.decision_function(PROBES)
        np.testing.assert_allclose(found - found[:, :1], expected - expected[:, :1], atol=1e-4)


@pytest.mark.parametrize("estimator", EVERY, ids=repr)
def test_faint_features_give_the_answers_of_ordinary_ones(estimator, tmp_path):
    assert_same_answers(estimator, 1e-200, tmp_path / "run.h5")


@pytest.mark.parametrize("estimator", IN_RANGES, ids=repr)
def test_faint_features_count_fully_beside_ordinary_ones(estimator, tmp_path):
    assert_same_answers(estimator, np.geomspace(1e-300, 1, 8), tmp_path / "run.h5")


def test_the_planes_and_means_of_faint_features_are_in_the_users_units():
    planes = LinearClassifier().fit(X * 1e-200, LABELS)
    np.testing.assert_allclose(X * 1e-200 @ planes.coef_.T + planes.intercept_, planes.decision_function(X * 1e-200))
    np.testing.assert_allclose(BayesClassifier().fit(X * 1e-200, LABELS).means_[0], X[LABELS == 0].mean(0) * 1e-200)


@pytest.mark.parametrize("value", [1e39, -3.4e38, np.float32(-3.4e38), 1e300])
def test_a_huge_input_is_named_in_training_and_in_use(value):
    spoilt = X.astype(type(value))
    spoilt[5, 2] = value
    for estimator in EVERY:
        with pytest.raises(InputError, match=r"\[5, 2\].*too large"):
            clone(estimator).fit(spoilt, LABELS)
        with pytest.raises(InputError, match=r"\[5, 2\].*too large"):
            clone(estimator).fit(X, LABELS).predict(spoilt)
