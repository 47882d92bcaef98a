"""A barrier inside a kernel, among ranks that share memory.

`counts` has a cache line for each rank, whose first word is the number of meetings at which that rank has arrived.
A kernel cannot yield its core or run a signal handler. So it waits only briefly, and then leaves the rest to Python.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from parallel_nn.kernels.compiler import helper
from parallel_nn.kernels.simd.memory import Numbers
from parallel_nn.kernels.simd.vector import _pointer

PATIENCE = 50_000
"""Looks at the others' counts, which take some tens of microseconds."""


def _count(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    return _pointer(context, builder, kind, args[0], args[1], args[1].type(0), ir.IntType(64))


@intrinsic
def _publish(_: Any, counts: Any, place: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _count(context, builder, counts, args), "release", 8)

    return types.void(counts, types.intp, types.int64), emit


@intrinsic
def _observe(_: Any, counts: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_count(context, builder, counts, args), "acquire", 8)

    return types.int64(counts, types.intp), emit


@helper
def meet(counts: Numbers, place: int) -> bool:
    """Arrive at the next meeting. Returns whether all others did soon enough."""
    count, other = counts[place, 0] + 1, 0
    _publish(counts, place, count)
    for _ in range(PATIENCE):
        other += _observe(counts, other) >= count
        if other == len(counts):
            return True
    return False
