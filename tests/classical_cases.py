"""Problems for the linear and Bayes classifiers, and a program that fits them all on the ranks of an MPI job."""

import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from parallel_nn import BayesClassifier, LinearClassifier

OFFSET = 1e8
WITH_ORACLES = {
    "lda": (BayesClassifier(shrinkage=0.1), LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)),
    "qda": (
        BayesClassifier(covariance="per-class", shrinkage=0.1),
        QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1),
    ),
    "naive": (BayesClassifier(covariance="diagonal", shrinkage=0), GaussianNB()),
    "ridge": (LinearClassifier(ridge=1), RidgeClassifier(solver="cholesky")),
}
OTHERS = {
    "cascade": LinearClassifier(multiclass="cascade"),
    "random": LinearClassifier(phi="random", phi_features=40),
    "perceptron": LinearClassifier(rule="perceptron", epochs=5, lanes=7),
    "piecewise": LinearClassifier(rule="piecewise", pieces=3, epochs=4),
}


def clouds(patterns, features, classes=3, seed=0):
    """Overlapping Gaussian classes of unequal size and shape: x, labels and 50 probes."""
    random = np.random.default_rng(seed)
    labels = random.choice(classes, patterns + 50, p=np.arange(2, classes + 2) / sum(range(2, classes + 2)))
    labels[:classes] = range(classes)
    shapes = np.eye(features) + random.normal(size=(classes, features, features)) / (2 * features**0.5)
    x = random.normal(size=(len(labels), features))
    for k in range(classes):
        x[labels == k] = x[labels == k] @ shapes[k] + random.normal(size=features) / features**0.25
    return x[:patterns], labels[:patterns], x[patterns:]


def problems():
    """x, labels, probes, and the offset to add to both, by name."""
    x, labels, probes = clouds(700, 6)
    order = np.argsort(labels, kind="stable")
    digits, numerals = load_digits(return_X_y=True)
    by_class = np.argsort(numerals[:600], kind="stable")
    return {
        "real": (x, labels, probes, 0),
        "sorted": (x[order], labels[order], probes, 0),
        "offset": (x[order], labels[order], probes, OFFSET),
        "bytes": (digits[by_class], numerals[by_class], digits[-50:], 0),
        "signed": (digits[:600] - 9, numerals[:600], digits[-50:] - 9, 0),
        "wide": (*clouds(40, 300), 0),
    }


def answers(estimator, probes):
    return getattr(estimator, "predict_proba", getattr(estimator, "decision_function", None))(probes)


def fit_all(**where):
    """For each problem and model, the answers to the probes and the weights' bytes."""
    found = {}
    for problem, (x, labels, probes, offset) in problems().items():
        for name, estimator in {**{name: pair[0] for name, pair in WITH_ORACLES.items()}, **OTHERS}.items():
            fitted = type(estimator)(**{**estimator.get_params(), **where}).fit(x + offset, labels)
            weights = {name: values.tobytes() for name, values in fitted.weights_.items()}
            found[problem, name] = answers(fitted, probes + offset), weights
    return found


if __name__ == "__main__":
    from mpi4py import MPI

    Path(sys.argv[1], f"{MPI.COMM_WORLD.rank}.pickle").write_bytes(pickle.dumps(fit_all(comm=MPI.COMM_WORLD)))
