"""An explicit vector of 16 float32 values for numba.

The code is written in LLVM's terms. Every operation rounds as IEEE 754 says and works on each element alone, so the
bits do not depend on how many registers the CPU spreads a vector over. Nothing here checks bounds, and every matrix
must have contiguous rows.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from parallel_nn.kernels.simd.memory import WIDTH

_BYTE, _INT32 = ir.IntType(8), ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(_INT32, WIDTH)


class Vector(types.Type):
    """Numba's name for WIDTH float32 values."""


vector = Vector("Vector")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _invoke(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _suffix(kind: Any) -> str:
    """How the names of LLVM's functions spell a type of vector."""
    return f"v{kind.count}{kind.element.intrinsic_name}"


def _call(builder: Any, name: str, *values: Any) -> Any:
    """One of LLVM's functions from vectors to a vector of the same type."""
    return _invoke(builder, f"llvm.{name}.{_suffix(values[0].type)}", values[0].type, *values)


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
    _invoke(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(2), _INT32(1))


def _as_floats(builder: Any, values: Any) -> Any:
    """A vector of bytes, float32 or float64 as float32."""
    if values.type == _FLOATS:
        return values
    return (builder.uitofp if values.type.element == _BYTE else builder.fptrunc)(values, _FLOATS)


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
def reverse(_: Any, a: Any) -> Any:
    return _elementwise(lambda builder, a: _shuffle(builder, a, a, list(reversed(range(WIDTH)))), a)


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
        return _as_floats(builder, values)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _pointer(context, builder, array, args[0], args[1], args[2], _FLOATS), align=1)

    return types.void(array, types.intp, types.intp, vector), emit


def _first_few(builder: Any, count: Any) -> Any:
    """A mask of the elements below `count`."""
    return builder.icmp_signed(
        "<", _INTEGERS(list(range(WIDTH))), _spread(builder, builder.trunc(count, _INT32), WIDTH)
    )


def _load_first_few(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    """For args = (array, row, column, count): `count` values in the array's own type, then zeros."""
    array, row, column, count = args[:4]
    stored = ir.VectorType(context.get_value_type(kind.dtype), WIDTH)
    address, values = _pointer(context, builder, kind, array, row, column, stored), cgutils.alloca_once(builder, stored)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=1), values)
        with part:
            operands = address, _INT32(1), _first_few(builder, count), stored(None)
            builder.store(_invoke(builder, f"llvm.masked.load.{_suffix(stored)}.p0", stored, *operands), values)
    return builder.load(values)


@intrinsic
def load_some(_: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    """As `load`, but with zeros in place of all values after the first `count`, whose memory is not touched."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_floats(builder, _load_first_few(context, builder, array, args))

    return vector(array, types.intp, types.intp, types.intp), emit


@intrinsic
def load_less(_: Any, array: Any, row: Any, column: Any, count: Any, coarse: Any, fine: Any) -> Any:
    """As `load_some`, less `coarse`. It takes float64 too, which is rounded only once `fine` is taken off as well."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = _load_first_few(context, builder, array, args)
        if array.dtype != types.float64:
            return builder.fsub(_as_floats(builder, values), args[4])
        for part in args[4:]:
            values = builder.fsub(values, builder.fpext(part, values.type))
        return builder.fptrunc(values, _FLOATS)

    return vector(array, types.intp, types.intp, types.intp, vector, vector), emit


@intrinsic
def store_some(_: Any, array: Any, row: Any, column: Any, count: Any, values: Any) -> Any:
    """As `store`, for no more than the first `count` values."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _pointer(context, builder, array, args[0], args[1], args[2], _FLOATS)
        operands = args[4], address, _INT32(1), _first_few(builder, args[3])
        _invoke(builder, f"llvm.masked.store.{_suffix(_FLOATS)}.p0", ir.VoidType(), *operands)

    return types.void(array, types.intp, types.intp, types.intp, vector), emit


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
