"""Accuracy on the paper's split, with settings chosen on the training images alone.

python -m experiments.paper.accuracy VEHICLES
"""

import itertools
import sys

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.svm import SVC

from parallel_nn.data.dataset import Split
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.data.loading import load_training
from parallel_nn.jobs.prediction import loaded, predict
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.settings.words import option_words

SIZES = ("32x24", "64x48")
CANDIDATES = [
    {"feed": feed, "activation": activation, "hidden": 64, "bidirectional": True, "readout": "max", "shift": 0.125}
    for feed, activation in itertools.product(("rows", "columns"), ("tanh", "relu"))
]


def split(size: str) -> Split:
    return load_training(sys.argv[1], DataSettings(size=size, train_per_class=23), "classify", 0)


def cross_validated(data: Split, options: dict) -> float:
    training, right = data.train.gather(), []
    for fitted, held in RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(training.x, training.y):
        run = train("elman", ElmanSettings(**options), from_arrays(training.x[fitted], training.y[fitted], "classify"))
        right.append(np.mean(predict(loaded(run), training.select(held))["prediction"] == training.y[held]))
    return float(np.mean(right))


def report(size: str, options: dict) -> None:
    data = split(size)
    scores = [train("elman", ElmanSettings(seed=seed, **options), data).figures["test_accuracy"] for seed in range(5)]
    flags = "".join(f" {word}" for word in option_words(options))
    print(f"| `--size {size}{flags}` | {np.mean(scores):.1%} | {min(scores):.1%} to {max(scores):.1%} |", flush=True)


trials = [
    (cross_validated(data, options), size, options)
    for size in SIZES
    for data in [split(size)]
    for options in CANDIDATES
]
score, *chosen = max(trials, key=lambda trial: trial[0])
print(f"The best of {len(trials)} candidates scores {score:.1%} in cross-validation. It is the first network below.\n")
print("| Settings | Mean of five seeds | Range |\n|---|---|---|")
report(*chosen)
data = split("400x200")
machine = SVC(C=10).fit(data.train.flat(), data.train.targets)
print(f"| RBF SVC, C = 10, 400x200 | {machine.score(data.test.patterns.flat(), data.test.patterns.targets):.1%} | |")
for options in ({"preset": "paper"}, {}):
    report("400x200", options)
