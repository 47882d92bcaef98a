"""Augmenting by drift: each input of a sequence is offset by a random amount, the same at all its steps.

A log's neighbouring steps are so alike that a network can tell its few episodes apart by the level of a slow input,
which says nothing a week later. Such a level is known by wandering from sequence to sequence within one class. An
input that follows the class, or that changes quickly, does not wander, and is hardly moved.
"""

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import Numbers
from parallel_nn.models.patterns import Array, Patterns

DRIFTING = np.uint64(0xD21F7)
"""Tells these draws from the other distortions' of the same step."""


def wander(sample: Patterns) -> Array:
    """For each input, the standard deviation of the sequences' means that neither classes nor chance explain."""
    lengths = sample.lengths
    steps = sample.x.reshape(int(lengths.sum()), -1).astype(np.float64)
    if sample.y is not None and sample.y.dtype.kind != "f":
        labels = sample.y.ravel() if sample.per_step else np.repeat(sample.y, lengths)
        sums = np.zeros((labels.max() + 1, steps.shape[1]))
        np.add.at(sums, labels, steps)
        steps -= (sums / np.maximum(1, np.bincount(labels))[:, None])[labels]
    means = np.add.reduceat(steps, lengths.cumsum() - lengths) / lengths[:, None]
    by_chance = (steps - np.repeat(means, lengths, axis=0)).var(axis=0) * np.mean(1 / np.maximum(1, lengths - 1))
    return np.sqrt(np.maximum(0, means.var(axis=0) - by_chance))


def drifted(patterns: Patterns, picks: Numbers, most: Array, key: np.uint64, numbers: Numbers) -> Patterns:
    """The picked sequences, with each input offset by up to its entry of `most`."""
    picked, draws = Patterns(patterns.x, None, patterns.starts, rows=picks).gather(), np.empty((len(picks), len(most)))
    kernels.random.uniforms(key ^ DRIFTING, numbers, draws)
    offsets = (2 * draws - 1) * most
    offsets = offsets[:, None] if picked.starts is None else np.repeat(offsets, picked.lengths, axis=0)
    return Patterns(picked.x + offsets, None, picked.starts)
