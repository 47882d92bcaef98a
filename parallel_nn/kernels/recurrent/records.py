"""The records that the recurrent kernels take. This module needs no numba, so describing a network compiles nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parallel_nn.kernels.simd.memory import Floats, Numbers

TANH, LOGISTIC, RELU = range(3)
ELMAN, GRU, LSTM = range(3)
ABSENT = -1
LOSS, WEIGHT, RIGHT = range(3)
"""The tallies of an answer: its weighted loss, its weight, and its weight again if it was classified right."""


class Source(NamedTuple):
    """A layer's inputs, in their own type and place. One of the three matrices has rows."""

    small: NDArray[np.uint8]
    singles: Floats
    doubles: NDArray[np.float64]
    scaling: Floats
    """For each column its shift, its scale, and the part of the shift that float32 cannot hold, followed by a vector of
    zeros. Without rows, `singles` are taken as they are."""


class Terms(NamedTuple):
    """The terms of a weight gradient, in the order in which they are added."""

    edges: Numbers
    """Each lane's terms lie between two edges."""
    delta_rows: Numbers
    source_rows: Numbers
    context_rows: Numbers


class Slabs(NamedTuple):
    """Room, small enough for the cache, in which a weight gradient is formed a piece at a time."""

    left: Floats
    right: Floats
    stack: Floats
    """(depth of the lanes' tree, rows, columns): the piece's sums over subtrees of lanes that await their sibling."""


class Packing(NamedTuple):
    """A group of sequences as `packing` lays it out."""

    lengths: Numbers
    """Each pattern's steps."""
    order: Numbers
    """The pattern in each slot, from the longest to the shortest."""
    step_rows: Numbers
    """The first row of each step, and the end of the last."""


class Recurrence(NamedTuple):
    """What stays the same in all passes of a layer in one direction."""

    cell: int
    activation: int
    units: int
    """This rank's, which start at `column` of the states."""
    column: int
    cut: int
    """Every so many steps from a sequence's end no error passes to the step before; 0 for never."""
    last_at: int
    """Where the last state lies among the features that the read-out takes, or ABSENT; and so for the other two."""
    mean_at: int
    maximum_at: int


class Track(NamedTuple):
    """The buffers of a layer in one direction, for a group of sequences. P is the units padded to whole vectors."""

    states: Floats
    """A row for each slot's first context, and then the packed rows. It is as wide as the whole layer."""
    gates: Floats
    """Packed rows of P columns a gate: the summed inputs, then the gates' values, and last the deltas."""
    memory: Floats
    """The LSTM's cell states, laid out like `states`."""
    by_slot: Floats
    """(SLOT_BUFFERS, slots, as wide as `gates`): a row for each sequence in the buffers that are named below."""


MEAN, MAXIMUM, PEAK_STEP = range(3)
"""The running sum and maximum of the states, or on the way back their errors; and the step of the maximum."""
CARRIED, DIRECT = range(3, 5)
"""The error that comes back through the recurrent weights, and the one that bypasses them in a gated cell."""
RECURRENT_SUMS, OPERAND, SLOT_BUFFERS = range(5, 8)
"""The GRU's sums over its context, or their deltas; and a step's rounded left operand."""


class Stride(NamedTuple):
    """One step of an optimiser: weights = shrink weights - rate direction, for the gradient times `scale`."""

    scale: float
    rate: float
    shrink: float
    keep: float
    """The share of the momentum that stays."""


MUON_ITERATIONS = 5
MUON_PHASES = 3 + 3 * MUON_ITERATIONS
"""The momentum, its norm, each iteration's three products, and the weights."""


class MuonRoom(NamedTuple):
    """Buffers for a matrix whose sides are `long` and `short`. Each has a row to spare, for `bfloat16`'s pairs."""

    x: Floats
    """(long, short), as are the next two."""
    x_operand: Floats
    left: Floats
    gram: Floats
    """(short, short), as are the next three."""
    gram_operand: Floats
    polynomial: Floats
    polynomial_operand: Floats
    wide: Floats
    """(short, long) if the weights are wider than tall, and otherwise without rows."""
    row_squares: Floats
    """(1, rows of the weights)"""


class Distortion(NamedTuple):
    """The most by which augmenting changes a pattern, each as a share. All zero leaves it as it is."""

    stretch: float
    shift: float
    gain: float


class Fitted(NamedTuple):
    """What turns the box means of a sequence into the signals that the network sees. All are float64."""

    shift: NDArray[np.float64]
    """(channels,), as are the next two."""
    scale: NDArray[np.float64]
    difference_scale: NDArray[np.float64]
    """Empty without differences."""
    profile: NDArray[np.float64]
    """(steps, channels): the training mean of the scaled signal at each step. Without anomalies it has no rows."""
    anomaly_scale: NDArray[np.float64]
    """(steps, channels)"""
