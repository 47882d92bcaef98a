"""The register tile: a few rows by a few registers of a matrix product, whose sums stay in registers throughout.

There is one function of machine code for each size and precision. They are compiled once, and all kernels reach them
through one table of addresses. Were they compiled into each kernel that multiplies, a first start would take minutes.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from parallel_nn.kernels.compiler import array, has, kernel
from parallel_nn.kernels.simd.bfloat16 import PAIRED
from parallel_nn.kernels.simd.memory import Numbers
from parallel_nn.kernels.simd.vector import _BYTE, _call, _fetch, _invoke, _pointer, _spread

REGISTER = 16 if has("avx512f") else 8
"""The float32 values in one register."""
LONE_ROW = 8
"""The registers of a tile of one row, which needs that many sums under way to hide their latency."""
WIDEST = 4 if REGISTER == 16 else 3
TALLEST = (0, 8, 8, 8, 6, 0, 0, 0, 1) if REGISTER == 16 else (0, 0, 6, 4, 0, 0, 0, 0, 1)
"""For each width in registers, the most rows whose sums still fit in the registers; 0 where there is no such tile."""

_SIDE = LONE_ROW + 1
_SYMBOL = "parallel_nn_tiles"
_TABLE = np.zeros(2 * _SIDE * _SIDE, np.int64)
"""The address of the tile for [paired, registers, rows]."""

_INTEGER, _ADDRESS, _REGISTER = ir.IntType(64), _BYTE.as_pointer(), ir.VectorType(ir.FloatType(), REGISTER)
_SIGNATURE = ir.FunctionType(ir.VoidType(), [_ADDRESS, _INTEGER] * 4 + [_INTEGER, _INTEGER, _ADDRESS])
"""For out, start, left and right a corner and the bytes between rows; the bytes between terms of left; the number of
terms; and where to fetch ahead. A null `start` stands for zeros."""


class _BFloat(ir.Type):
    """LLVM's bfloat, which llvmlite does not name."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat)

    def __hash__(self) -> int:
        return hash(_BFloat)


def _multiply_add(builder: Any, paired: bool, left: Any, right: Any, total: Any) -> Any:
    if not paired:
        return _call(builder, "fma", left, right, total)
    halves = (builder.bitcast(words, ir.VectorType(_BFloat(), 2 * REGISTER)) for words in (left, right))
    return _invoke(builder, "llvm.x86.avx512bf16.dpbf16ps.512", _REGISTER, total, *halves)


def _define(module: Any, paired: bool, registers: int, rows: int) -> Any:
    function = ir.Function(module, _SIGNATURE, f"tile_{int(paired)}_{registers}_{rows}")
    function.linkage = "internal"
    builder = ir.IRBuilder(function.append_basic_block())
    out, out_pitch, start, start_pitch, left, left_pitch, right, right_pitch, term_pitch, terms, ahead = function.args

    def down(corner: Any, pitch: Any, row: Any) -> Any:
        return builder.gep(corner, [builder.mul(pitch, _INTEGER(row) if isinstance(row, int) else row)])

    def across(line: Any) -> list[Any]:
        first = builder.bitcast(line, _REGISTER.as_pointer())
        return [builder.gep(first, [_INTEGER(register)]) for register in range(registers)]

    sums = [[cgutils.alloca_once_value(builder, _REGISTER(None)) for _ in range(registers)] for _ in range(rows)]
    with builder.if_then(cgutils.is_not_null(builder, start)):
        for row, totals in enumerate(sums):
            for address, total in zip(across(down(start, start_pitch, row)), totals, strict=True):
                builder.store(builder.load(address, align=1), total)
    with cgutils.for_range(builder, terms) as loop:
        _fetch(builder, down(ahead, right_pitch, loop.index))
        line = [builder.load(address, align=1) for address in across(down(right, right_pitch, loop.index))]
        column = down(left, term_pitch, loop.index)
        for row, totals in enumerate(sums):
            factor = builder.load(builder.bitcast(down(column, left_pitch, row), ir.FloatType().as_pointer()))
            factors = _spread(builder, factor, REGISTER)
            for values, total in zip(line, totals, strict=True):
                builder.store(_multiply_add(builder, paired, factors, values, builder.load(total)), total)
    for row, totals in enumerate(sums):
        for address, total in zip(across(down(out, out_pitch, row)), totals, strict=True):
            builder.store(builder.load(total), address, align=1)
    builder.ret_void()
    return function


@intrinsic
def _define_all(_: Any, table: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        entries = context.make_array(table)(context, builder, args[0]).data
        for paired in range(1 + PAIRED):
            for registers, tallest in enumerate(TALLEST):
                for rows in range(1, tallest + 1):
                    address = builder.ptrtoint(_define(builder.module, bool(paired), registers, rows), _INTEGER)
                    builder.store(
                        address, builder.gep(entries, [_INTEGER((paired * _SIDE + registers) * _SIDE + rows)])
                    )

    return types.void(table), emit


@kernel(array(types.int64, 1, writes=True))
def tile_addresses(table: Numbers) -> None:
    _define_all(table)


tile_addresses(_TABLE)
binding.add_symbol(_SYMBOL, _TABLE.ctypes.data)


@intrinsic
def tile(_: Any, size: Any, out: Any, start: Any, left: Any, right: Any, corner: Any, depth: Any, ahead: Any) -> Any:
    """One tile of out = start + left @ right, with size = (paired, registers, rows), at corner = (row, column).

    With depth = (first, count), each element takes `count` words of the inner index in order. `start` is like `out`,
    or one row for all, or has no rows for zeros. Meanwhile a line for each word is fetched from right[ahead] down.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        entry = _INTEGER(0)
        for index in cgutils.unpack_tuple(builder, args[0]):
            entry = builder.add(builder.mul(entry, _INTEGER(_SIDE)), index)
        (row, column), (first, terms), fetched = (cgutils.unpack_tuple(builder, values) for values in args[5:])
        kinds, arrays = signature.args[1:5], args[1:5]
        views = [context.make_array(kind)(context, builder, values) for kind, values in zip(kinds, arrays, strict=True)]
        (out_pitch, _), (start_pitch, _), (left_pitch, term_pitch), (right_pitch, _) = (
            cgutils.unpack_tuple(builder, view.strides) for view in views
        )

        def at(which: int, row: Any, column: Any) -> Any:
            return _pointer(context, builder, kinds[which], arrays[which], row, column, _BYTE)

        starts = builder.extract_value(views[1].shape, 0)
        lone = builder.icmp_signed("==", starts, _INTEGER(1))
        begin = at(1, builder.select(lone, _INTEGER(0), row), column)
        begin = builder.select(cgutils.is_true(builder, starts), begin, _ADDRESS(None))
        factors = builder.gep(at(2, row, _INTEGER(0)), [builder.mul(first, term_pitch)])
        table = builder.module.globals.get(_SYMBOL) or ir.GlobalVariable(builder.module, _INTEGER, _SYMBOL)
        function = builder.inttoptr(builder.load(builder.gep(table, [entry])), _SIGNATURE.as_pointer())
        operands = [at(0, row, column), out_pitch, begin, builder.select(lone, _INTEGER(0), start_pitch)]
        operands += [factors, left_pitch, at(3, first, column), right_pitch, term_pitch, terms, at(3, *fetched)]
        builder.call(function, operands)

    pair = types.UniTuple(types.intp, 2)
    return types.void(types.UniTuple(types.intp, 3), out, start, left, right, pair, pair, pair), emit
