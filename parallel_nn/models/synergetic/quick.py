"""The features of large 8-bit data, in float32 and straight from the bytes."""

import math
from functools import lru_cache

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import WIDTH, aligned, padded
from parallel_nn.models.patterns import Array
from parallel_nn.models.synergetic.features import mirrored

LARGE = 2**21
"""The values in all patterns from which the kernels are worth loading."""
LONGEST_SIDE = 256
"""Up to here two matrix products are quicker than the fast Fourier transform."""


class QuickPixels:
    """Rows of `width` values that have the inner products of `features.features`, but for rounding.

    `fold` takes vectors of features to that width, and `unfold` takes them back.
    """

    error = 2e-5
    """A generous bound on the rounding in a row's product with a unit vector."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.size = math.prod(shape)
        self.width = padded(self.size)

    def fill(self, out: Array, x: Array, picks: Array) -> Array:
        """Write the patterns `picks` of x into the first rows of `out`, and return those."""
        kernels.unit_rows.pixels(out, x.reshape(-1, self.size), picks)
        return out[: len(picks)]

    def fold(self, vectors: Array) -> Array:
        folded = np.zeros((len(vectors), self.width), np.float32)
        folded[:, : self.size] = vectors
        return folded

    def unfold(self, vectors: Array, out: Array) -> None:
        out[:] = vectors[:, : self.size]


class QuickSpectra(QuickPixels):
    """Only half of the spectrum is held, since |F(k)| = |F(-k)|. A value that stands for two counts √2 times."""

    error = 1e-3

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        (height, width), half = shape, shape[1] // 2 + 1
        columns = padded(half)
        self.width = height * columns
        rows, across = np.divmod(mirrored(shape), half)
        self._places = rows * columns + across
        self._weights = np.sqrt(np.bincount(self._places, minlength=self.width))
        self._weights32 = self._weights[None].astype(np.float32)
        self._gains, self._shape = 1 / np.maximum(self._weights, 1), shape
        self._across = aligned(((width + 1) // 2, 2 * columns))
        self._across[:, :half], self._across[:, columns : columns + half] = np.hsplit(_waves(width).T, 2)
        self._down = _waves(height).astype(np.float32)

    def fill(self, out: Array, x: Array, picks: Array) -> Array:
        (height, width), tables = self._shape, (self._across, self._down, self._weights32)
        room = aligned((height + 4 * self._down.shape[1] + len(self._down), self._across.shape[1] + WIDTH))
        kernels.unit_rows.spectra(out, x.reshape(-1, self.size), picks, *tables, width, room)
        return out[: len(picks)]

    def fold(self, vectors: Array) -> Array:
        folded = np.zeros((len(vectors), self.width), np.float32)
        folded[:, self._places] = vectors * self._weights[self._places]
        return folded

    def unfold(self, vectors: Array, out: Array) -> None:
        np.take(vectors * self._gains, self._places, axis=1, out=out, mode="clip")  # which spares a buffer


def _waves(length: int) -> Array:
    """The cosines of the frequencies 0 to length // 2, above their sines, from an edge to the middle.

    Their phase is zero in the middle, which changes no magnitude. A value that lies there is its own mirror image, and
    so comes twice.
    """
    offsets = np.arange((length + 1) // 2) - (length - 1) / 2
    angles = 2 * np.pi / length * np.outer(np.arange(length // 2 + 1), offsets)
    return np.vstack([np.cos(angles), np.sin(angles)]) * np.where(offsets == 0, 0.5, 1)


@lru_cache(maxsize=4)
def quick_features(shape: tuple[int, ...], kind: str) -> QuickPixels | None:
    if kind != "fourier":
        return QuickPixels(shape)
    return QuickSpectra(shape) if len(shape) == 2 and max(shape) <= LONGEST_SIDE else None
