"""The keyed random generator: each number is a pure function of (key, pattern number, counter).

So a pattern's random numbers do not depend on its rank, on its neighbours in a batch, or on what was drawn before.
The mixing is SplitMix64's (Steele, Lea and Flood, "Fast splittable pseudorandom number generators", 2014).
"""

import numpy as np
from numba import boolean, float64, int64, intp, uint64
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2^64 over the golden ratio: its multiples spread evenly over the 64-bit words."""


def key(*purpose: int) -> np.uint64:
    """The key for a seed and whatever tells this use from all others, as in `key(seed, DROPOUT, step, layer)`."""
    return np.random.SeedSequence(purpose).generate_state(1, np.uint64)[0]


@helper
def word(key: np.uint64, counter: int) -> np.uint64:
    """The 64 random bits at a place in the key's sequence. They can be a key in turn: `word(word(key, number), i)`."""
    bits = key + GOLDEN * uint64(counter)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@helper
def uniform(key: np.uint64, number: int, counter: int) -> float:
    """Pattern `number`'s draw with that counter, strictly between 0 and 1."""
    return (float64(word(word(key, number), counter) >> uint64(12)) + 0.5) / 2.0**52


@kernel(uint64, array(int64, 1), array(float64, 2, writes=True))
def uniforms(key: np.uint64, numbers: NDArray[np.int64], out: NDArray[np.float64]) -> None:
    """Fill `out` (patterns, draws) with the first draws of the patterns that have these `numbers`."""
    for row in range(len(numbers)):
        for column in range(out.shape[1]):
            out[row, column] = uniform(key, numbers[row], column)


@kernel(uint64, array(int64, 1), intp, array(boolean, 2, writes=True))
def choose(key: np.uint64, numbers: NDArray[np.int64], count: int, chosen: NDArray[np.bool_]) -> None:
    """Set exactly `count` places in each pattern's row, which starts clear, all sets being equally likely (Floyd)."""
    for row in range(len(numbers)):
        for last in range(chosen.shape[1] - count, chosen.shape[1]):
            place = int(uniform(key, numbers[row], last) * (last + 1))
            chosen[row, last if chosen[row, place] else place] = True
