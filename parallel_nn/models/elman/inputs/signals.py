"""Sequences as frames of signals: each input's value and, if wanted, its difference and its anomaly.

A group's signals are resampled into one small buffer, and its frames are overlapping views of that.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import Distortion, Fitted, Source
from parallel_nn.kernels.simd.memory import Floats, Numbers
from parallel_nn.models.elman.inputs.shapes import frame_count, signal_count
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.elman import Resolved

SPREAD_FLOOR = 0.1
"""A step's spread is raised by this share of the mean spread, so that a constant step does not become noise."""
FULL_ANOMALY = 1e-3
"""Anomalies count fully where they are this share of an input's variance, as in spectra, whose classes differ by a
hair. Where they are all of it, they only repeat the values and tie them to their place, so they count for nothing."""
LEAST_VARIANCE = 1e-12


def fitted_signals(settings: Resolved, sample: Patterns, shift: Array, scale: Array) -> Arrays:
    """The scale of the differences, and the profile and scale of the anomalies, from some sequences."""
    if signal_count(settings) == 1:
        return {}
    rows = (sample.x.reshape(-1, len(shift)) - shift) * scale
    starts = np.arange(0, len(rows) + 1, len(rows) // len(sample)) if sample.starts is None else sample.starts
    lengths, sums = np.diff(starts)[:, None], np.concatenate([np.zeros_like(rows[:1]), rows.cumsum(axis=0)])
    width, longest = np.minimum(settings.downsample, lengths), int(lengths.max())

    def box_means(steps: Array) -> Array:
        """(patterns, places, inputs)"""
        firsts = starts[:-1, None] + np.clip(steps, 0, lengths - width)
        return (sums[firsts + width] - sums[firsts]) / width[..., None]

    places = np.arange(longest) * lengths // longest
    values, fitted = box_means(places), {}
    if settings.differences:
        variance = (values - box_means(places - width)).var(axis=(0, 1))
        fitted["difference_scale"] = np.where(variance > LEAST_VARIANCE, 1 / np.sqrt(variance + LEAST_VARIANCE), 0)
    if settings.anomalies:
        variance = values.var(axis=0)
        share = (variance.mean(axis=0) + LEAST_VARIANCE) / (values.var(axis=(0, 1)) + LEAST_VARIANCE)
        # Rounded, since the last bits of a logarithm depend on the CPU.
        weight = np.round(np.clip(np.log(share) / np.log(FULL_ANOMALY), 0, 1), 2)
        spread = np.sqrt(variance + LEAST_VARIANCE)
        fitted["anomaly_profile"] = values.mean(axis=0)
        fitted["anomaly_scale"] = weight / (spread + SPREAD_FLOOR * spread.mean(axis=0))
    return fitted


class Framer:
    def __init__(self, settings: Resolved, fitted: Arrays) -> None:
        self._settings, self._box = settings, settings.downsample
        self._frame, self._hop = settings.frame // self._box, settings.hop // self._box
        """In samples of the signals."""
        shift, no_rows = fitted["input_shift"], np.zeros((0, len(fitted["input_shift"])))
        self._fitted = Fitted(
            shift,
            fitted["input_scale"].astype(np.float64),
            fitted.get("difference_scale", no_rows.ravel()),
            fitted.get("anomaly_profile", no_rows),
            fitted.get("anomaly_scale", no_rows),
        )
        self._signals, self._sums = np.zeros((0, len(shift) * signal_count(settings)), np.float32), np.zeros(0)
        self._lengths = b""

    def __call__(
        self, rows: Source, firsts: Numbers, lengths: Numbers, most: Distortion, key: np.uint64, numbers: Numbers
    ) -> tuple[Floats, Numbers, Numbers]:
        """The frames of some sequences as rows of a matrix, each sequence's first row, and its number of frames."""
        if lengths.tobytes() != self._lengths:
            self._lay_out(lengths)
        kernels.signals.resample(
            self._signals,
            self._starts,
            self._samples,
            rows,
            firsts,
            lengths,
            self._box,
            self._fitted,
            most,
            key,
            numbers,
            self._sums,
        )
        return self._frames, self._first_frames, self._counts

    def _lay_out(self, lengths: Numbers) -> None:
        """Each sequence starts on a whole hop, so that one view with one stride has the frames of all."""
        self._lengths, self._counts = lengths.tobytes(), frame_count(self._settings, lengths)
        self._samples = (self._counts - 1) * self._hop + self._frame
        hops = -(-self._samples // self._hop)
        self._first_frames = hops.cumsum() - hops
        self._starts, width = self._first_frames * self._hop, self._signals.shape[1]
        if (needed := int(hops.sum()) * self._hop) > len(self._signals):
            self._signals = np.zeros((needed, width), np.float32)
            self._frames = sliding_window_view(self._signals.ravel(), self._frame * width)[:: self._hop * width]
        if lengths.max() >= len(self._sums):
            self._sums = np.zeros(lengths.max() + 1)
