"""An explicit vector of 16 float32 values for numba, and the register tile of a matrix product.

This is where the kernels touch LLVM. Every operation rounds as IEEE 754 says and works on each element alone, so the
bits do not depend on how many registers the CPU spreads a vector over. Nothing here checks bounds, and every matrix
but a tile's `left` must have contiguous rows.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from parallel_nn.kernels.compiler import has
from parallel_nn.kernels.simd.memory import WIDTH

REGISTER = 16 if has("avx512f") else 8
"""The float32 values that a tile keeps in one register."""

_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(_INT32, WIDTH)


class Vector(types.Type):
    """Numba's name for WIDTH float32 values."""


vector = Vector("Vector")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, values)


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INT32, len(order))(order))


def _spread(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, _INT32(0))
    return _shuffle(builder, first, first, [0] * count)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any, to: Any) -> Any:
    """The address of array[row, column], as a pointer to `to`."""
    view = context.make_array(kind)(context, builder, array)
    start = builder.bitcast(view.data, _BYTE.as_pointer())
    down = builder.mul(row, builder.extract_value(view.strides, 0))
    offset = builder.add(down, builder.mul(column, column.type(kind.dtype.bitwidth // 8)))
    return builder.bitcast(builder.gep(start, [offset]), to.as_pointer())


def _fetch(builder: Any, address: Any) -> None:
    """Ask for a line to be brought into the second-level cache. Any address is harmless."""
    signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])


def _elementwise(formula: Callable[..., Any], *operands: Any) -> Any:
    """Type and emit a formula on vectors. A number in place of a vector is spread over all elements."""
    kinds = [vector if kind == vector else types.float32 for kind in operands]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return formula(builder, *(v if v.type == _FLOATS else _spread(builder, v, WIDTH) for v in values))

    return vector(*kinds), emit


@intrinsic
def fill(_: Any, a: Any) -> Any:
    return _elementwise(lambda builder, a: a, a)


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(ir.IRBuilder.fadd, a, b)


@intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(ir.IRBuilder.fsub, a, b)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(ir.IRBuilder.fmul, a, b)


@intrinsic
def divide(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(ir.IRBuilder.fdiv, a, b)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, rounded once."""
    return _elementwise(lambda builder, *values: _call(builder, "fma", *values), a, b, c)


@intrinsic
def root(_: Any, a: Any) -> Any:
    return _elementwise(lambda builder, a: _call(builder, "sqrt", a), a)


@intrinsic
def magnitude(_: Any, a: Any) -> Any:
    return _elementwise(lambda builder, a: _call(builder, "fabs", a), a)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, and `otherwise` elsewhere, which includes NaN."""

    def formula(builder: Any, a: Any, b: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), *choices)

    return _elementwise(formula, a, b, then, otherwise)


@intrinsic
def power_of_two(_: Any, whole: Any) -> Any:
    """2^n, for whole n from -126 to 127."""

    def formula(builder: Any, whole: Any) -> Any:
        exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * WIDTH))
        return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * WIDTH)), _FLOATS)

    return _elementwise(formula, whole)


@intrinsic
def element(_: Any, values: Any, index: Any) -> Any:
    return types.float32(vector, types.intp), lambda context, builder, signature, args: builder.extract_element(*args)


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits."""
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + WIDTH], from float32 or uint8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(array.dtype), WIDTH)
        values = builder.load(_pointer(context, builder, array, args[0], args[1], args[2], stored), align=1)
        return values if stored == _FLOATS else builder.uitofp(values, _FLOATS)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _pointer(context, builder, array, args[0], args[1], args[2], _FLOATS), align=1)

    return types.void(array, types.intp, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _fetch(builder, _pointer(context, builder, array, args[0], args[1], args[2], _BYTE))

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def transpose_square(_: Any, out: Any, source: Any, row: Any, column: Any) -> Any:
    """Write the WIDTH x WIDTH square at source[row, column], transposed, to out[column, row]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def line(kind: Any, array: Any, row: Any, column: Any, down: int) -> Any:
            return _pointer(context, builder, kind, array, builder.add(row, row.type(down)), column, _FLOATS)

        lines = [builder.load(line(source, args[1], args[2], args[3], i), align=1) for i in range(WIDTH)]
        half = WIDTH // 2
        zips = [[start + i // 2 + i % 2 * WIDTH for i in range(WIDTH)] for start in (0, half)]
        for _ in range(half.bit_length()):  # log2(WIDTH) perfect shuffles swap the row and column numbers
            lines = [_shuffle(builder, lines[i], lines[i + half], order) for i in range(half) for order in zips]
        for i, values in enumerate(lines):
            builder.store(values, line(out, args[0], args[3], args[2], i), align=1)

    return types.void(out, source, types.intp, types.intp), emit


@intrinsic(prefer_literal=True)
def tile(_: Any, height: Any, registers: Any, out: Any, left: Any, right: Any, corner: Any, depth: Any) -> Any:
    """A tile of a product, `height` rows by `registers` registers (both constants), at corner = (row, column).

    With depth = (first, end, keep, ahead), each element takes the terms k = first, ..., end - 1 in that order by fused
    multiply-adds, starting from its old value if `keep` is not 0 and from zero otherwise. Meanwhile a cache line of
    `right` is fetched from `ahead` rows further down; the tiles of a strip take turns over its lines.
    """
    register = ir.VectorType(ir.FloatType(), REGISTER)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (row, column), (first, end, keep, ahead) = (cgutils.unpack_tuple(builder, values) for values in args[5:])
        rows = [builder.add(row, row.type(i)) for i in range(height.literal_value)]
        columns = [builder.add(column, row.type(j * REGISTER)) for j in range(registers.literal_value)]
        places = [_pointer(context, builder, out, args[2], i, j, register) for i in rows for j in columns]
        sums = [cgutils.alloca_once_value(builder, register([0] * REGISTER)) for _ in places]
        with builder.if_then(cgutils.is_true(builder, keep)):
            for place, total in zip(places, sums, strict=True):
                builder.store(builder.load(place, align=1), total)
        scalars = context.make_array(left)(context, builder, args[3])
        lines = -(-registers.literal_value * REGISTER // WIDTH)
        turn = builder.urem(builder.udiv(row, row.type(height.literal_value)), row.type(lines))
        fetched = builder.add(column, builder.mul(turn, row.type(WIDTH)))
        with cgutils.for_range(builder, end, start=first) as loop:
            k, totals = loop.index, iter(sums)
            _fetch(builder, _pointer(context, builder, right, args[4], builder.add(k, ahead), fetched, _BYTE))
            line = [builder.load(_pointer(context, builder, right, args[4], k, j, register), align=1) for j in columns]
            for i in rows:
                scalar = builder.load(cgutils.get_item_pointer(context, builder, left, scalars, [i, k]))
                for values, total in zip(line, totals, strict=False):
                    term = _call(builder, "fma", _spread(builder, scalar, REGISTER), values, builder.load(total))
                    builder.store(term, total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place, align=1)

    corner, depth = types.UniTuple(types.intp, 2), types.UniTuple(types.intp, 4)
    return types.void(height, registers, out, left, right, corner, depth), emit
