"""What an array of patterns and an array of targets mean, wherever they came from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parallel_nn.data.arrays.stacks import Stack, require_finite, typed
from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.encoding import Kind
from parallel_nn.data.images.pictures import levels_of, treat_array
from parallel_nn.data.labels import is_one_hot, value_of
from parallel_nn.data.sequences import step_classes
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array

_CHANNELS = (1, 2, 3, 4)
_LEAST_SIDE = 3
_WIDE = 5
"""A series with so many columns for each step has its axes swapped."""


def from_stack(name: str, x: Stack, y: Array | None, request: Request, starts: Array | None = None) -> Dataset:
    """The dataset of patterns x and targets y. With `starts`, x is the steps of sequences, one after another."""
    if not x.shape or 0 in x.shape:
        raise InputError(
            f"{x.name} is empty: its shape is {x.shape}. Give at least one pattern, of at least one value."
        )
    if request.purpose == "forecast":
        return _series(name, x, request, starts)
    if request.purpose == "classify-steps":
        return step_classes.from_steps(name, x, y, request, starts)
    x = _one_or_many(typed(x), request) if starts is None else typed(x)
    data = Dataset(name, _kind(x, starts, request), x, request.settings, starts)
    if len(x.shape) > 2 and request.like is None and not request.settings.binarize:
        data = replace(data, levels=levels_of(next(x.blocks())))
    if data.kind == "images":
        data = _images(data, request)
    return with_targets(data, y, request)


def with_targets(data: Dataset, y: Array | None, request: Request) -> Dataset:
    if request.purpose == "classify-steps":
        return step_classes.labelled(data, y, request)
    if y is None or request.targets == "ignored":
        return data
    return _real(data, y, request) if request.purpose == "regress" else replace(data, targets=_labels(data, y))


def starts_of(lengths: Sequence[int] | Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _series(name: str, x: Stack, request: Request, starts: Array | None) -> Dataset:
    if len(x.shape) == 3 and x.shape[0] == 1:
        x = Stack.of(x.name, x.array()[0])
    if len(x.shape) > 2 or starts is not None or x.dtype.kind not in "buif":
        raise InputError(
            f"--task forecast takes one series of numbers, (steps,) or (steps, columns), but {x.name} has shape "
            f"{x.shape} and type {x.dtype}. For many sequences, give {setting('task')} regress or "
            f"{setting('task')} classify."
        )
    values = x.array().reshape(x.shape[0], -1).astype(np.float64)
    if request.like is None and values.shape[1] >= _WIDE * len(values):
        raise InputError(
            f"{x.name} would be one series of only {len(values)} steps, in {values.shape[1]:,} columns. For that many "
            "series of the same times, give them as columns: (steps, series)."
        )
    codes = [float(code) for code in request.missing if value_of(code) is not None]
    values[np.isin(values, codes)] = np.nan
    require_finite(x.name, np.where(np.isnan(values), 0, values))
    return Dataset(name, "series", Stack.of(x.name, values), request.settings)


def _one_or_many(x: Stack, request: Request) -> Stack:
    """Later data may be one pattern without the first axis."""
    if request.like and x.shape == request.like.shape and x.shape[1:] != request.like.shape:
        return Stack.of(x.name, x.array()[None])
    if len(x.shape) == 1:
        raise InputError(
            f"{x.name} has one axis, and patterns need two or more. Reshape your data to (patterns, features), "
            f"or for a series give {setting('task')} forecast."
        )
    if len(x.shape) > 4:
        raise InputError(f"{x.name} has shape {x.shape}, and a pattern can have at most 3 axes. Reshape it.")
    return x


def _kind(x: Stack, starts: Array | None, request: Request) -> Kind:
    settings = request.settings
    if starts is not None or len(x.shape) == 2:
        return "table" if starts is None else "sequences"
    if len(x.shape) == 4 or settings.sides or settings.binarize or settings.colour:
        return "images"
    if request.like:
        return "images" if request.like.kind == "images" else "sequences"
    if settings.window or min(x.shape[1:]) < _LEAST_SIDE:
        return "sequences"
    # Three axes could be either, and the choice changes no value.
    square = x.shape[1] == x.shape[2]
    return "images" if square or x.dtype.itemsize == 1 or request.purpose == "store" else "sequences"


def _images(data: Dataset, request: Request) -> Dataset:
    x = data.values
    if len(x.shape) == 4 and (x.shape[3] not in _CHANNELS or x.shape[1] == 1):
        if x.shape[1] not in _CHANNELS:
            raise InputError(
                f"{x.name} has shape {x.shape}, but neither its second nor its last axis is 1 to 4 channels."
            )
        if x.shape[1] == 1:
            x = x.reshaped(x.shape[2:])
        else:
            x = x.changed(lambda block: np.moveaxis(block, 1, 3), (*x.shape[2:], x.shape[1]), x.dtype)
    if x.shape[3:] == (1,):
        x = x.reshaped(x.shape[1:3])
    return treat_array(replace(data, values=x), request)


def _labels(data: Dataset, y: Array) -> Array:
    _require_count(data, y)
    if y.ndim == 2 and is_one_hot(y):
        data.notes.append(f"The labels of {data.name} are one-hot rows, so the classes are their column numbers.")
        return y.argmax(axis=1)
    if y.size != len(y):
        raise InputError(
            f"The targets of {data.name} have shape {y.shape}, and classes need one label a pattern. "
            f"For quantities, give {setting('task')} regress; "
            f"for a class at each step, {setting('task')} classify-steps."
        )
    return y.reshape(-1)


def _real(data: Dataset, y: Array, request: Request) -> Dataset:
    shape = data.values.shape
    if data.starts is not None and len(y) == shape[0] != len(data) and y.ndim <= 2:
        return replace(data, targets=y, per_step=True)
    _require_count(data, y)
    if y.ndim > 2 and (len(shape) != 3 or y.shape[:-1] != shape[:2]):
        raise InputError(
            f"The targets of {data.name} have shape {y.shape}, which is neither (patterns, outputs) nor "
            f"(patterns, steps, outputs) for patterns of shape {shape}."
        )
    a_column_a_step = y.ndim == 2 and len(shape) == 3 and y.shape[1] == shape[1] > 1
    per_step = y.ndim == 3 or (a_column_a_step and request.like is not None and request.like.per_step)
    if a_column_a_step and request.like is None:
        data.notes.append(
            f"The targets of {data.name} are {shape[1]} outputs for each pattern. For one target at each step, "
            "give them the shape (patterns, steps, 1)."
        )
    return replace(data, targets=y, per_step=per_step, kind="sequences" if per_step else data.kind)


def _require_count(data: Dataset, y: Array) -> None:
    if y.ndim == 0 or len(y) != len(data):
        count = len(y) if y.ndim else 1
        raise InputError(f"{data.name} has {len(data):,} patterns but {count:,} targets. Give one for each pattern.")
