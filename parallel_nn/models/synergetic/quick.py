"""The features of large 8-bit data, in float32 and straight from the bytes."""

import math

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import aligned, padded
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
        """Write the patterns `picks` of x into the first rows of `out`, which began as zeros, and return those."""
        kernels.unit_rows.pixels(out, x.reshape(-1, self.size), picks)
        return out[: len(picks)]

    def fold(self, vectors: Array) -> Array:
        folded = np.zeros((len(vectors), self.width), np.float32)
        folded[:, : self.size] = vectors
        return folded

    def unfold(self, vectors: Array) -> Array:
        return vectors[:, : self.size].astype(float)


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
        self._across = aligned((width, 2 * columns))
        self._across[:, :half], self._across[:, columns : columns + half] = np.hsplit(_waves(width).T, 2)
        self._down = _waves(height).astype(np.float32)

    def fill(self, out: Array, x: Array, picks: Array) -> Array:
        room = aligned((2 * self._down.shape[1] + len(self._down), self._across.shape[1]))
        kernels.unit_rows.spectra(out, x.reshape(-1, self.size), picks, self._across, self._down, self._weights32, room)
        return out[: len(picks)]

    def fold(self, vectors: Array) -> Array:
        folded = np.zeros((len(vectors), self.width), np.float32)
        folded[:, self._places] = vectors * self._weights[self._places]
        return folded

    def unfold(self, vectors: Array) -> Array:
        return vectors.take(self._places, axis=1) / self._weights[self._places]


def _waves(length: int) -> Array:
    """The cosines of the frequencies 0 to length // 2, above their sines."""
    angles = 2 * np.pi / length * np.outer(np.arange(length // 2 + 1), np.arange(length))
    return np.vstack([np.cos(angles), np.sin(angles)])


def quick_features(shape: tuple[int, ...], kind: str) -> QuickPixels | None:
    if kind != "fourier":
        return QuickPixels(shape)
    return QuickSpectra(shape) if len(shape) == 2 and max(shape) <= LONGEST_SIDE else None
