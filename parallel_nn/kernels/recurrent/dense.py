"""Products with a layer's inputs: into the layer, and into its weights' gradient.

Inputs stay in their own type and place. Just before they are used, a small slab of them is scaled into float32 and, if
the product is `rounded`, rounded to bfloat16.
"""

from typing import Any

from numba import int64, types

from parallel_nn.kernels.compiler import array, helper, kernel, named_tuple
from parallel_nn.kernels.recurrent.records import Slabs, Source, Terms
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.bfloat16 import store_along, store_down
from parallel_nn.kernels.simd.memory import LINE, WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT, even_share
from parallel_nn.kernels.simd.vector import add, fill, load, load_less, load_some, multiply, prefetch, store

SOURCE = named_tuple(
    Source,
    small=array(types.uint8, 2),
    singles=MATRIX,
    doubles=array(types.float64, 2),
    scaling=array(types.float32, 2),
)
TERMS = named_tuple(Terms, edges=NUMBERS, delta_rows=NUMBERS, source_rows=NUMBERS, context_rows=NUMBERS)
SLABS = named_tuple(Slabs, left=OUT, right=OUT, stack=array(types.float32, 3, "A", writes=True))

PLAIN, ALONG, DOWN = range(3)
"""How a slab is stored: in float32, or rounded with its columns or its rows as the terms of the product."""
SHIFT, SCALE, FINE_SHIFT = range(3)
ROWS_AHEAD, SHORT_BYTES = 6, 1024
"""The rows that are gathered lie far apart, where the CPU would not fetch them ahead by itself."""


@helper
def _scaled(values: Any, row: int, at: int, count: int, scaling: Any) -> Any:
    """A vector of a row's inputs. Each type of `values`, and a `scaling` of None, is compiled for itself."""
    if scaling is None:
        return load_some(values, row, at, count)
    centred = load_less(values, row, at, count, load(scaling, SHIFT, at), load(scaling, FINE_SHIFT, at))
    return multiply(centred, load(scaling, SCALE, at))


@helper
def _gather(slab: Floats, to: int, values: Any, rows: Numbers, first: int, count: int, scaling: Any, form: int) -> None:
    """slab[i, to : to + count] = the scaled values[rows[i], first : first + count], and up to a vector more."""
    # Of short inputs the pattern's next step is fetched ahead, and of all others the rows that are gathered soon.
    ahead = max(count, LINE) if scaling is not None and count * values.itemsize <= SHORT_BYTES else 0
    for i in range(0, len(rows), 2 if form == DOWN else 1):
        row, alone = rows[i], i + 1 == len(rows)
        following = row if alone else rows[i + 1]
        soon = row if ahead else rows[min(i + ROWS_AHEAD, len(rows) - 1)]
        next_soon = following if ahead else rows[min(i + ROWS_AHEAD + 1, len(rows) - 1)]
        for at in range(0, count, WIDTH):
            prefetch(values, soon, first + at + ahead)
            some = _scaled(values, row, first + at, count - at, scaling)
            if form == DOWN:
                prefetch(values, next_soon, first + at + ahead)
                later = fill(0.0) if alone else _scaled(values, following, first + at, count - at, scaling)
                store_down(slab, i, to + at, some, later)
            elif form == ALONG:
                store_along(slab, i, to + at, some)
            else:
                store(slab, i, to + at, some)


@helper
def _read(slab: Floats, source: Source, rows: Numbers, first: int, count: int, form: int) -> None:
    if len(source.small):
        _gather(slab, int64(0), source.small, rows, first, count, source.scaling, form)
    elif len(source.doubles):
        _gather(slab, int64(0), source.doubles, rows, first, count, source.scaling, form)
    elif len(source.scaling):
        _gather(slab, int64(0), source.singles, rows, first, count, source.scaling, form)
    else:
        _gather(slab, int64(0), source.singles, rows, first, count, None, form)


@kernel(OUT, MATRIX, SOURCE, NUMBERS, MATRIX, OUT, types.boolean, checked=False)
def project(
    out: Floats, start: Floats, source: Source, rows: Numbers, weights: Floats, slab: Floats, rounded: bool
) -> None:
    """out = start + the source's `rows` @ weights, with `start` and `weights` as `products.multiply` takes them."""
    tall, wide = even_share(len(rows), len(slab)), even_share(len(weights), slab.shape[1] - 2 * WIDTH)
    wide += -wide % WIDTH
    for top in range(0, len(rows), tall):
        part, begun = out[top : top + tall], start if len(start) <= 1 else start[top : top + tall]
        for first in range(0, len(weights), wide):
            count = min(wide, len(weights) - first)
            _read(slab, source, rows[top : top + tall], first, count, ALONG if rounded else PLAIN)
            right = weights[products.row_of(first, rounded) :]
            products.multiply(part, part if first else begun, slab[: len(part), :count], right, rounded)


@helper
def _merge(left: Floats, right: Floats) -> None:
    for row in range(len(left)):
        for at in range(0, left.shape[1], WIDTH):
            store(left, row, at, add(load(left, row, at), load(right, row, at)))


@helper
def _read_left(
    slab: Floats, span: range, source: Source, inputs: int, context: Floats, terms: Terms, some: slice, form: int
) -> None:
    """The columns `span` of [inputs, context, 1] for some of the terms."""
    first, bias, count = span.start, inputs + context.shape[1], some.stop - some.start
    if first < inputs:
        _read(slab, source, terms.source_rows[some], first, min(span.stop, inputs) - first, form)
    at = max(first, inputs)
    if at < min(span.stop, bias):
        _gather(slab, at - first, context, terms.context_rows[some], at - inputs, min(span.stop, bias) - at, None, form)
    for i in range(0, count if span.stop > bias else 0, 2 if form == DOWN else 1):
        if form == DOWN:
            store_down(slab, i, bias - first, fill(1.0), fill(1.0))
        else:
            slab[i, bias - first] = 1


@helper
def _read_right(slab: Floats, span: range, deltas: Floats, last_deltas: Floats, rows: Numbers, form: int) -> None:
    """The columns `span` of [deltas, last_deltas] for some rows."""
    first, join = span.start, deltas.shape[1]
    if first < join:
        _gather(slab, int64(0), deltas, rows, first, min(span.stop, join) - first, None, form)
    at = max(first, join)
    if at < span.stop:
        _gather(slab, at - first, last_deltas, rows, at - join, span.stop - at, None, form)


@kernel(OUT, SOURCE, types.int64, MATRIX, MATRIX, MATRIX, TERMS, SLABS, types.boolean, checked=False)
def gradient(
    out: Floats,
    source: Source,
    inputs: int,
    context: Floats,
    deltas: Floats,
    last_deltas: Floats,
    terms: Terms,
    slabs: Slabs,
    rounded: bool,
) -> None:
    """out = the sum over lanes, in their tree, of each lane's [inputs, context, 1]' [deltas, last_deltas].

    The source has `inputs` columns. The 1 is there if `out` has a row for it. A piece of `out` is finished for all
    lanes before the next, so that the stack stays in the cache.
    """
    edges, stack, form = terms.edges, slabs.stack, DOWN if rounded else PLAIN
    for column in range(0, out.shape[1], stack.shape[2]):
        for top in range(0, len(out), stack.shape[1]):
            piece = out[top : top + stack.shape[1], column : column + stack.shape[2]]
            tall, wide = piece.shape
            height = 0
            for lane in range(len(edges) - 1):
                total = stack[height - 1, :tall, :wide] if height else piece
                deep = even_share(edges[lane + 1] - edges[lane], len(slabs.left))
                deep += deep % 2
                for begin in range(edges[lane], max(edges[lane + 1], edges[lane] + 1), deep):
                    some = slice(begin, min(begin + deep, edges[lane + 1]))
                    _read_left(slabs.left, range(top, top + tall), source, inputs, context, terms, some, form)
                    rows = terms.delta_rows[some]
                    _read_right(slabs.right, range(column, column + wide), deltas, last_deltas, rows, form)
                    left, right = slabs.left[: len(rows), :tall].T, slabs.right[: len(rows)]
                    products.multiply(total, total if begin > edges[lane] else total[:0], left, right, rounded)
                height += 1
                done = lane + 1
                while height > 1 and (done % 2 == 0 or lane == len(edges) - 2):  # as many merges as the tree allows
                    height, done = height - 1, done // 2
                    _merge(stack[height - 2, :tall, :wide] if height > 1 else piece, stack[height - 1])
