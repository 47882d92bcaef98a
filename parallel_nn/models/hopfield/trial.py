"""A memory tried on noisy copies of its own patterns."""

import numpy as np

from parallel_nn.models.corruption import corrupted
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import couplings
from parallel_nn.models.hopfield.dynamics import Descent, are_stable
from parallel_nn.models.hopfield.memories import Dense, Memory, Pairwise
from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.settings.recall import RecallSettings

NOISE = 0.1
SLACK = 0.01


def sample(patterns: int, neurons: int) -> Array:
    """The numbers of the patterns to probe with: evenly spaced, and repeated if they are few."""
    size = 256 if neurons <= 4096 else 64
    return np.arange(size) * patterns // size


def restored(memory: Memory, numbers: Array, first: int, seed: int, thresholds: str | None = None) -> Array:
    """Which of some stored patterns come back exactly from flips. `first` is their place in the sample."""
    settings, places = RecallSettings(noise=NOISE, seed=seed), first + np.arange(len(numbers))
    x = bits.unpack(memory.packed[numbers], memory.neurons)
    passed = are_stable(memory, x, thresholds)  # nothing rests at the others, and their recall is the slowest
    if passed.any():
        x, places = x[passed], places[passed]
        descent = Descent(memory, corrupted(x, (memory.neurons,), places, settings), places, settings, record=0)
        descent.run(thresholds)
        passed[passed.copy()] = (descent.states == x).all(axis=1) & ~descent.restless
    return passed


def dense_is_better(weights: Arrays, neurons: int, seed: int) -> bool:
    """Whether the dense rule restores clearly more than a projection, as it can where the patterns are much alike."""
    packed = weights["patterns"]
    numbers = sample(len(packed), neurons)
    projection = Pairwise(packed, couplings("projection", weights, neurons), np.zeros(neurons))
    to_beat = restored(projection, numbers, 0, seed).mean() + SLACK
    return bool(to_beat < 1 and restored(Dense(packed, neurons), numbers, 0, seed).mean() > to_beat)
