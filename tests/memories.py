"""Small data and short ways to train for the associative memories' tests."""

import numpy as np

from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.prediction import loaded
from parallel_nn.jobs.training import train
from parallel_nn.settings.catalogue import settings_class


def bipolar(count, *shape, on=0.5, seed=0):
    return np.where(np.random.default_rng(seed).random((count, *shape)) < on, 1, -1).astype(np.int8)


def faces(classes, each, shape=(9, 7), seed=0):
    """Grey images, `each` noisy copies of one for every class, and their classes."""
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    return (rng.integers(40, 200, (classes, *shape))[y] + rng.integers(0, 30, (len(y), *shape))).astype(np.uint8), y


def run_of(model, x, y=None, listener=None, **options):
    settings = settings_class(model)(**options)
    return train(model, settings, from_arrays(x, y, settings.purpose), placement=Placement(1), listener=listener)


def hopfield(x, y=None, **options):
    return loaded(run_of("hopfield", x, y, **options))


def synergetic(x, y, **options):
    return loaded(run_of("synergetic", x, y, **options))
