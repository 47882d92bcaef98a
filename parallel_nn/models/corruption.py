"""Noise for probes. Each probe's is a function of the seed and its number, whichever rank it falls to."""

import math

import numpy as np

from parallel_nn import kernels
from parallel_nn.models.patterns import Array
from parallel_nn.settings.recall import RecallSettings

FLIPS, OCCLUSION, HEAT, RESTING = range(4)
"""The purposes of random numbers, which must not share any."""


def uniforms(probes: Array, columns: int, *purpose: int) -> Array:
    """(probes, columns) numbers strictly between 0 and 1."""
    out = np.empty((len(probes), columns))
    kernels.random.uniforms(kernels.random.key(*purpose), probes, out)
    return out


def chosen(probes: Array, columns: int, count: int, *purpose: int) -> Array:
    """A mask (probes, columns) with exactly `count` places set in each row."""
    mask = np.zeros((len(probes), columns), bool)
    kernels.random.choose(kernels.random.key(*purpose), probes, count, mask)
    return mask


def corrupted(x: Array, shape: tuple[int, ...], probes: Array, settings: RecallSettings) -> Array:
    """Rows of a signed type with `occlude` of their area hidden, and then `noise` of their values flipped.

    A flip mirrors a value about its row's mid-range. The hidden rectangle takes the row's median, its background.
    """
    mirror = np.where(np.ptp(x, axis=1) > 0, x.min(axis=1) + x.max(axis=1), 0)[:, None]
    if settings.occlude:
        middle = (x.shape[1] - 1) // 2
        background = np.partition(x, middle, axis=1)[:, middle, None]
        x = np.where(_rectangles(probes, shape, settings), background, x)
    if settings.noise:
        flipped = chosen(probes, x.shape[1], round(settings.noise * x.shape[1]), settings.seed, FLIPS)
        x = np.where(flipped, mirror - x, x)
    return x


def _rectangles(probes: Array, shape: tuple[int, ...], settings: RecallSettings) -> Array:
    """A mask of rectangles in the image's proportions, or stretches of a vector, placed at random."""
    sides = shape[:2]
    places = uniforms(probes, len(sides), settings.seed, OCCLUSION)
    mask = np.ones((len(probes), *shape), bool)
    share = settings.occlude
    for axis, side in enumerate(sides):
        extent = min(side, max(1, round(side * share ** (1 / (len(sides) - axis)))))
        share /= extent / side
        offsets = np.arange(side) - (places[:, axis, None] * (side - extent + 1)).astype(int)
        inside = (offsets >= 0) & (offsets < extent)
        mask &= inside.reshape(len(probes), *(side if other == axis else 1 for other in range(len(shape))))
    return mask.reshape(len(probes), math.prod(shape))
