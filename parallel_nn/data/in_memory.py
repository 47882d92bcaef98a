"""Patterns from Python objects, for the estimators: the same as the same data gives from a file."""

from typing import Any, Literal

import numpy as np

from parallel_nn.data import fitting
from parallel_nn.data.arrays.reading import from_stack, starts_of
from parallel_nn.data.arrays.stacks import FLOAT32, FLOAT64, LARGEST, UINT8, Stack
from parallel_nn.data.dataset import Dataset, Loaded, Request, Split
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.forecasts import fitting as forecasts
from parallel_nn.data.loading import split
from parallel_nn.data.scales import is_on_other_scale
from parallel_nn.data.sources import check_options
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.settings.data import DataSettings, LaterSettings
from parallel_nn.settings.model import Task

Layout = Literal["steps-first", "channels-first"]
"""Whether a sequence is (steps, inputs), or (inputs, steps) as aeon and sktime hold it."""

_SMALL = 2**16
_MANY_INPUTS = 24


def from_arrays(
    x: Any,
    y: Any,
    purpose: Task,
    layout: Layout = "steps-first",
    settings: DataSettings | None = None,
    seed: int = 0,
    validation: float = 0.0,
    like: Encoding | None = None,
) -> Split:
    """Training patterns from an array, nested lists, a list of sequences of different lengths, or a data frame."""
    request = Request.training(settings or DataSettings(), purpose)
    if y is None and request.targets == "required":
        raise InputError("This model requires y to be passed, but the target y is None.")
    data = _dataset(x, y, request, layout)
    if purpose == "forecast":
        data = _with_index(data, x)
    check_options(data, request)
    _check_axes(x, data, layout)
    return split(data, purpose, seed, validation, like)


def arrays_like(
    x: Any,
    encoding: Encoding,
    layout: Layout = "steps-first",
    any_length: bool | None = None,
    later: LaterSettings | None = None,
    every_step: bool = False,
) -> Patterns:
    """Later patterns, encoded as the training ones were. For a forecast, x is ready windows.

    With `every_step`, the windows of recordings leave no step out.
    """
    if layout == "steps-first" and not (later and (later.levels or later.missing)) and _ready(x, encoding):
        return Patterns(x)
    request = Request.like_training(encoding, "ignored", later)
    if encoding.purpose != "forecast":
        return fitting.apply(_dataset(x, None, request, layout), encoding, any_length, later, every_step).patterns
    return fitting.apply(
        _dataset(x, None, Request(DataSettings(), "regress", "ignored"), layout), encoding, False
    ).patterns


def loaded_like(
    x: Any, y: Any, encoding: Encoding, layout: Layout = "steps-first", later: LaterSettings | None = None
) -> Loaded:
    """Later patterns with their targets, if there are any. A series is taken to follow the training one."""
    data = _dataset(x, y, Request.like_training(encoding, "ignored" if y is None else "required", later), layout)
    if encoding.purpose == "forecast":
        return forecasts.apply(data, encoding, "required", sequel=True)
    return fitting.apply(data, encoding, later=later)


def series_like(x: Any, encoding: Encoding, later: LaterSettings | None, dated_by_index: bool = True) -> Dataset:
    """Later series, read as the training ones were."""
    data = _dataset(x, None, Request.like_training(encoding, "ignored", later), "steps-first")
    return _with_index(data, x) if dated_by_index else data


def _with_index(data: Dataset, x: Any) -> Dataset:
    from parallel_nn.data.forecasts.frames import with_index

    return with_index(data, x)


def _check_axes(x: Any, data: Dataset, layout: Layout) -> None:
    """Notice training data whose axes are likely to mean something else."""
    shape = data.values.shape
    if data.kind == "series" and data.starts is None and isinstance(x, list | tuple) and shape[1] >= _MANY_INPUTS:
        raise InputError(
            f"X is a list of {shape[0]:,} items of {shape[1]:,} values, which could be series or steps. Pass one array "
            "(steps, columns); for a list of series, pass them as arrays and give `horizon`."
        )
    swapped = len(shape) == 3 and shape[2] >= max(_MANY_INPUTS, 2 * shape[1]) and data.kind == "sequences"
    if swapped and layout == "steps-first":
        data.notes.append(
            f"Each pattern of X is read as {shape[1]} step{'s' * (shape[1] > 1)} of {shape[2]} inputs. If X is "
            '(cases, channels, time), as aeon holds it, give layout="channels-first".'
        )


def _ready(x: Any, encoding: Encoding) -> bool:
    """Whether x needs nothing done to it, found in microseconds. In doubt it takes the long way."""
    if type(x) is not np.ndarray or x.shape[1:] != encoding.shape or not x.size or not x.flags.c_contiguous:
        return False
    if x.dtype not in (UINT8, FLOAT32, FLOAT64) or (encoding.settings.missing and encoding.kind == "series"):
        return False
    if encoding.settings.crop or encoding.settings.binarize or (encoding.settings.window and encoding.kind != "series"):
        return False
    if (
        encoding.scale
        and (x.dtype == UINT8) != (encoding.scale == "bytes")
        and is_on_other_scale(Patterns(x), encoding)
    ):
        return False
    if x.dtype == UINT8:
        return True
    if x.size > _SMALL or not float(np.vdot(x, x)) < LARGEST**2:
        return False
    return not x.item(0).is_integer() or bool((x != np.rint(x)).any())


def _dataset(x: Any, y: Any, request: Request, layout: Layout) -> Dataset:
    if layout not in ("steps-first", "channels-first"):
        raise InputError(f"layout must be 'steps-first' or 'channels-first', not {layout!r}.")
    if hasattr(x, "toarray"):
        raise InputError("X is sparse, and patterns must be dense. Pass X.toarray().")
    if request.purpose == "forecast":
        from parallel_nn.data.forecasts.frames import as_table

        x, request = as_table(x, request)
    if hasattr(x, "iloc") and hasattr(x, "columns"):
        from parallel_nn.data.tables.sources import from_frame

        return from_frame(x, None if y is None else _joined(y, "y")[0], request)
    values, starts = _joined(x, "X", layout == "channels-first")
    if values.dtype.kind in "OUS":
        values = _numbers(values)
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold real numbers.")
    targets, target_starts = (None, None) if y is None else _joined(y, "y")
    if target_starts is not None and (starts is None or not np.array_equal(starts, target_starts)):
        raise InputError("The sequences of y differ in length from those of X. Give a target for every step.")
    return from_stack("X", Stack.of("X", values), targets, request, starts)


def _numbers(values: Array) -> Array:
    try:
        return values.astype(np.float64)
    except ValueError as error:
        raise InputError(f"X holds something that is no number ({error}). Pass text columns in a data frame.") from None


def _end_to_end(sequences: list[Array], transposed: bool) -> tuple[Array, Array]:
    steps = [(item.T if transposed else item) if item.ndim > 1 else item[:, None] for item in sequences]
    if any(item.ndim != 2 or not item.size for item in steps):
        raise ValueError("one is empty, or has more than two axes")
    return np.concatenate(steps), starts_of([len(item) for item in steps])


def _joined(x: Any, name: str, transposed: bool = False) -> tuple[Array, Array | None]:
    """An array; or, for sequences of different lengths, all their steps and where each starts."""
    if np.ma.isMaskedArray(x) and np.ma.is_masked(x):
        x = np.ma.filled(x.astype(np.float64), np.nan)
    nested = isinstance(x, list | tuple) or (getattr(x, "dtype", None) == "O" and x.ndim == 1)
    if nested and len(x) and all(hasattr(item, "__len__") and not isinstance(item, str | bytes) for item in x):
        try:
            items = [np.asarray(item) for item in x]
            if len({item.shape for item in items}) > 1:
                return _end_to_end(items, transposed)
        except (ValueError, IndexError) as error:
            raise InputError(
                f"Each sequence of {name} must be (steps, inputs), with the same inputs: {error}. "
                'For (channels, time), give layout="channels-first".'
            ) from None
        x = items
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise InputError(f"{name} is neither an array nor a list of sequences: {error}") from None
    return (array.swapaxes(1, 2) if transposed and array.ndim == 3 else array), None
