"""An estimator loses nothing that it has learned, and misreports nothing."""

import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

import parallel_nn
from parallel_nn import BayesClassifier, ElmanClassifier, ElmanRegressor, HopfieldNetwork, InputError, LinearClassifier

DIGITS, NUMERALS = load_digits().images, load_digits().target
X, Y = DIGITS[:300], NUMERALS[:300]


class Keyboard:
    """Stands for the screen, and presses Ctrl-C when the third epoch shows on it."""

    pressed = False

    def write(self, text):
        if re.match(r"epoch ([3-9]|\d\d)", text) and not self.pressed:
            self.pressed = True
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_is_raised_and_leaves_the_last_whole_step(monkeypatch, tmp_path, ranks):
    settings = {"hidden": 16, "batch": 300, "schedule": "constant"}
    network, labels = ElmanClassifier(**settings, epochs=10**6, n_ranks=ranks, verbose=True), Y + 10
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys, "stderr", Keyboard())
        network.fit(X, labels)
    whole = ElmanClassifier(**settings, epochs=network.figures_["steps"], n_ranks=1).fit(X, labels)
    network.save(tmp_path / "run.h5")
    for held in (network, parallel_nn.load(tmp_path / "run.h5")):
        np.testing.assert_array_equal(held.predict_proba(X), whole.predict_proba(X))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_what_an_estimator_shows_of_its_weights_is_read_only():
    flat = X.reshape(300, -1)
    linear, bayes, memory = (
        LinearClassifier().fit(flat, Y),
        BayesClassifier().fit(flat, Y),
        HopfieldNetwork().fit(X[:3]),
    )
    shown = [linear.coef_, linear.intercept_, bayes.means_, bayes.priors_, memory.weight_matrix_]
    for values in [*shown, *linear.weights_.values(), *memory.weights_.values()]:
        with pytest.raises(ValueError, match="read-only"):
            values[...] = 0
    with pytest.raises(TypeError):
        linear.weights_["intercepts"] = np.zeros(10)


@pytest.mark.parametrize("ranks", [1, 2])
def test_verbose_prints_each_epoch_once(capsys, ranks):
    ElmanClassifier(hidden=4, epochs=60, n_ranks=ranks, verbose=True).fit(X[:40], Y[:40])
    assert re.findall(r"epoch (\d+)/60", capsys.readouterr().err) == [str(epoch) for epoch in range(1, 61)]


def test_fits_from_several_threads_give_the_same_bits_and_leave_blas_as_it_was():
    x = np.random.default_rng(0).normal(size=(1500, 300))

    def digest(rows):
        return BayesClassifier(n_ranks=1).fit(x[:rows], NUMERALS[:rows]).figures_["weights_sha256"]

    sizes = [400, 1500, 700] * 3
    expected = [digest(rows) for rows in sizes[:3]] * 3
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        assert list(pool.map(digest, sizes)) == expected
        assert threadpool_info() == before


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_h5py_has_open_is_loaded(tmp_path, mode):
    fitted = BayesClassifier().fit(X, Y)
    fitted.save(tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5", mode):
        np.testing.assert_array_equal(parallel_nn.load(tmp_path / "run.h5").predict_proba(X), fitted.predict_proba(X))


def test_going_on_from_a_finished_network_loses_at_most_a_point(tmp_path):
    x, y = (values[np.random.default_rng(0).permutation(len(DIGITS))] for values in (DIGITS, NUMERALS))
    fitted = ElmanClassifier(hidden=32, epochs=20, learning_rate=0.02, n_ranks=1).fit(x[:700], y[:700])
    fitted.save(tmp_path / "run.h5")
    score = fitted.score(x[1000:], y[1000:])
    for network in (fitted, parallel_nn.load(tmp_path / "run.h5")):
        for piece in np.split(np.arange(700, 1000), 3):
            assert network.partial_fit(x[piece], y[piece]).score(x[1000:], y[1000:]) >= score - 0.01
    assert network.figures_["weights_sha256"] != parallel_nn.load(tmp_path / "run.h5").figures_["weights_sha256"]
    chosen = parallel_nn.load(tmp_path / "run.h5", learning_rate=0.005).partial_fit(x[:50], y[:50])
    assert chosen.run_.settings.learning_rate == 0.005


def test_validation_patterns_are_set_aside_by_the_loader_and_labels_keep_their_classes():
    labels = np.array(list("jihgfedcba"))[Y]
    network = ElmanClassifier(hidden=32, epochs=30, validation=0.2, n_ranks=1).fit(X, labels)
    assert network.run_.problem.validation == 60
    assert network.score(X, labels) > 0.8


def test_every_method_spells_settings_as_keywords(tmp_path):
    memory = HopfieldNetwork().fit(X[:3])
    forecaster = ElmanRegressor(task="forecast", window=4, hidden=4, epochs=1).fit(np.arange(30.0))
    for keyword, attempt in [
        ("learning_rate", lambda: ElmanClassifier(learning_rate=-1).fit(X, Y)),
        ("noise", lambda: memory.recall(X[:3], noise=2)),
        ("scene", lambda: memory.recall_details(X[:3], scene=2)),
        ("steps", lambda: forecaster.forecast(0)),
        ("seed", lambda: clone(memory).set_params(seed=-1).partial_fit(X[:3])),
        ("step", lambda: forecaster.export(tmp_path / "a.onnx", step=True)),
    ]:
        with pytest.raises(InputError, match=f"`{keyword}`") as raised:
            attempt()
        assert "--" not in str(raised.value)
