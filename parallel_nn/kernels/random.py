"""Random numbers that are a function of (key, probe, counter), so that no probe's depend on its rank or neighbours."""

from typing import Any

from numba import boolean, float64, int64, intp, uint64

from parallel_nn.kernels.compiler import array, helper, kernel


@helper
def _scramble(word: Any) -> Any:
    """The output function of SplitMix64."""
    word = (word ^ (word >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> uint64(27))) * uint64(0x94D049BB133111EB)
    return word ^ (word >> uint64(31))


@helper
def _uniform(key: Any, probe: int, counter: int) -> float:
    golden = uint64(0x9E3779B97F4A7C15)
    word = _scramble(_scramble(key + golden * uint64(probe)) + golden * uint64(counter))
    return (float64(word >> uint64(12)) + 0.5) / 2.0**52


@kernel(uint64, array(int64, 1), array(float64, 2, writes=True))
def uniforms(key: Any, probes: Any, out: Any) -> None:
    """Fill each probe's row with numbers strictly between 0 and 1."""
    for row in range(len(probes)):
        for column in range(out.shape[1]):
            out[row, column] = _uniform(key, probes[row], column)


@kernel(uint64, array(int64, 1), intp, array(boolean, 2, writes=True))
def choose(key: Any, probes: Any, count: int, chosen: Any) -> None:
    """Set exactly `count` places in each probe's row, which starts clear, all sets being equally likely (Floyd)."""
    for row in range(len(probes)):
        for last in range(chosen.shape[1] - count, chosen.shape[1]):
            place = int(_uniform(key, probes[row], last) * (last + 1))
            chosen[row, last if chosen[row, place] else place] = True
