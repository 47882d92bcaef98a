"""What the network sees of long sequences, and the random distortions of sequences and images."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from parallel_nn.kernels.compiler import array, helper, kernel, named_tuple
from parallel_nn.kernels.random import uniform
from parallel_nn.kernels.recurrent.dense import SOURCE
from parallel_nn.kernels.recurrent.records import Distortion, Fitted, Source
from parallel_nn.kernels.simd.memory import Floats, Numbers
from parallel_nn.kernels.simd.products import NUMBERS

Doubles = NDArray[np.float64]
ROW, TABLE = array(types.float64, 1), array(types.float64, 2)
DISTORTION = types.NamedUniTuple(types.float64, len(Distortion._fields), Distortion)
FITTED = named_tuple(Fitted, shift=ROW, scale=ROW, difference_scale=ROW, profile=TABLE, anomaly_scale=TABLE)


@helper
def _draw(key: np.uint64, number: int, counter: int, most: float) -> float:
    """Uniform between -most and most."""
    return most * (2 * uniform(key, number, counter) - 1)


@helper
def _accumulate(sums: Doubles, values: Any, first: int, length: int, channel: int, shift: float, scale: float) -> None:
    """sums[t] = the sum of a channel's scaled values before step t."""
    total = sums[0] = 0.0
    for step in range(np.uint64(length)):
        total += (values[np.uint64(first) + step, np.uint64(channel)] - shift) * scale
        sums[step + np.uint64(1)] = total


@kernel(
    array(types.float32, 2, writes=True),
    NUMBERS,
    NUMBERS,
    SOURCE,
    NUMBERS,
    NUMBERS,
    types.int64,
    FITTED,
    DISTORTION,
    types.uint64,
    NUMBERS,
    array(types.float64, 1, writes=True),
    checked=False,
)
def resample(
    out: Floats,
    starts: Numbers,
    counts: Numbers,
    source: Source,
    firsts: Numbers,
    lengths: Numbers,
    box: int,
    fitted: Fitted,
    most: Distortion,
    key: np.uint64,
    numbers: Numbers,
    sums: Doubles,
) -> None:
    """Fill counts[i] rows of `out`, from starts[i], with sequence i's signals: [values, differences, anomalies].

    The samples are means of `box` steps, one box apart and centred on the sequence. One that would leave the sequence
    stays at its end. Distortion moves the boxes by draws that the key and the pattern's number decide.
    """
    channels, has_differences = len(fitted.shift), len(fitted.difference_scale) > 0
    for i in range(len(firsts)):
        length, samples, width = lengths[i], counts[i], min(box, lengths[i])
        pace, gain = box * (1 + _draw(key, numbers[i], 0, most.stretch)), 1 + _draw(key, numbers[i], 1, most.gain)
        origin = (length - width + 1 - pace * (samples - 1)) / 2 + length * _draw(key, numbers[i], 2, most.shift)
        share, same_length = gain / width, length == len(fitted.profile)
        for channel in range(channels):
            shift, scale = fitted.shift[channel], fitted.scale[channel]
            if len(source.small):
                _accumulate(sums, source.small, firsts[i], length, channel, shift, scale)
            elif len(source.singles):
                _accumulate(sums, source.singles, firsts[i], length, channel, shift, scale)
            else:
                _accumulate(sums, source.doubles, firsts[i], length, channel, shift, scale)
            for sample in range(samples):
                step, row = max(0, min(int(origin + pace * sample), length - width)), starts[i] + sample
                value = (sums[step + width] - sums[step]) * share
                out[row, channel] = value
                if has_differences:
                    before = max(0, step - width)
                    change = value - (sums[before + width] - sums[before]) * share
                    out[row, channels + channel] = change * fitted.difference_scale[channel]
                if len(fitted.profile):
                    place = step if same_length else step * len(fitted.profile) // length
                    anomaly = (value - gain * fitted.profile[place, channel]) * fitted.anomaly_scale[place, channel]
                    out[row, out.shape[1] - channels + channel] = anomaly


@kernel(
    array(types.uint8, 3, writes=True),
    array(types.uint8, 3),
    NUMBERS,
    types.int64,
    types.float64,
    types.uint64,
    NUMBERS,
)
def shift_images(
    out: NDArray[np.uint8],
    images: NDArray[np.uint8],
    picks: Numbers,
    pixel_bytes: int,
    most: float,
    key: np.uint64,
    numbers: Numbers,
) -> None:
    """Move each picked image (rows, bytes of a row) by whole pixels, up to a share of its sides. Its edges repeat."""
    height, width = images.shape[1], images.shape[2] // pixel_bytes
    for i in range(len(picks)):
        down = round(_draw(key, numbers[i], 0, round(most * height) + 0.5))
        right = pixel_bytes * max(
            1 - width, min(round(_draw(key, numbers[i], 1, round(most * width) + 0.5)), width - 1)
        )
        kept, begin, taken = (
            np.uint64(images.shape[2] - abs(right)),
            np.uint64(max(right, 0)),
            np.uint64(max(-right, 0)),
        )
        for row in range(height):
            line, old = out[i, row], images[picks[i], max(0, min(row - down, height - 1))]
            for at in range(kept):
                line[begin + at] = old[taken + at]
            for at in range(right - 1, -1, -1):
                line[at] = line[at + pixel_bytes]
            for at in range(len(line) + right, len(line)):
                line[at] = line[at - pixel_bytes]
