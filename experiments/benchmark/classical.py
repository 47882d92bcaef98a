"""Bayes and least squares beside scikit-learn's fastest solver for the same model, and the estimators' own cost.

scikit-learn runs on all cores, and is given the data both as stored and ready in float32; its best time counts.
"""

import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

from experiments.benchmark.harness import Row, interleave, timed
from parallel_nn import BayesClassifier, ElmanClassifier, LinearClassifier, load
from parallel_nn.data.loading import load_training
from parallel_nn.settings.data import DataSettings

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
PREDICTED = 10_000

# scikit-learn's svd solvers take no shrinkage, and they and RidgeClassifier's iterative ones are several times slower.
MODELS: dict[str, tuple[Any, list[str], list[Any]]] = {
    "least squares": (
        LinearClassifier(ridge=1),
        ["linear", "--ridge", "1"],
        [RidgeClassifier(solver="cholesky")],
    ),
    "Bayes, shared": (
        BayesClassifier(shrinkage=0.1),
        ["bayes", "--shrinkage", "0.1"],
        [LinearDiscriminantAnalysis(solver=solver, shrinkage=0.1) for solver in ("lsqr", "eigen")],
    ),
    "Bayes, per class": (
        BayesClassifier(covariance="per-class", shrinkage=0.1),
        ["bayes", "--covariance", "per-class", "--shrinkage", "0.1"],
        [QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1, tol=0)],
    ),
    "Bayes, diagonal": (
        BayesClassifier(covariance="diagonal", shrinkage=0),
        ["bayes", "--covariance", "diagonal", "--shrinkage", "0"],
        [GaussianNB()],
    ),
}

PEER_PROGRAM = """
import pickle, sys, numpy as np
data, model = np.load(sys.argv[1]), pickle.load(open(sys.argv[2], "rb"))
model.fit(data["x"].astype(np.float32), data["y"])
pickle.dump(model, open(sys.argv[3], "wb"))
"""


def rows(data: Path | None) -> Iterator[Row]:
    warnings.simplefilter("ignore", LinAlgWarning)  # the peers' float32 solves
    images, labels = read(str(FASHION))
    flat, digits = images.reshape(len(images), -1), read("digits")
    for name in MODELS:
        yield from _in_python(name, "Fashion-MNIST", flat, labels, target=2)
        yield from _in_python(name, "digits", digits[0].reshape(-1, 64), digits[1], times=20)
    for name in ("least squares", "Bayes, shared"):
        yield _fitting(name, "Fashion-MNIST / 255 in float32", [flat / np.float32(255)], labels)
        yield _fitting(name, "Fashion-MNIST standardised in float64", [scale(flat)], labels)
    for name in MODELS:
        yield _from_the_shell(name, flat, labels)
    yield from _estimators_own_cost(images, labels)


def read(source: str) -> tuple[np.ndarray, np.ndarray]:
    patterns = load_training(source, DataSettings(), "classify", 0).train.gather()
    return np.array(patterns.x), patterns.targets


def _peers(name: str, forms: list[np.ndarray]) -> Iterator[tuple[str, Any, np.ndarray]]:
    for peer in MODELS[name][2]:
        for x in forms:
            yield f"{type(peer).__name__} {getattr(peer, 'solver', '')} {x.dtype}", clone(peer), x


def _row(case: str, ours: Callable[[], float], peers: dict[str, Callable[[], float]], **details: Any) -> Row:
    seconds = interleave({"ours": ours, **peers}, repeats=3)
    return Row(case, seconds.pop("ours"), seconds, **details)


def _fitting(
    name: str, data: str, forms: list[np.ndarray], y: np.ndarray, target: float | None = None, times: int = 1
) -> Row:
    peers = {label: timed(partial(peer.fit, x, y), times) for label, peer, x in _peers(name, forms)}
    ours = timed(partial(clone(MODELS[name][0]).fit, forms[0], y), times)
    return _row(f"{name}: fit, {data}", ours, peers, target=target)


def _in_python(
    name: str, data: str, x: np.ndarray, y: np.ndarray, target: float | None = None, times: int = 1
) -> Iterator[Row]:
    forms = [x, x.astype(np.float32)]
    yield _fitting(name, data, forms, y, target, times)
    ours = clone(MODELS[name][0]).fit(x, y)
    fitted = [(label, peer.fit(form, y), form) for label, peer, form in _peers(name, forms)]
    for count, repeats in [(min(PREDICTED, len(x)), times), (1, 50)]:
        peers = {label: timed(partial(peer.predict, form[:count]), repeats) for label, peer, form in fitted}
        yield _row(f"{name}: predict {count:,}, {data}", timed(partial(ours.predict, x[:count]), repeats), peers)


def _from_the_shell(name: str, x: np.ndarray, y: np.ndarray) -> Row:
    """Whole processes: start, read the file, fit and save."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), x=x, y=y)
        Path(folder, "peer.pickle").write_bytes(pickle.dumps(MODELS[name][2][0]))

        def program(*words: str) -> Callable[[], float]:
            return timed(partial(subprocess.run, [sys.executable, *words], cwd=folder, check=True, capture_output=True))

        kind, *options = MODELS[name][1]
        ours = program("-m", "parallel_nn", "train", kind, "data.npz", *options, "--out", "run.h5", "--overwrite")
        peer = program("-c", PEER_PROGRAM, "data.npz", "peer.pickle", "fitted.pickle")
        return _row(f"{name}: the whole command, Fashion-MNIST", ours, {"a scikit-learn script": peer})


def _estimators_own_cost(images: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    network = ElmanClassifier(epochs=8, n_ranks=1)
    fit = timed(partial(network.fit, images, labels))
    loop = {"its own training loop": lambda: network.figures_["train_seconds"]}
    yield _row("ElmanClassifier.fit, one rank", fit, loop, target=1 / 1.05)
    with tempfile.TemporaryDirectory() as folder:
        network.save(Path(folder, "run.h5"))
        one = timed(partial(load(Path(folder, "run.h5")).predict, images[:1]), 2000)
        yield _row("ElmanClassifier.predict, one 28x28 image", one, {"the limit": lambda: 200e-6}, target=1)
