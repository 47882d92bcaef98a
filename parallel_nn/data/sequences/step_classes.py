"""A class at each step. Training cuts long recordings into overlapping windows; all later data is read whole."""

from dataclasses import replace

import numpy as np

from parallel_nn.data.arrays.stacks import Stack, typed
from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.labels import is_one_hot
from parallel_nn.data.sequences.windows import squared
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.data import DataSettings

WINDOW = 64
"""About as far back as a plain recurrent network learns to look."""
ENOUGH_RECORDINGS, LONGEST_WHOLE = 32, 1024
"""So many recordings fill batches as they are, unless they are longer than this."""
ENOUGH_WINDOWS, MOST_OVERLAPS = 1000, 8
"""Windows overlap until there are so many, or until each step is in so many of them."""


def from_steps(name: str, x: Stack, y: Array | None, request: Request, starts: Array | None) -> Dataset:
    """Recordings from x of (recordings, steps, inputs), or one log from (steps, inputs). One input needs no axis."""
    if len(x.shape) > 3:
        raise InputError(f"{x.name} has shape {x.shape}. A class at each step needs (recordings, steps, inputs).")
    x = typed(x.reshaped((1,)) if len(x.shape) == 1 else x)
    if starts is None and len(x.shape) == 2 and x.shape[1] > 1:
        is_one_input = y is not None and y.shape == x.shape and not is_one_hot(y)
        if request.like.shape[-1] == 1 if request.like else is_one_input:
            x = x.reshaped((x.shape[1], 1))
    return labelled(Dataset(name, "sequences", x, request.settings, starts), y, request)


def labelled(data: Dataset, y: Array | None, request: Request) -> Dataset:
    """The recordings with the labels y, which are laid out like their steps."""
    axes, data = data.values.shape[:-1], as_recordings(data)
    if y is None or request.targets == "ignored":
        return data
    if y.shape[:-1] == axes and is_one_hot(y):
        data.notes.append(f"The labels of {data.name} are one-hot rows, so the classes are their column numbers.")
        y = y.argmax(axis=-1)
    if y.shape not in (axes, (*axes, 1), (data.values.shape[0],)):
        raise InputError(
            f"The labels of {data.name} have shape {y.shape}, and a class at each step needs {axes}. "
            f"For one class a pattern, give {setting('task')} classify."
        )
    return replace(data, targets=y.ravel() if data.rows is None else y.ravel()[data.rows], per_step=True)


def as_recordings(data: Dataset) -> Dataset:
    """The dataset with all its steps one after another. A recording's one label holds for each of its steps."""
    if data.kind == "images":
        raise InputError(f"{data.name} holds images, which have one class each. Give {setting('task')} classify.")
    starts, shape = data.starts, data.values.shape
    if starts is None:
        is_log = len(shape) == 2
        starts = np.array([0, shape[0]]) if is_log else np.arange(shape[0] + 1) * shape[1]
        values = data.values if is_log else Stack.of(data.values.name, data.values.array().reshape(-1, shape[-1]))
        data = replace(data, kind="sequences", values=values, starts=starts)
        if is_log:
            data = replace(data, ids=None, groups=None, times=None, is_log=True, per_step=data.targets is not None)
    if data.targets is None or data.per_step:
        return data
    data.notes.append(f"Each recording of {data.name} has one label, which is taken for all its steps.")
    return replace(data, targets=np.repeat(data.targets, np.diff(starts)), per_step=True)


def with_windows(data: Dataset) -> Dataset:
    """Training recordings, whose settings have a window and a stride if they are too few or too long to learn whole."""
    data = as_recordings(data)
    assert data.starts is not None
    window, stride, lengths = data.settings.window, data.settings.stride, np.diff(data.starts)
    longest = int(lengths.max())
    is_long = longest > (LONGEST_WHOLE if len(data) >= ENOUGH_RECORDINGS else 2 * WINDOW)
    if not (window or stride or is_long or len(data) == 1):
        return data
    window = window or max(stride or 1, min(WINDOW, longest // 4))
    stride = stride or max(1, window // MOST_OVERLAPS, min(window, int(lengths.sum()) // ENOUGH_WINDOWS))
    if data.settings.window is None:
        data.notes.append(f"Training looks back over windows of {window} steps; {setting('window')} changes that.")
    return replace(data, settings=replace(data.settings, window=window, stride=stride))


def training_windows(recordings: Patterns, settings: DataSettings) -> Patterns:
    """Windows that leave no step out: a recording's last ends where it does, and a short recording is one."""
    if settings.window is None:
        return recordings
    window, stride, lengths = settings.window, settings.stride or settings.window, recordings.lengths
    counts = -(-np.maximum(0, lengths - window) // stride) + 1
    owners = np.repeat(np.arange(len(recordings)), counts)
    sizes = np.minimum(window, lengths)[owners]
    offsets = np.minimum(_counting(counts) * stride, lengths[owners] - sizes)
    places, steps = recordings.places[owners], recordings.x.reshape(-1, recordings.x.shape[-1])
    firsts = offsets + (places * recordings.x.shape[1] if recordings.starts is None else recordings.starts[places])
    size = int(sizes.sum()) * (steps[:1].nbytes + 2 * firsts.itemsize)
    require_memory(size, f"Cutting {len(owners):,} windows of {window:,} steps", f"Give a larger {setting('stride')}.")
    rows = np.repeat(firsts, sizes) + _counting(sizes)
    assert recordings.y is not None
    return squared(Patterns(steps[rows], recordings.y.ravel()[rows], np.append(0, sizes.cumsum()), per_step=True))


def _counting(counts: Array) -> Array:
    """0 to count - 1 for each count, one after another."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
