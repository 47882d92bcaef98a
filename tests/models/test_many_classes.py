"""No model's memory grows with the classes squared, or with the patterns times the classes."""

import tracemalloc

import numpy as np
import pytest

from parallel_nn.jobs.prediction import loaded
from parallel_nn.models.linear import least_squares
from parallel_nn.models.patterns import Patterns
from parallel_nn.models.synergetic import training
from tests.memories import run_of

CLASSES = 5000


def clusters(classes, each=2):
    random, labels = np.random.default_rng(0), np.arange(each * classes) % classes
    return random.normal(size=(classes, 12))[labels] + random.normal(size=(len(labels), 12)) / 100, labels


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bayes", {}),
        ("linear", {}),
        ("linear", {"rule": "perceptron", "epochs": 1, "lanes": 1}),
        ("linear", {"rule": "piecewise", "epochs": 1, "lanes": 1}),
        ("synergetic", {}),
        ("synergetic", {"prototypes": "mean"}),
    ],
    ids=str,
)
def test_training_and_a_chunk_of_answers_take_less_than_a_table_of_classes_by_classes(name, options):
    x, labels = clusters(CLASSES, each=1)
    run_of(name, *clusters(3), **options)  # loads the kernels
    tracemalloc.start()
    try:
        model = loaded(run_of(name, x, labels, **options))
        model.predict(Patterns(x[: model.chunk]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * CLASSES**2 / 2


@pytest.mark.parametrize(
    ("name", "options"), [("linear", {}), ("synergetic", {}), ("synergetic", {"prototypes": "mean"})], ids=str
)
def test_the_way_for_many_classes_gives_the_answers_of_the_way_for_few(name, options, monkeypatch):
    x, labels = clusters(150)
    x[:, 6:] = x[:, :6]
    probes, found = Patterns(clusters(20)[0]), []
    for _ in range(2):
        run = run_of(name, x, labels, **options)
        found.append({**loaded(run).predict(probes), "reject": run.figures.get("suggested_reject", 0)})
        monkeypatch.setattr(least_squares, "TARGETS_AT_ONCE", 1)
        monkeypatch.setattr(training, "MANY_CLASSES", 1)
    for key, expected in found[0].items():
        np.testing.assert_allclose(found[1][key], expected, atol=2e-3 if key == "reject" else 1e-7)
