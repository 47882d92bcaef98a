"""The other Hopfield rules, the synergetic computer and the linear rules, through the estimators.

No package has the memories, so their peer is batched float32 NumPy on all cores, given its data ready in float32.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import fft
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from experiments.benchmark.classical import FASHION, read
from experiments.benchmark.harness import Row, interleave, timed
from experiments.benchmark.memories import batched, bipolar, flipped, stored
from parallel_nn import HopfieldNetwork, LinearClassifier, SynergeticClassifier
from parallel_nn.models.patterns import Array

Fields = Callable[[Array], Array]
PROBES, EPOCHS = 1024, 10


def rows(data: Path | None) -> Iterator[Row]:
    sizes = {"centred": 40, "storkey": 150, "projection": 200, "perceptron": 200, "dense": 5000}
    for rule, count in sizes.items():
        yield from _hopfield(rule, bipolar(count, 1024))
    yield from _hopfield("projection", bipolar(1000, 4096))
    images, labels = read(str(FASHION))
    few = np.kron(images[:200], np.ones((4, 4), np.uint8)), np.arange(200) % 40
    for options in ({}, {"prototypes": "mean"}, {"features": "fourier"}):
        for x, y in (few, (images, labels)):
            yield from _synergetic(options, x, y)
    yield from _linear(images.reshape(len(images), -1), labels)


def _race(case: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], remark: str = "") -> Row:
    seconds = interleave({"ours": timed(ours), peer: timed(theirs)}, repeats=3)
    return Row(case, seconds.pop("ours"), seconds, remark=remark)


def _hopfield(rule: str, x: Array) -> Iterator[Row]:
    learn, case = partial(LEARNERS[rule], x.astype(np.float32)), f"{len(x):,} patterns of {x.shape[1]:,} neurons"
    if rule != "dense":
        yield _race(f"{rule}: store {case}", partial(stored, x, None, rule), "NumPy", learn)
    wanted = x[np.arange(PROBES) % len(x)]
    probes = flipped(wanted, 0.1)
    ours = partial(HopfieldNetwork(rule=rule).fit(x).recall, probes)
    theirs = partial(batched, learn(), probes.astype(np.float32))
    exact = [(recall() == wanted).all(axis=1).mean() for recall in (ours, theirs)]
    remark = "exact: ours {:.0%}, the peer {:.0%}".format(*exact)
    yield _race(f"{rule}: recall {PROBES:,} probes, {case}", ours, "NumPy", theirs, remark)


def _by_matrix(weights: Array) -> Fields:
    np.fill_diagonal(weights, 0)
    return lambda states: states @ weights


def _centred(x: Array) -> Fields:
    centred = x - x.mean(axis=0)
    field = _by_matrix(centred.T @ centred)
    fields = field(x)
    thresholds = (np.where(x > 0, fields, np.inf).min(axis=0) + np.where(x < 0, fields, -np.inf).max(axis=0)) / 2
    return lambda states: field(states) - thresholds


def _storkey(x: Array) -> Fields:
    n = x.shape[1]
    weights = np.zeros((n, n), np.float32)
    for pattern in x:
        pair = np.stack([pattern, pattern / 2 - weights @ pattern], axis=1)
        weights *= 1 + 2 / n
        weights += pair @ (pair.T[::-1] / n)
        np.fill_diagonal(weights, 0)
    return _by_matrix(weights)


def _projection(x: Array) -> Fields:
    basis = np.linalg.inv(np.linalg.cholesky(x @ x.T)) @ x
    diagonal = (basis**2).sum(axis=0)
    return lambda states: (states @ basis.T) @ basis - diagonal * states


def _perceptron(x: Array) -> Fields:
    weights = np.zeros((x.shape[1],) * 2, np.float32)
    while (wrong := x * (x * (x @ weights) < 10 * len(weights))).any():
        half = wrong.T @ x
        weights += half + half.T
        np.fill_diagonal(weights, 0)
    return _by_matrix(weights)


def _dense(x: Array) -> Fields:
    def field(states: Array) -> Array:
        overlaps = states @ x.T
        return np.exp(np.maximum(overlaps - overlaps.max(axis=1, keepdims=True), -60)) @ x

    return field


LEARNERS = {learn.__name__[1:]: learn for learn in (_centred, _storkey, _projection, _perceptron, _dense)}


def _synergetic(options: dict[str, str], images: Array, y: Array) -> Iterator[Row]:
    floats, members = images.astype(np.float32), np.eye(y.max() + 1, dtype=np.float32)[y]

    def features(x: Array) -> Array:
        if "features" in options:
            x = np.sqrt(np.abs(fft.rfft2(x, workers=-1)))
        x = x.reshape(len(x), -1)
        x = x - x.mean(axis=1, keepdims=True)
        return np.divide(x, np.sqrt(np.einsum("ij,ij->i", x, x))[:, None], out=x)

    def adjoints() -> Array:
        x, targets = features(floats), members
        if "prototypes" in options:
            x, targets = members.T @ x, np.eye(members.shape[1], dtype=np.float32)
        if len(x) < x.shape[1]:
            return np.linalg.solve(x @ x.T + np.eye(len(x), dtype=np.float32), targets).T @ x
        return np.linalg.solve(x.T @ x + np.eye(x.shape[1], dtype=np.float32), x.T @ targets).T

    ours, theirs, count = SynergeticClassifier(**options), adjoints(), min(len(y), 10_000)
    name, size = f"synergetic, {next(iter(options.values()), 'melt')}", "x".join(map(str, images.shape[1:]))
    yield _race(f"{name}: fit {len(y):,} of {size}", partial(ours.fit, images, y), "NumPy", adjoints)
    predictions = (
        partial(ours.predict, images[:count]),
        "NumPy",
        lambda: abs(features(floats[:count]) @ theirs.T).argmax(1),
    )
    yield _race(f"{name}: predict {count:,} of {size}", *predictions)


def _linear(x: Array, y: Array) -> Iterator[Row]:
    def pieces(x: Array, y: Array) -> None:
        for label in np.unique(y):
            KMeans(8, init="random", n_init=1, max_iter=EPOCHS, tol=0).fit(x[y == label])

    digits, numbers = read("digits")
    fashion, small = ("Fashion-MNIST", x, y), ("digits", digits.reshape(len(digits), -1), numbers)
    perceptron = Perceptron(max_iter=EPOCHS, tol=None, n_jobs=-1)
    random = make_pipeline(RBFSampler(n_components=1024, gamma="scale"), RidgeClassifier(0.03))
    polynomial = make_pipeline(PolynomialFeatures(include_bias=False), RidgeClassifier())
    for options, peer, fit, sets in [
        ({"rule": "perceptron", "epochs": EPOCHS}, "Perceptron", perceptron.fit, (small, fashion)),
        ({"rule": "piecewise", "epochs": EPOCHS}, "KMeans", pieces, (small, fashion)),
        ({"phi": "random"}, "RBFSampler and ridge", random.fit, (small, fashion)),
        ({"phi": "polynomial"}, "PolynomialFeatures and ridge", polynomial.fit, (small,)),
    ]:
        for name, patterns, labels in sets:
            ours = partial(LinearClassifier(**options).fit, patterns, labels)
            theirs = partial(fit, patterns / np.float32(patterns.max()), labels)
            yield _race(f"linear, {next(iter(options.values()))}: fit, {name}", ours, peer, theirs)
