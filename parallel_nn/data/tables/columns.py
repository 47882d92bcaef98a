"""The rule for text and missing values in a table, fitted on the training rows."""

from collections.abc import Iterator

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays.stacks import LARGE_BYTES
from parallel_nn.data.dataset import Dataset, listed
from parallel_nn.data.encoding import Column
from parallel_nn.data.labels import matched
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Patterns


def fit_columns(data: Dataset, rows: Array | None) -> tuple[Column, ...]:
    """Each column's median or categories in the training patterns. A column with no value there is dropped."""
    assert data.columns is not None
    columns = []
    for name, values in zip(data.columns, _each_column(data, rows), strict=True):
        values = values[~np.isnan(values)]
        if len(values) and name in data.categories:
            columns.append(Column(name, categories=tuple(data.categories[name][int(n)] for n in np.unique(values))))
        elif len(values):
            columns.append(Column(name, float(np.median(values))))
    if not columns:
        raise InputError(f"{data.name} has no input with a value in the training rows. Check --target and --ignore.")
    limits.require_columns(sum(len(column.inputs) for column in columns), f"With its text encoded, {data.name}")
    return tuple(columns)


def _each_column(data: Dataset, rows: Array | None) -> Iterator[Array]:
    """The columns, copied a few at a time: a mapped table may be larger than memory."""
    values = data.values.array()
    if rows is not None and data.starts is not None:
        rows = Patterns(np.arange(len(values)), starts=data.starts, rows=rows).gather().x
    count = max(1, LARGE_BYTES // (8 * len(values)))
    for first in range(0, values.shape[1], count):
        yield from np.ascontiguousarray(values[slice(None) if rows is None else rows, first : first + count].T)


def encode_columns(data: Dataset, values: Array, columns: tuple[Column, ...]) -> tuple[Array, list[str]]:
    """The inputs (rows, features) for a table's values (rows, columns), and notes on what had to be made up."""
    assert data.columns is not None
    if not data.categories and data.columns == tuple(c.name for c in columns) and not np.isnan(values.min()):
        return values, []
    width = sum(len(column.inputs) for column in columns)
    limits.require_memory(8 * len(values) * width, data.name, "Leave out text columns of many values with --ignore.")
    inputs, first = np.zeros((len(values), width), values.dtype if values.dtype.kind == "f" else np.float64), 0
    place = {name: number for number, name in enumerate(data.columns)}
    gaps, unseen = {}, []
    for column in columns:
        cells = values[:, place[column.name]]
        missing = np.isnan(cells)
        if column.categories is None:
            inputs[:, first] = np.where(missing, column.fill, cells)
        else:
            numbers, known = matched(data.categories[column.name], column.categories)
            rows = np.flatnonzero(~missing)
            numbers = numbers[cells[rows].astype(np.int64)]
            seen = numbers < len(column.categories)
            inputs[rows[seen], first + numbers[seen]] = 1
            unseen += [f"{column.name}={known[number]}" for number in np.unique(numbers[~seen])]
        if missing.any():
            gaps[column.name] = int(missing.sum())
        first += len(column.inputs)
    return inputs, _notes(data.name, gaps, unseen)


def _notes(name: str, gaps: dict[str, int], unseen: list[str]) -> list[str]:
    notes = []
    if gaps:
        notes.append(
            f"{name} lacks {sum(gaps.values()):,} value(s), in {listed(list(gaps))}: a missing number becomes the "
            "median of the training rows, and missing text is of no category."
        )
    if unseen:
        notes.append(f"Text that no training row has is of no category: {listed(unseen)}.")
    return notes


def bridged(values: Array, starts: Array) -> Array:
    """Steps of recordings with each gap filled by the value before it or, at a recording's start, the one after."""
    values = carried_forward(values, starts)
    return carried_forward(values[::-1], len(values) - starts[::-1])[::-1]


def carried_forward(values: Array, starts: Array) -> Array:
    """Steps (rows, columns) with each gap filled by the last value before it in its recording, if there is one."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    missing[starts[:-1]] = False
    source = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]), axis=0)
    return np.take_along_axis(values, source, axis=0)
