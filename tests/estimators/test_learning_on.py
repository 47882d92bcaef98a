"""`partial_fit`."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits

import parallel_nn
from parallel_nn import BayesClassifier, ElmanClassifier, ElmanRegressor, HopfieldNetwork, InputError, LinearClassifier

DIGITS, NUMERALS = (values[:400] for values in load_digits(return_X_y=True))


@pytest.mark.parametrize(
    "estimator",
    [
        *(BayesClassifier(covariance=kind, shrinkage=0.1) for kind in ("shared", "per-class", "diagonal")),
        *(LinearClassifier(multiclass=kind, ridge=1) for kind in ("argmax", "cascade")),
    ],
    ids=repr,
)
def test_class_sorted_pieces_of_mixed_type_add_up_to_one_fit_even_through_a_file(estimator, tmp_path):
    order = np.argsort(NUMERALS, kind="stable")
    x, labels = DIGITS[order], NUMERALS[order]
    x[100:200] += 0.25
    growing = clone(estimator)
    for piece in np.split(np.arange(400), [1, 30, 100, 200]):
        growing.partial_fit(x[piece], labels[piece], classes=range(10))
        assert set(growing.predict(DIGITS)) <= set(labels[: piece[-1] + 1])
        growing.save(tmp_path / "run.h5")
        growing = parallel_nn.load(tmp_path / "run.h5")
    found, expected = (fitted.decision_function(DIGITS) for fitted in (growing, clone(estimator).fit(x, labels)))
    np.testing.assert_allclose(found - found[:, :1], expected - expected[:, :1], atol=1e-8)


@pytest.mark.parametrize("estimator", [LinearClassifier(rule="perceptron"), ElmanClassifier(hidden=32)], ids=repr)
def test_a_stream_of_batches_teaches_an_iterative_classifier(estimator):
    estimator, scores = clone(estimator), []
    for piece in np.split(np.arange(300), 3) * 10:
        estimator.partial_fit(DIGITS[piece], NUMERALS[piece], classes=np.arange(10))
        scores.append(estimator.score(DIGITS[300:], NUMERALS[300:]))
    assert scores[-1] > max(0.8, scores[0])


def test_the_elman_network_keeps_its_optimisers_state_from_call_to_call():
    settings = {"hidden": 8, "batch": 400, "lanes": 1, "schedule": "constant", "warmup": 0}
    y = DIGITS[:, 20] - DIGITS[:, 28]
    growing = ElmanRegressor(**settings)
    for _ in range(6):
        growing.partial_fit(DIGITS, y)
    expected = ElmanRegressor(**settings, epochs=6).fit(DIGITS, y).predict(DIGITS)
    np.testing.assert_allclose(growing.predict(DIGITS), expected, atol=1e-3)


def test_storing_twice_equals_storing_at_once():
    x, labels = DIGITS[:8].reshape(8, 8, 8), list("abcdabxy")
    growing = HopfieldNetwork().partial_fit(x[:5], labels[:5]).partial_fit(x[5:], labels[5:])
    assert growing.figures_["weights_sha256"] == HopfieldNetwork().fit(x, labels).figures_["weights_sha256"]
    assert growing.predict(x).tolist() == labels


def test_what_cannot_be_added_is_refused_and_leaves_the_model_as_it_was():
    with pytest.raises(InputError, match="classes must be passed"):
        BayesClassifier().partial_fit(DIGITS, NUMERALS)
    fitted = BayesClassifier().fit(DIGITS, NUMERALS)
    before = fitted.predict_proba(DIGITS)
    with pytest.raises(InputError, match="new labels '10'"):
        fitted.partial_fit(DIGITS, NUMERALS + 1)
    with pytest.raises(InputError, match="covariance has changed"):
        fitted.set_params(covariance="diagonal").partial_fit(DIGITS, NUMERALS)
    assert (fitted.predict_proba(DIGITS) == before).all()
    with pytest.raises(InputError, match="hidden has changed"):
        ElmanRegressor(hidden=4, epochs=1).fit(DIGITS, NUMERALS).set_params(hidden=5).partial_fit(DIGITS, NUMERALS)
    with pytest.raises(InputError, match="Gram form"):
        BayesClassifier(form="gram").fit(DIGITS, NUMERALS).partial_fit(DIGITS, NUMERALS)
