"""The user's own validation data, starting from a saved network, and the hidden states."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import parallel_nn
from parallel_nn import ElmanClassifier, ElmanRegressor, InputError

X, Y = load_digits().images[:500], load_digits().target[:500]
QUICK = {"hidden": 24, "epochs": 5, "n_ranks": 1}
STILL = {"epochs": 1, "learning_rate": 1e-12}


@pytest.fixture
def train(call):
    for name, rows in {"first": slice(300), "second": slice(300, None), "low": Y < 5, "high": Y > 2}.items():
        np.savez(name, x=X[rows], y=Y[rows])
    return lambda words, **expected: call("train", "elman", *words.split(), "-n", "1", **expected)


def test_own_validation_data_is_scored_each_epoch_and_never_learned():
    wrong = (Y[300:] + 1) % 10
    options = QUICK | {"epochs": 30, "patience": 2, "smoothing": 0, "precision": "float32"}
    model = ElmanClassifier(**options).fit(X[:300], Y[:300], X_val=X[300:], y_val=wrong)
    losses = model.history_["validation_loss"]
    assert len(losses) == model.figures_["best_epoch"] + 2 < 30
    assert min(losses) == pytest.approx(log_loss(wrong, model.predict_proba(X[300:])), rel=1e-4)
    other = ElmanClassifier(**options).fit(X[:300], Y[:300], X_val=X[300:] // 2, y_val=Y[300:])
    assert other.history_["train_loss"][:3] == model.history_["train_loss"][:3]


def test_validation_sequences_may_have_other_lengths_and_a_series_may_go_on():
    sums = X.cumsum(axis=1)[..., :2]
    model = ElmanRegressor(**QUICK).fit(X[:99], sums[:99], X_val=[X[99, :5], X[100]], y_val=[sums[99, :5], sums[100]])
    errors = np.concatenate(model.predict([X[99, :5], X[100]])) - np.concatenate([sums[99, :5], sums[100]])
    loss = np.mean((errors * model.weights_["target_scale"]) ** 2)
    assert min(model.history_["validation_loss"]) == pytest.approx(loss, rel=1e-4)
    wave = np.sin(np.arange(200) / 3)
    model = ElmanRegressor(task="forecast", window=8, **QUICK).fit(wave[:150], X_val=wave[150:])
    assert model.run_.problem.validation == 50


@pytest.mark.parametrize(
    ("keywords", "given", "message"),
    [
        ({"validation": 0.2}, {"X_val": X, "y_val": Y}, "Leave out `validation`"),
        ({}, {"X_val": X}, "together"),
        ({}, {"X_val": X, "y_val": Y + 1}, "'10'"),
    ],
)
def test_unusable_validation_data_is_refused(keywords, given, message):
    with pytest.raises(InputError, match=message):
        ElmanClassifier(**keywords).fit(X, Y, **given)


def test_the_command_validates_as_python_does_and_resumes(train):
    options = "--hidden 24 --schedule constant --validate-on second.npz"
    whole = train(f"first.npz {options} --epochs 5 --out whole.h5")
    model = ElmanClassifier(schedule="constant", **QUICK).fit(X[:300], Y[:300], X_val=X[300:], y_val=Y[300:])
    train(f"first.npz {options} --epochs 2 --out parts.h5")
    resumed = train("first.npz --epochs 5 --resume --out parts.h5")
    assert whole["weights_sha256"] == model.figures_["weights_sha256"] == resumed["weights_sha256"]
    assert "second.npz" in train(f"first.npz {options} --out second.npz --overwrite", status=2)


def test_a_warm_start_keeps_the_scaling_the_layers_and_the_known_classes_columns():
    model = ElmanClassifier(cell="gru", warm_start=True, **QUICK).fit(X[Y < 5], Y[Y < 5])
    before = dict(model.weights_)
    after = model.set_params(**STILL).fit(X[Y > 2] // 2, Y[Y > 2]).weights_
    assert model.classes_.tolist() == list(range(3, 10))
    for name, values in before.items():
        kept = (after[name][..., :2], values[..., 3:]) if name.startswith("readout") else (after[name], values)
        np.testing.assert_allclose(*kept, atol=1e-8, err_msg=name)
    with pytest.raises(InputError, match="`hidden` is not that of the network"):
        model.set_params(hidden=8).fit(X, Y)
    with pytest.raises(InputError, match=r"shape \(8, 5\)"):
        model.set_params(hidden=24).fit(X[..., :5], Y)


def test_the_command_starts_from_a_run_as_a_loaded_estimator_does_and_resumes(train):
    train("low.npz --hidden 24 --cell lstm --epochs 20 --batch 8 --out low.h5")
    options = "--epochs 3 --schedule constant"
    warm = train(f"high.npz --start-from low.h5 {options} --out warm.h5")
    model = parallel_nn.load("low.h5", warm_start=True, epochs=3, schedule="constant", n_ranks=1)
    assert model.fit(X[Y > 2], Y[Y > 2]).figures_["weights_sha256"] == warm["weights_sha256"]
    train("high.npz --start-from low.h5 --epochs 1 --schedule constant --out parts.h5")
    resumed = train(f"high.npz --start-from low.h5 {options} --out parts.h5 --resume")
    assert resumed["weights_sha256"] == warm["weights_sha256"]
    assert train("low.npz --start-from low.h5 --epochs 1 --out again.h5")["train_accuracy"] > 0.95
    assert "--cell is not that of the network" in train("high.npz --start-from low.h5 --cell gru --out no.h5", status=2)


def test_a_warm_start_reads_a_table_with_the_saved_columns():
    rows = pd.DataFrame({"size": np.arange(60.0), "colour": ["red", "green", "blue"] * 20})
    model = ElmanRegressor(warm_start=True, **QUICK).fit(rows, 3 * rows["size"])
    before, some = model.predict(rows), rows[rows.colour != "blue"]
    model.set_params(**STILL).fit(some[["colour", "size"]], some["size"])
    np.testing.assert_allclose(model.predict(rows), before, rtol=1e-5)


def test_an_ensemble_takes_validation_data_but_no_warm_start():
    model = ElmanClassifier(ensemble=2, warm_start=True, **QUICK).fit(X[:99], Y[:99], X_val=X[99:], y_val=Y[99:])
    assert len(model.history_["validation_loss"]) == 5
    with pytest.raises(InputError, match="not for an ensemble"):
        model.fit(X, Y)


def test_states_follow_the_equations():
    model = ElmanClassifier(**QUICK).fit(X, Y)
    w, state, expected = model.weights_, np.zeros((3, 24)), []
    for row in X[:3].swapaxes(0, 1):
        state = np.tanh(
            (row - w["input_shift"]) * w["input_scale"] @ w["input_0"] + state @ w["recurrent_0"] + w["bias_0"]
        )
        expected.append(state)
    np.testing.assert_allclose(model.states(X[:3]), np.stack(expected, axis=1), atol=1e-5)
    assert [each.shape for each in model.states([X[0, :3], X[1]])] == [(3, 24), (8, 24)]
