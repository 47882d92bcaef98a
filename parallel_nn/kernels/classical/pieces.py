"""A step of k-means over 8-bit patterns, whose sums are whole numbers and so the same in any order."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.classical.fetching import fetch_row
from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.vector import element, fill, fma, load, load_some

FOUR = 4
"""Prototypes that are scored together. Two patterns go with them, so that eight sums are under way."""
_NUMBERS = array(types.int64, 1)


@helper
def _sum(v: Floats) -> np.float32:
    """Pairwise, so that the additions overlap."""
    a = (element(v, 0) + element(v, 8)) + (element(v, 4) + element(v, 12))
    b = (element(v, 1) + element(v, 9)) + (element(v, 5) + element(v, 13))
    c = (element(v, 2) + element(v, 10)) + (element(v, 6) + element(v, 14))
    d = (element(v, 3) + element(v, 11)) + (element(v, 7) + element(v, 15))
    return (a + c) + (b + d)


@helper
def _products(x: NDArray[np.uint8], one: int, other: int, weights: Floats, first: int) -> tuple[tuple, tuple]:
    """Two rows of x times the FOUR rows of `weights` from `first`."""
    a = b = c = d = e = f = g = h = fill(0)
    for at in range(0, x.shape[1], WIDTH):
        u, v = load_some(x, one, at, x.shape[1] - at), load_some(x, other, at, x.shape[1] - at)
        p, q = load(weights, first, at), load(weights, first + 1, at)
        r, s = load(weights, first + 2, at), load(weights, first + 3, at)
        a, b, c, d = fma(u, p, a), fma(u, q, b), fma(u, r, c), fma(u, s, d)
        e, f, g, h = fma(v, p, e), fma(v, q, f), fma(v, r, g), fma(v, s, h)
    return (_sum(a), _sum(b), _sum(c), _sum(d)), (_sum(e), _sum(f), _sum(g), _sum(h))


@helper
def _add(total: NDArray[np.int32], row: NDArray[np.uint8]) -> None:
    for j in range(len(row)):
        total[j] += row[j]
    total[len(row)] += 1


@kernel(
    array(types.int32, 2, writes=True),
    array(types.uint8, 2),
    _NUMBERS,
    _NUMBERS,
    array(types.float32, 2),
    array(types.float64, 1),
    _NUMBERS,
)
def add_to_nearest(
    sums: NDArray[np.int32],
    x: NDArray[np.uint8],
    picks: Numbers,
    labels: Numbers,
    weights: Floats,
    intercepts: NDArray[np.float64],
    edges: Numbers,
) -> None:
    """Add each picked row, and a 1 after it, to the sums of the piece of its class that scores it highest.

    Class k has the pieces edges[k] to edges[k + 1]. weights: (pieces + FOUR - 1, inputs padded), with zeros to spare.
    """
    place = 0
    while place < len(picks):
        label = labels[place]
        paired = int(place + 1 < len(picks) and labels[place + 1] == label)
        one, other = picks[place], picks[place + paired]
        fetch_row(x, picks, place + 4)
        fetch_row(x, picks, place + 5)
        best = best_other = edges[label]
        top = top_other = -np.inf
        for first in range(edges[label], edges[label + 1], FOUR):
            scores, other_scores = _products(x, one, other, weights, first)
            for j in range(min(FOUR, edges[label + 1] - first)):
                score, other_score = scores[j] + intercepts[first + j], other_scores[j] + intercepts[first + j]
                best, top = (first + j, score) if score > top else (best, top)
                best_other, top_other = (first + j, other_score) if other_score > top_other else (best_other, top_other)
        _add(sums[best], x[one])
        if paired:
            _add(sums[best_other], x[other])
        place += 1 + paired
