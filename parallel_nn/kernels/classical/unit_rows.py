"""The synergetic computer's features of 8-bit patterns: rows with zero mean and unit length."""

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.classical.fetching import fetch_row
from parallel_nn.kernels.compiler import array, helper, kernel
from parallel_nn.kernels.simd import products
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.kernels.simd.vector import (
    add,
    element,
    fill,
    fma,
    if_less,
    load,
    load_some,
    multiply,
    reverse,
    root,
    store,
    subtract,
)

Bytes = NDArray[np.uint8]
_BYTES, _NUMBERS = array(types.uint8, 2), array(types.int64, 1)
_READ, _WRITTEN = products.MATRIX, products.OUT

RUN = 2**15
"""255² times this fits an int32."""
ROUNDING = 2e-6
"""A Fourier magnitude of a unit pattern below this is rounding, which the root would magnify."""


@helper
def _mean_and_gain(row: Bytes) -> tuple[float, float]:
    """The mean, and 1 / |row - mean| or 0 for a constant row; both from exact sums."""
    total = squares = 0
    for start in range(0, len(row), RUN):
        run, run_total, run_squares = row[start : start + RUN], np.int32(0), np.int32(0)
        for j in range(len(run)):
            value = np.int32(run[j])
            run_total, run_squares = np.int32(run_total + value), np.int32(run_squares + value * value)
        total, squares = total + int(run_total), squares + int(run_squares)
    whole = total // len(row)
    rest = total - whole * len(row)
    scatter = squares - whole * (total + rest) - rest * rest / len(row)
    return total / len(row), 1 / math.sqrt(scatter) if scatter > 0 else 0.0


@kernel(*[array(types.float64, 1, writes=True)] * 2, _BYTES, types.intp)
def means_and_gains(means: NDArray[np.float64], gains: NDArray[np.float64], x: Bytes, size: int) -> None:
    """`_mean_and_gain` for the first `size` values of each row."""
    for line in range(len(x)):
        means[line], gains[line] = _mean_and_gain(x[line][:size])


@helper
def _convert(out: Floats, line: int, x: Bytes, pick: int, first: int, count: int, mean: float, gain: float) -> None:
    """out[line, :count] = (x[pick, first:][:count] - mean) gain. The mean's whole part is taken off exactly.

    The rest of the last vector is overwritten too.
    """
    whole = math.floor(mean)
    coarse, fine, factor = fill(whole), fill((whole - mean) * gain), fill(gain)
    for at in range(0, count, WIDTH):
        store(out, line, at, fma(subtract(load_some(x, pick, first + at, count - at), coarse), factor, fine))


@kernel(_WRITTEN, _BYTES, _NUMBERS)
def pixels(out: Floats, x: Bytes, picks: Numbers) -> None:
    """The rows `picks` of x at zero mean and unit length. Any further columns of `out` become zero."""
    for line in range(len(picks)):
        fetch_row(x, picks, line + 2)
        mean, gain = _mean_and_gain(x[picks[line]])
        _convert(out, line, x, picks[line], 0, x.shape[1], mean, gain)
        for column in range(x.shape[1], out.shape[1]):
            out[line, column] = 0


@kernel(_WRITTEN, _BYTES, types.intp, array(types.float64, 1), array(types.float64, 1))
def pixel_columns(out: Floats, x: Bytes, first: int, means: NDArray[np.float64], gains: NDArray[np.float64]) -> None:
    """As `pixels`, for all rows and the columns from `first` on, with the rows' `means_and_gains`."""
    for line in range(len(x)):
        _convert(out, line, x, line, first, out.shape[1], means[line], gains[line])


@kernel(array(types.float64, 2, writes=True), _BYTES, _NUMBERS, _NUMBERS)
def add_pixels(sums: NDArray[np.float64], x: Bytes, picks: Numbers, labels: Numbers) -> None:
    """Add the same rows to their classes' sums, in float64."""
    for line in range(len(picks)):
        fetch_row(x, picks, line + 2)
        row, total = x[picks[line]], sums[labels[line]]
        mean, gain = _mean_and_gain(row)
        for j in range(len(row)):
            total[j] += (np.int32(row[j]) - mean) * gain


@helper
def _sum(values: Floats) -> float:
    total = 0.0
    for place in range(WIDTH):
        total += element(values, place)
    return total


@helper
def _root_of_magnitude(real: Floats, imaginary: Floats) -> Floats:
    magnitude = root(fma(real, real, multiply(imaginary, imaginary)))
    return if_less(magnitude, ROUNDING, 0.0, root(magnitude))


@helper
def _roots(out: Floats, line: int, waves: Floats, height: int) -> None:
    """Frequencies k and -k down the image both come from the same four sums of cosines and sines."""
    half, columns = len(waves) // 2, waves.shape[1] // 2
    for k in range(half):
        for at in range(0, columns, WIDTH):
            cc, cs = load(waves, k, at), load(waves, k, columns + at)
            sc, ss = load(waves, half + k, at), load(waves, half + k, columns + at)
            store(out, line, k * columns + at, _root_of_magnitude(subtract(cc, ss), add(cs, sc)))
            if 0 < 2 * k < height:
                store(out, line, (height - k) * columns + at, _root_of_magnitude(add(cc, ss), subtract(cs, sc)))


@helper
def _standardise(out: Floats, line: int, weights: Floats, size: int) -> None:
    """Zero mean and unit length, where a value stands for weight² of the `size` values of the whole spectrum."""
    total = squares = fill(0)
    for at in range(0, out.shape[1], WIDTH):
        weight = load(weights, 0, at)
        total = fma(multiply(weight, weight), load(out, line, at), total)
    mean = fill(_sum(total) / size)
    for at in range(0, out.shape[1], WIDTH):
        values = multiply(subtract(load(out, line, at), mean), load(weights, 0, at))
        store(out, line, at, values)
        squares = fma(values, values, squares)
    length = math.sqrt(_sum(squares))
    gain = fill(1 / length if length else 0.0)
    for at in range(0, out.shape[1], WIDTH):
        store(out, line, at, multiply(load(out, line, at), gain))


@helper
def _fold(even: Floats, odd: Floats, image: Floats, width: int) -> None:
    """The parts of an image that are even and odd along its rows; in each, the part even down it above the odd one.

    The image begins at column WIDTH, so that a narrow one can be read from its right edge too.
    """
    height, half = len(image), len(even) // 2
    for row in range(half):
        for at in range(0, (width + 1) // 2, WIDTH):
            left, right = load(image, row, WIDTH + at), reverse(load(image, row, width - at))
            mirror = height - 1 - row
            lower_left, lower_right = load(image, mirror, WIDTH + at), reverse(load(image, mirror, width - at))
            for part, above, below in (
                (even, add(left, right), add(lower_left, lower_right)),
                (odd, subtract(left, right), subtract(lower_left, lower_right)),
            ):
                store(part, row, at, add(above, below))
                store(part, half + row, at, subtract(above, below))


@kernel(_WRITTEN, _BYTES, _NUMBERS, _READ, _READ, _READ, types.intp, _WRITTEN)
def spectra(
    out: Floats, x: Bytes, picks: Numbers, across: Floats, down: Floats, weights: Floats, width: int, room: Floats
) -> None:
    """Roots of the magnitudes of each H x W image's half spectrum, by matrix products; `out` is (n, H C).

    Cosines about the middle see only an image's even part and sines its odd part, which halves each product. With h
    and w for half of H and W, rounded up: across is (w, 2 C), cosines beside sines; down is (2 (H // 2 + 1), h),
    cosines above sines; weights is (1, H C); and room is (H + 4 h + len(down), 2 C + WIDTH).
    """
    height, h, columns, none = x.shape[1] // width, down.shape[1], across.shape[1] // 2, room[:0]
    image, folded = room[:height], room[height : height + 2 * h]
    along_rows, waves = room[height + 2 * h : height + 4 * h, : 2 * columns], room[height + 4 * h :, : 2 * columns]
    for line in range(len(picks)):
        fetch_row(x, picks, line + 2)
        mean, gain = _mean_and_gain(x[picks[line]])
        for row in range(height):
            _convert(image[:, WIDTH:], row, x, picks[line], row * width, width, mean, gain)
        _fold(folded[:, :columns], folded[:, columns:], image, width)
        for first in (0, columns):
            own = slice(first, first + columns)
            products.multiply(along_rows[:, own], none, folded[:, first : first + len(across)], across[:, own], False)
        for part in range(2):
            own = slice(part * len(down) // 2, (part + 1) * len(down) // 2)
            products.multiply(waves[own], none, down[own], along_rows[part * h : (part + 1) * h], False)
        _roots(out, line, waves, height)
        _standardise(out, line, weights, width * height)


@kernel(_WRITTEN, _READ, _NUMBERS)
def add_rows(sums: Floats, rows: Floats, labels: Numbers) -> None:
    """Add rows of whole vectors to their classes' sums."""
    for line in range(len(rows)):
        for at in range(0, rows.shape[1], WIDTH):
            store(sums, labels[line], at, add(load(sums, labels[line], at), load(rows, line, at)))
