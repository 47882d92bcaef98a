"""One step of each cell, forward and back, for one vector of units of one sequence. The equations are PyTorch's.

`row` is the packed row, `now` and `before` are the rows of this step's state and of its context, and `slot` is the
sequence's. Gate g of a unit lies `g * width` columns after its first gate. A backward step takes the error of the state
and the error that bypassed the recurrent weights, and leaves the deltas in place of the gates.
"""

from typing import Any

from parallel_nn.kernels.compiler import helper
from parallel_nn.kernels.recurrent.records import DIRECT, RECURRENT_SUMS, Track
from parallel_nn.kernels.simd.functions import flushed, logistic, logistic_slope, tanh, tanh_slope
from parallel_nn.kernels.simd.vector import add, fma, load, multiply, store, subtract

LEAST_DELTA = 1e-24


@helper
def _delta(error: Any, slope: Any) -> Any:
    return flushed(multiply(error, slope), LEAST_DELTA)


@helper
def gru_forward(track: Track, row: int, before: int, slot: int, at: int, width: int) -> Any:
    """r, z = logistic(x U + b + s);  n = tanh(x U + b + r s);  h = n + z (h_before - n);  where s = h_before R + c.

    A fourth group of columns keeps n's s for the way back.
    """
    gates, sums = track.gates, track.by_slot[RECURRENT_SUMS]
    reset = logistic(add(load(gates, row, at), load(sums, slot, at)))
    update = logistic(add(load(gates, row, width + at), load(sums, slot, width + at)))
    remembered = load(sums, slot, 2 * width + at)
    new = tanh(fma(reset, remembered, load(gates, row, 2 * width + at)))
    store(gates, row, at, reset)
    store(gates, row, width + at, update)
    store(gates, row, 2 * width + at, new)
    store(gates, row, 3 * width + at, remembered)
    return fma(update, subtract(load(track.states, before, at), new), new)


@helper
def gru_backward(track: Track, row: int, before: int, slot: int, at: int, width: int, error: Any, direct: Any) -> None:
    """n's delta reaches its recurrent weights through r. That one takes the fourth group of columns."""
    gates, sums, error = track.gates, track.by_slot[RECURRENT_SUMS], add(error, direct)
    reset, update, new = load(gates, row, at), load(gates, row, width + at), load(gates, row, 2 * width + at)
    of_new = _delta(multiply(error, subtract(1.0, update)), tanh_slope(new))
    of_update = _delta(multiply(error, subtract(load(track.states, before, at), new)), logistic_slope(update))
    of_reset = _delta(multiply(of_new, load(gates, row, 3 * width + at)), logistic_slope(reset))
    of_remembered = _delta(of_new, reset)
    store(gates, row, at, of_reset)
    store(gates, row, width + at, of_update)
    store(gates, row, 2 * width + at, of_new)
    store(gates, row, 3 * width + at, of_remembered)
    store(sums, slot, at, of_reset)
    store(sums, slot, width + at, of_update)
    store(sums, slot, 2 * width + at, of_remembered)
    store(track.by_slot[DIRECT], slot, at, _delta(error, update))


@helper
def lstm_forward(track: Track, row: int, now: int, before: int, at: int, width: int) -> Any:
    """i, f, o = logistic and g = tanh of (x U + h_before R + b);  c = f c_before + i g;  h = o tanh(c)."""
    gates = track.gates
    admit, forget = logistic(load(gates, row, at)), logistic(load(gates, row, width + at))
    new, emit = tanh(load(gates, row, 2 * width + at)), logistic(load(gates, row, 3 * width + at))
    memory = flushed(fma(forget, load(track.memory, before, at), multiply(admit, new)), LEAST_DELTA)
    store(gates, row, at, admit)
    store(gates, row, width + at, forget)
    store(gates, row, 2 * width + at, new)
    store(gates, row, 3 * width + at, emit)
    store(track.memory, now, at, memory)
    return multiply(emit, tanh(memory))


@helper
def lstm_backward(
    track: Track, row: int, now: int, before: int, slot: int, at: int, width: int, error: Any, direct: Any
) -> None:
    gates, squashed = track.gates, tanh(load(track.memory, now, at))
    admit, forget = load(gates, row, at), load(gates, row, width + at)
    new, emit = load(gates, row, 2 * width + at), load(gates, row, 3 * width + at)
    of_memory = fma(multiply(error, emit), tanh_slope(squashed), direct)
    store(gates, row, at, _delta(multiply(of_memory, new), logistic_slope(admit)))
    store(gates, row, width + at, _delta(multiply(of_memory, load(track.memory, before, at)), logistic_slope(forget)))
    store(gates, row, 2 * width + at, _delta(multiply(of_memory, admit), tanh_slope(new)))
    store(gates, row, 3 * width + at, _delta(multiply(error, squashed), logistic_slope(emit)))
    store(track.by_slot[DIRECT], slot, at, _delta(of_memory, forget))
