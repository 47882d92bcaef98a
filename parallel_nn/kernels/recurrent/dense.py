"""Products with a layer's inputs: into the layer, and into its weights' gradient.

Inputs stay in their own type and place. They are scaled into a small slab of float32 just before they are used. A
`source` is (bytes, singles, doubles, scaling): three matrices of which one has rows, and for each column a shift, a
scale and the part of the shift that float32 cannot hold, followed by a vector of zeros.
"""

from typing import Any

import numpy as np
from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.memory import LINE, WIDTH
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT, even_share
from parallel_nn.kernels.simd.vector import add, load, multiply, prefetch, store, subtract

SOURCE = types.Tuple((array(types.uint8, 2), MATRIX, array(types.float64, 2), array(types.float32, 2)))
SLAB = array(types.float32, 2, writes=True)
STACK = array(types.float32, 3, "A", writes=True)


@helper
def _scale(slab: Any, values: Any, rows: Any, first: int, count: int, scaling: Any) -> None:
    for i in range(len(rows)):
        row = rows[i]
        if count < WIDTH and row + WIDTH >= len(values):  # elsewhere, a vector may run on into the next rows
            for j in range(np.uint64(count)):
                at = np.uint64(first + j)
                slab[i, j] = (np.float32(values[np.uint64(row), at]) - scaling[0, at]) * scaling[1, at]
            continue
        for start in range(0, count, WIDTH):
            j = max(0, min(start, count - WIDTH))  # the last vector overlaps the one before, if there is one
            centred = subtract(load(values, row, first + j), load(scaling, 0, first + j))
            store(slab, i, j, multiply(centred, load(scaling, 1, first + j)))
            prefetch(values, row, first + max(count, LINE) + j)  # the next slab, or a later step


@helper
def _read(slab: Any, source: Any, rows: Any, first: int, count: int) -> None:
    """slab[i, :count] = the scaled source[rows[i], first : first + count], and up to a vector more."""
    small, singles, doubles, scaling = source
    if len(small):
        _scale(slab, small, rows, first, count, scaling)
    elif len(singles):
        _scale(slab, singles, rows, first, count, scaling)
    else:
        for i in range(len(rows)):
            row = np.uint64(rows[i])
            for j in range(np.uint64(count)):
                at = np.uint64(first) + j
                slab[i, j] = np.float32(doubles[row, at] - scaling[0, at] - scaling[2, at]) * scaling[1, at]


@helper
def _copy(slab: Any, to: int, values: Any, rows: Any, first: int, count: int) -> None:
    """slab[i, to : to + count] = values[rows[i], first : first + count], and up to a vector more."""
    for i in range(len(rows)):
        row = rows[i]
        for j in range(0, count, WIDTH):
            store(slab, i, to + j, load(values, row, first + j))


@kernel(OUT, SOURCE, NUMBERS, MATRIX, MATRIX, SLAB)
def project(out: Any, source: Any, rows: Any, weights: Any, bias: Any, slab: Any) -> None:
    """out = bias + the source's `rows` @ weights"""
    tall, wide = even_share(len(rows), len(slab)), even_share(len(weights), slab.shape[1] - 2 * WIDTH)
    wide += -wide % WIDTH
    for top in range(0, len(rows), tall):
        part = out[top : top + tall]
        for row in range(len(part)):
            for at in range(0, part.shape[1], WIDTH):
                store(part, row, at, load(bias, 0, at))
        for first in range(0, len(weights), wide):
            count = min(wide, len(weights) - first)
            _read(slab, source, rows[top : top + tall], first, count)
            products.multiply(part, slab[: len(part), :count], weights[first:], True)


@helper
def _merge(left: Any, right: Any) -> None:
    for row in range(len(left)):
        for at in range(0, left.shape[1], WIDTH):
            store(left, row, at, add(load(left, row, at), load(right, row, at)))


@kernel(OUT, types.UniTuple(types.int64, 3), SOURCE, MATRIX, MATRIX, types.UniTuple(NUMBERS, 4), SLAB, OUT, STACK)
def gradient(
    out: Any, extent: Any, source: Any, context: Any, deltas: Any, lists: Any, left: Any, right: Any, stack: Any
) -> None:
    """The sum over lanes, in their tree, of each lane's [inputs, context, 1]' deltas.

    extent = (first, inputs, contexts): `out` is the gradient from row `first` on, and the inputs and the context have
    so many columns. lists = (edges, delta rows, source rows, context rows): each lane's terms, in order, lie between
    two edges. A slab of `out` is finished for all lanes before the next, so `stack` stays in the cache.
    """
    offset, inputs, contexts = extent
    edges, delta_rows, source_rows, context_rows = lists
    for top in range(0, len(out), stack.shape[1]):
        whole = out[top : top + stack.shape[1]]
        first, end, height = offset + top, offset + top + len(whole), 0
        for lane in range(len(edges) - 1):
            total = stack[height - 1, : len(whole)] if height else whole
            deep = even_share(edges[lane + 1] - edges[lane], len(left))
            for start in range(edges[lane], max(edges[lane + 1], edges[lane] + 1), deep):
                stop = min(start + deep, edges[lane + 1])
                if first < inputs:
                    _read(left, source, source_rows[start:stop], first, min(end, inputs) - first)
                at = max(first, inputs)
                _copy(
                    left, at - first, context, context_rows[start:stop], at - inputs, min(end, inputs + contexts) - at
                )
                if end > inputs + contexts:
                    for row in range(stop - start):
                        left[row, inputs + contexts - first] = 1
                _copy(right, 0, deltas, delta_rows[start:stop], 0, out.shape[1])
                products.multiply(
                    total, left[: stop - start, : len(whole)].T, right[: stop - start], start > edges[lane]
                )
            height += 1
            done = lane + 1
            while height > 1 and (done % 2 == 0 or lane == len(edges) - 2):
                height, done = height - 1, done // 2
                _merge(stack[height - 2, : len(whole)] if height > 1 else whole, stack[height - 1])
