"""The Elman estimators on sequences and series."""

import numpy as np
import pandas as pd
import pytest

from parallel_nn import ElmanClassifier, ElmanRegressor, InputError


def sequences(count, seed=0):
    """Of 3 to 9 steps of two inputs, the first of which rises or falls."""
    random = np.random.default_rng(seed)
    labels = np.resize(["rising", "falling"], count)
    slopes = [np.linspace(-1, 1, random.integers(3, 10)) * (1 if label == "rising" else -1) for label in labels]
    return [np.column_stack([slope, random.normal(size=len(slope))]) for slope in slopes], labels


def test_sequences_of_different_lengths_are_learned_in_either_layout():
    (x, labels), (later, truth) = sequences(80), sequences(20, seed=1)
    ours = ElmanClassifier(hidden=16, epochs=30).fit(x, labels)
    aeons = ElmanClassifier(hidden=16, epochs=30, layout="channels-first").fit([each.T for each in x], labels)
    assert ours.score(later, truth) == 1
    assert (aeons.predict_proba([each.T for each in later]) == ours.predict_proba(later)).all()
    assert (aeons.predict_proba(later[0].T[None]) == ours.predict_proba(later)[:1]).all()


def test_a_classifier_fed_in_stretches_ends_where_it_would_fed_whole():
    fitted = ElmanClassifier(hidden=(6, 5), epochs=2).fit(*sequences(20))
    x, state = np.random.default_rng(0).normal(size=(4, 12, 2)), None
    for stretch in np.split(x, [1, 7], axis=1):
        probabilities, state = fitted.advance(stretch, state)
    np.testing.assert_allclose(probabilities, fitted.predict_proba(x), atol=1e-6)


def test_the_next_value_of_a_cycle_is_the_same_fed_whole_or_in_halves():
    series = np.arange(61.0) % 3
    x, y = series[None, :-1, None], series[None, 1:, None]
    fitted = ElmanRegressor(hidden=8, epochs=200, learning_rate=0.03).fit(x, y)
    first, state = fitted.advance(x[:, :30])
    second, _ = fitted.advance(x[:, 30:], state)
    assert (np.hstack([first, second]) == fitted.predict(x)).all()
    assert fitted.predict(x).round().tolist() == y.tolist()


@pytest.mark.parametrize("tail", [(), (1,), (2,)])
def test_predictions_are_shaped_like_the_targets(tail):
    x = sequences(12)[0]
    for y in (np.ones((12, *tail)).cumsum(axis=0), [np.ones((len(each), *tail)).cumsum(axis=0) for each in x]):
        fitted = ElmanRegressor(hidden=4, epochs=1).fit(x, y)
        assert [np.shape(each) for each in fitted.predict(x)] == [np.shape(each) for each in y]
        assert np.isfinite(fitted.partial_fit(x, y).score(x, y))


def test_a_forecast_continues_the_training_series_or_any_other_history():
    series = pd.Series(50 + 10 * np.sin(np.arange(260) * np.pi / 6))
    fitted = ElmanRegressor(task="forecast", window=12, hidden=16, epochs=60).fit(series[:240])
    np.testing.assert_allclose(fitted.forecast(6), series[240:246], atol=1)
    np.testing.assert_allclose(fitted.forecast(3, history=series[:250]), series[250:253], atol=1)
    assert fitted.predict(series[200:]).shape == (48,)
    assert fitted.score(series[200:]) > 0.99
    with pytest.raises(InputError, match="series X alone"):
        fitted.fit(series, series)
    assert not hasattr(ElmanRegressor(), "forecast")
