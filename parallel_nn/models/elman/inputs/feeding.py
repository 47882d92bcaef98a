"""From patterns to the rows that the kernels read."""

from typing import NamedTuple

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import Distortion, Source
from parallel_nn.kernels.simd.memory import WIDTH, Floats, Numbers
from parallel_nn.models.elman.inputs.drift import drifted
from parallel_nn.models.elman.inputs.shapes import are_images, has_frames, raw_shape
from parallel_nn.models.elman.inputs.signals import Framer
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.elman import Resolved

_NO_ROWS = {np.dtype(kind): np.zeros((0, 1), kind) for kind in (np.uint8, np.float32, np.float64)}
_NO_BYTES, _NO_SINGLES, _NO_DOUBLES = _NO_ROWS.values()
UNDISTORTED = Distortion(0.0, 0.0, 0.0)


class Draws(NamedTuple):
    """What decides the random distortions of a step."""

    key: np.uint64
    numbers: Numbers
    """Each pattern's number in the training set."""


class Fed(NamedTuple):
    """Some patterns, ready for the first layer."""

    source: Source
    firsts: Numbers
    """Each pattern's first row of the source."""
    lengths: Numbers | int
    longest: int
    size: int
    """The steps of all together."""


def source(rows: Array, scaling: Floats = _NO_SINGLES) -> Source:
    """Rows of bytes, float32 or float64 as the kernels take them. Only float32 can do without a `scaling_table`."""
    if rows.itemsize == 4:
        return Source(_NO_BYTES, rows, _NO_DOUBLES, scaling)
    if rows.itemsize == 1:
        return Source(rows, _NO_SINGLES, _NO_DOUBLES, scaling)
    return Source(_NO_BYTES, _NO_SINGLES, rows, scaling)


def scaling_table(shift: Array, scale: Array) -> Floats:
    return np.pad(np.array([shift, scale, shift - shift.astype(np.float32)], np.float32), [(0, 0), (0, WIDTH)])


def is_relative(settings: Resolved, patterns: Patterns) -> bool:
    """Whether the patterns are a forecast's raw windows. Those with a target for each step come scaled."""
    return settings.task == "forecast" and not patterns.per_step


def as_steps(settings: Resolved, patterns: Patterns, picks: Numbers) -> tuple[Patterns, Numbers]:
    """Patterns whose values lie step after step, and where the picked ones are among them.

    Those that the kernels can read where they lie are not copied. A forecast's window is measured from its last row.
    """
    by_columns, from_last = settings.feed == "columns", is_relative(settings, patterns)
    if patterns.x.dtype in _NO_ROWS and patterns.x.flags.c_contiguous and not (by_columns or from_last):
        return patterns, picks
    picked = Patterns(patterns.x, None, patterns.starts, rows=picks).gather()
    x = picked.x.swapaxes(1, 2) if by_columns and picked.x.ndim > 2 else picked.x
    if from_last:
        x = x - x[:, -1:].astype(np.float64)
    x = np.ascontiguousarray(x, x.dtype if x.dtype in _NO_ROWS else np.float32)
    return Patterns(x, None, picked.starts), np.arange(len(picks))


def baseline(settings: Resolved, patterns: Patterns, picks: Numbers) -> Array | float:
    """What real targets are measured from."""
    return patterns.x[picks, -1] if is_relative(settings, patterns) else 0.0


class Feed:
    """Presents patterns as the settings say, with the scaling that was `fitted` to the training patterns."""

    def __init__(self, settings: Resolved, problem: Problem, fitted: Arrays) -> None:
        self._settings, self._inputs = settings, raw_shape(settings, problem).inputs
        self._shift, self._scale = fitted["input_shift"], fitted["input_scale"]
        self._scaling = scaling_table(self._shift, self._scale) if self._scale.dtype == np.float32 else None
        self._shifts_images = settings.augment and are_images(problem)
        self._distortion = UNDISTORTED
        self._drift = settings.drift * fitted["input_wander"] if settings.drift else None
        if not self._shifts_images and (settings.stretch or settings.shift or settings.gain):
            self._distortion = Distortion(settings.stretch, settings.shift, settings.gain)
        self._has_frames, self._framer = has_frames(settings), Framer(settings, fitted)

    def __call__(self, patterns: Patterns, picks: Numbers, draws: Draws | None = None) -> Fed:
        """The picked patterns. With `draws` they are distorted, if the settings ask for that."""
        if draws and self._shifts_images:
            patterns, picks = self._shifted(patterns.x, picks, draws), np.arange(len(picks))
        if draws and self._drift is not None:
            patterns, picks = drifted(patterns, picks, self._drift, *draws), np.arange(len(picks))
        patterns, picks = as_steps(self._settings, patterns, picks)
        distortion = self._distortion if draws else UNDISTORTED
        resampled = self._has_frames or distortion is not UNDISTORTED
        if self._scaling is not None or resampled:
            rows = source(patterns.x.reshape(-1, self._inputs), _NO_SINGLES if self._scaling is None else self._scaling)
        else:  # the scale is beyond float32, so NumPy applies it
            patterns, picks = Patterns(patterns.x, None, patterns.starts, rows=picks).gather(), np.arange(len(picks))
            with np.errstate(over="ignore"):
                rows = source(((patterns.x.reshape(-1, self._inputs) - self._shift) * self._scale).astype(np.float32))
        if patterns.starts is None:
            steps = patterns.x.size // (len(patterns.x) * self._inputs)
            if not resampled:
                return Fed(rows, picks * steps, steps, steps, len(picks) * steps)
            firsts, lengths = picks * steps, np.full(len(picks), steps)
        else:
            firsts = patterns.starts[picks]
            lengths = patterns.starts[picks + 1] - firsts
        if resampled:
            key, numbers = draws or (np.uint64(0), picks)
            frames, firsts, lengths = self._framer(rows, firsts, lengths, distortion, key, numbers)
            rows = source(frames)
        counts = lengths.tolist()
        return Fed(rows, firsts, lengths, max(counts), sum(counts))

    def _shifted(self, images: Array, picks: Numbers, draws: Draws) -> Patterns:
        moved = np.empty((len(picks), *images.shape[1:]), images.dtype)
        out, given = (each.reshape(*each.shape[:2], -1).view(np.uint8) for each in (moved, images))
        kernels.signals.shift_images(out, given, picks, given.shape[2] // images.shape[2], self._settings.shift, *draws)
        return Patterns(moved)
