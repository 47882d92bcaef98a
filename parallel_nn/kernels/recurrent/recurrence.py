"""A layer's passes through time in one direction, over sequences that `packing` has laid out.

The reverse direction is the same pass over inputs whose steps come in the opposite order. The top layer also pools its
states into the read-out's `features` (patterns, pools x directions x units), while they are still in the cache.
"""

import numpy as np
from numba import types

from parallel_nn.kernels.compiler import array, helper, kernel, named_tuple
from parallel_nn.kernels.recurrent import cells
from parallel_nn.kernels.recurrent.records import (
    ABSENT,
    CARRIED,
    DIRECT,
    ELMAN,
    GRU,
    MAXIMUM,
    MEAN,
    OPERAND,
    PEAK_STEP,
    RECURRENT_SUMS,
    Packing,
    Recurrence,
    Track,
)
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.functions import activate, flushed, slope
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.products import MATRIX, NUMBERS, OUT
from parallel_nn.kernels.simd.vector import (
    add,
    fill,
    if_less,
    load,
    load_some,
    magnitude,
    multiply,
    prefetch,
    store,
    store_some,
    subtract,
)

INT, BOOL = types.int64, types.boolean
LAYER = types.NamedUniTuple(INT, len(Recurrence._fields), Recurrence)
TRACK = named_tuple(Track, states=OUT, gates=OUT, memory=OUT, by_slot=array(types.float32, 3, "A", writes=True))
PACKING = named_tuple(Packing, lengths=NUMBERS, order=NUMBERS, step_rows=NUMBERS)


@helper
def _times_weights(out: Floats, start: Floats, left: Floats, weights: Floats, track: Track, rounded: bool) -> None:
    if rounded:
        products.round_left(track.by_slot[OPERAND], left)
        left = track.by_slot[OPERAND, : len(left), : left.shape[1]]
    products.multiply(out, start, left, weights, rounded)


@helper
def _pool(layer: Recurrence, track: Track, top: int, slots: int, step: int) -> None:
    """Take the states of a step, which start at row `top`, into the running sums and maxima."""
    sums, maxima, peaks = track.by_slot[MEAN], track.by_slot[MAXIMUM], track.by_slot[PEAK_STEP]
    for slot in range(slots):
        for at in range(0, layer.units, WIDTH):
            state = load(track.states, top + slot, layer.column + at)
            if layer.mean_at != ABSENT:
                store(sums, slot, at, add(load(sums, slot, at), state) if step else state)
            if layer.maximum_at != ABSENT:
                most = load(maxima, slot, at) if step else fill(-np.inf)
                store(peaks, slot, at, if_less(most, state, step, load(peaks, slot, at)))
                store(maxima, slot, at, if_less(state, most, most, state))


@helper
def _write_features(features: Floats, layer: Recurrence, track: Track, packing: Packing) -> None:
    for slot, pattern in enumerate(packing.order):
        length = packing.lengths[pattern]
        last = len(packing.order) + packing.step_rows[length - 1] + slot
        for at in range(0, layer.units, WIDTH):
            count = layer.units - at
            if layer.last_at != ABSENT:
                store_some(features, pattern, layer.last_at + at, count, load(track.states, last, layer.column + at))
            if layer.mean_at != ABSENT:
                mean = multiply(load(track.by_slot[MEAN], slot, at), np.float32(1 / length))
                store_some(features, pattern, layer.mean_at + at, count, mean)
            if layer.maximum_at != ABSENT:
                store_some(features, pattern, layer.maximum_at + at, count, load(track.by_slot[MAXIMUM], slot, at))


@kernel(LAYER, TRACK, PACKING, MATRIX, MATRIX, OUT, INT, INT, BOOL, BOOL, checked=False)
def forward(
    layer: Recurrence,
    track: Track,
    packing: Packing,
    recurrent: Floats,
    recurrent_bias: Floats,
    features: Floats,
    first: int,
    end: int,
    blank: bool,
    rounded: bool,
) -> None:
    """The states of steps first to end - 1, from the summed inputs. `blank` promises that the first context is zero."""
    step_rows, count, width = packing.step_rows, len(packing.order), layer.units + -layer.units % WIDTH
    for step in range(first, end):
        top, slots = step_rows[step], step_rows[step + 1] - step_rows[step]
        before = count + step_rows[step - 1] if step else 0
        context = track.states[before : before + slots, : len(recurrent) if step or not blank else 0]
        if layer.cell == GRU:
            sums = track.by_slot[RECURRENT_SUMS, :slots, : 3 * width]
            _times_weights(sums, recurrent_bias, context, recurrent, track, rounded)
        elif context.shape[1]:
            _times_weights(
                track.gates[top : top + slots], track.gates[top : top + slots], context, recurrent, track, rounded
            )
        for slot in range(slots):
            row = top + slot
            if layer.cell == ELMAN:
                for at in range(0, width, WIDTH):
                    state = activate(load(track.gates, row, at), layer.activation)
                    store(track.states, count + row, layer.column + at, state)
            elif layer.cell == GRU:
                for at in range(0, width, WIDTH):
                    store(track.states, count + row, at, cells.gru_forward(track, row, before + slot, slot, at, width))
            else:
                for at in range(0, width, WIDTH):
                    for gate in range(4):  # the next step's sums arrive while the activations keep the core busy
                        prefetch(track.gates, row + slots, gate * width + at)
                    state = cells.lstm_forward(track, row, count + row, before + slot, at, width)
                    store(track.states, count + row, at, state)
        if layer.mean_at != ABSENT or layer.maximum_at != ABSENT:
            _pool(layer, track, count + top, slots, step)
    if end == len(step_rows) - 1 and len(features):
        _write_features(features, layer, track, packing)


@helper
def _read_errors(errors: Floats, layer: Recurrence, track: Track, packing: Packing) -> None:
    """Start the way back: the features' errors by slot, with the last state's as if it came from a later step."""
    for slot, pattern in enumerate(packing.order):
        share = np.float32(1) / np.float32(packing.lengths[pattern])
        for at in range(0, layer.units, WIDTH):
            store(track.by_slot[DIRECT], slot, at, fill(0.0))
            for pool, column in ((CARRIED, layer.last_at), (MEAN, layer.mean_at), (MAXIMUM, layer.maximum_at)):
                error = fill(0.0) if column == ABSENT else load_some(errors, pattern, column + at, layer.units - at)
                store(track.by_slot[pool], slot, at, multiply(error, share) if pool == MEAN else error)


@kernel(LAYER, TRACK, PACKING, MATRIX, MATRIX, NUMBERS, INT, INT, BOOL, checked=False)
def backward(
    layer: Recurrence,
    track: Track,
    packing: Packing,
    transposed: Floats,
    errors: Floats,
    error_rows: Numbers,
    first: int,
    end: int,
    rounded: bool,
) -> None:
    """The deltas of steps end - 1 down to first. For Elman's cell, delta_t = (e_t + delta_(t+1) R') f'(h_t).

    `errors` are those of the features; or, given `error_rows`, each packed row's e_t lies in that row of them. If
    `transposed`, R', has no rows, the caller provides the CARRIED errors of each step.
    """
    step_rows, count, width = packing.step_rows, len(packing.order), layer.units + -layer.units % WIDTH
    by_slot, pooled = track.by_slot, len(error_rows) == 0
    carried, direct, of_mean, of_maximum, peaks = (
        by_slot[CARRIED],
        by_slot[DIRECT],
        by_slot[MEAN],
        by_slot[MAXIMUM],
        by_slot[PEAK_STEP],
    )
    if end == len(step_rows) - 1:
        _read_errors(errors, layer, track, packing)
    for step in range(end - 1, first - 1, -1):
        top, slots = step_rows[step], step_rows[step + 1] - step_rows[step]
        before = count + step_rows[step - 1] if step else 0
        for slot in range(slots):
            row, later = top + slot, packing.lengths[packing.order[slot]] - 1 - step
            is_cut = layer.cut > 0 and later > 0 and later % layer.cut == 0
            error_row = 0 if pooled else error_rows[row]
            for at in range(0, width, WIDTH):
                error = load(of_mean, slot, at) if pooled else load_some(errors, error_row, at, layer.units - at)
                if layer.maximum_at != ABSENT:
                    distance = magnitude(subtract(load(peaks, slot, at), step))
                    error = add(error, if_less(distance, 0.5, load(of_maximum, slot, at), 0.0))
                if not is_cut:
                    error = add(error, load(carried, slot, at))
                if layer.cell == ELMAN:
                    delta = multiply(error, slope(load(track.states, count + row, layer.column + at), layer.activation))
                    store(track.gates, row, at, flushed(delta, cells.LEAST_DELTA))
                    continue
                bypassing = fill(0.0) if is_cut else load(direct, slot, at)
                if layer.cell == GRU:
                    cells.gru_backward(track, row, before + slot, slot, at, width, error, bypassing)
                else:
                    cells.lstm_backward(track, row, count + row, before + slot, slot, at, width, error, bypassing)
        if step and len(transposed):
            deltas = by_slot[RECURRENT_SUMS, :slots] if layer.cell == GRU else track.gates[top : top + slots]
            out = carried[:slots, :width]
            _times_weights(out, out[:0], deltas[:, : len(transposed)], transposed, track, rounded)
