"""Windows of recordings. They are cut after the split, so that no step is on both sides of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.resources.memory import require_memory


def take_windows(steps: Array, firsts: Array, window: int) -> Array:
    """The windows (len(firsts), window, inputs) of `steps` (rows, inputs) that begin at the rows `firsts`."""
    size = len(firsts) * window * steps[:1].nbytes
    require_memory(size, f"Cutting {len(firsts):,} windows of {window:,} steps", f"Give a larger {setting('stride')}.")
    return np.ascontiguousarray(np.lib.stride_tricks.sliding_window_view(steps, window, axis=0).swapaxes(1, 2)[firsts])


def window_counts(lengths: Array, window: int, stride: int | None) -> Array:
    """How many whole windows fit into recordings of these lengths."""
    return np.maximum(0, (lengths - window) // (stride or window) + 1)


def windowed(
    patterns: Patterns, ids: Sequence[str], window: int, stride: int | None
) -> tuple[Patterns, list[str], list[str]]:
    """The windows of all recordings, their ids ("recording@first step") and notes."""
    lengths, stride = patterns.lengths, stride or window
    if window > lengths.max():
        raise InputError(f"--window {window} is longer than the longest recording, of {lengths.max()} steps. Lower it.")
    counts = window_counts(lengths, window, stride)
    owners = np.repeat(np.arange(len(patterns)), counts)
    offsets = (np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)) * stride
    places = patterns.places[owners]
    firsts = offsets + (places * patterns.x.shape[1] if patterns.starts is None else patterns.starts[places])
    y = patterns.y
    if y is not None:
        y = take_windows(y.reshape(-1, y.shape[-1]), firsts, window) if patterns.per_step else y[places]
    x = take_windows(patterns.x.reshape(-1, patterns.x.shape[-1]), firsts, window)
    short = int((counts == 0).sum())
    notes = [f"Left out {short:,} recording(s) shorter than the window of {window} steps."] if short else []
    names = [f"{ids[owner]}@{offset}" for owner, offset in zip(owners.tolist(), offsets.tolist(), strict=True)]
    return Patterns(x, y, None, patterns.per_step), names, notes


def covering(
    patterns: Patterns, ids: Sequence[str], window: int, stride: int | None, per_step: bool
) -> tuple[Patterns, list[str]]:
    """Windows that leave no step out, and their ids.

    With an answer for each step they lie end to end, and a recording's last one may be short. Otherwise the last one
    ends where the recording does, and a recording shorter than the window repeats its first step to fill it.
    """
    steps, stride = patterns.x.reshape(-1, patterns.x.shape[-1]), window if per_step else min(stride or window, window)
    lengths = patterns.lengths
    counts = -(-np.maximum(0, lengths - window) // stride) + 1
    owners = np.repeat(np.arange(len(patterns)), counts)
    starts = (np.cumsum(lengths) - lengths)[owners]
    offsets = (np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)) * stride
    if per_step:
        windows = squared(Patterns(steps, starts=np.append(starts + offsets, len(steps))))
    else:
        offsets = np.minimum(offsets, lengths[owners] - window)
        require_memory(len(owners) * window * (8 + steps[:1].nbytes), "Cutting the windows", "Give fewer rows at once.")
        windows = Patterns(steps[starts[:, None] + np.maximum(0, offsets[:, None] + np.arange(window))])
    return windows, [
        f"{ids[owner]}@{max(0, offset)}" for owner, offset in zip(owners.tolist(), offsets.tolist(), strict=True)
    ]


def squared(patterns: Patterns) -> Patterns:
    """Sequences that happen to be of one length as (patterns, steps, inputs), as if they had been stored so."""
    if patterns.starts is None or np.ptp(np.diff(patterns.starts)):
        return patterns
    shape = (len(patterns.starts) - 1, int(patterns.starts[1]), -1)
    y = patterns.y
    y = y.reshape(*shape[:2], *y.shape[1:]) if y is not None and patterns.per_step else y
    return replace(patterns, x=patterns.x.reshape(shape), y=y, starts=None, file=None)
