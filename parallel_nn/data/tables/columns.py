"""The rule for text and missing values in a table, fitted on the training rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays.stacks import LARGE_BYTES, spans
from parallel_nn.data.dataset import Dataset, listed
from parallel_nn.data.encoding import Column
from parallel_nn.data.labels import matched
from parallel_nn.data.threads import in_order, threads_for
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.resources.memory import require_memory

_SHARED_COLUMNS = 32
"""Threads must pay for so many columns alone, since each column is a task."""


def fit_columns(data: Dataset, rows: Array | None) -> tuple[Column, ...]:
    """Each column's median or categories in the training patterns. A column with no value there is dropped."""
    assert data.columns is not None
    named = zip(data.columns, _each_column(data, rows), strict=True)
    threads = threads_for(data.values.nbytes * min(_SHARED_COLUMNS, len(data.columns)) // len(data.columns))
    columns = list(filter(None, in_order(partial(_fitted, data), named, threads)))
    if not columns:
        raise InputError(
            f"{data.name} has no input with a value in the training rows. "
            f"Check {setting('target')} and {setting('ignore')}."
        )
    limits.require_columns(sum(len(column.inputs) for column in columns), f"With its text encoded, {data.name}")
    return tuple(columns)


def _fitted(data: Dataset, column: tuple[str, Array]) -> Column | None:
    name, values = column[0], column[1][~np.isnan(column[1])]
    if len(values) and name in data.categories:
        present = np.flatnonzero(np.bincount(values.astype(np.int64)))
        return Column(name, categories=tuple(data.categories[name][code] for code in present))
    return Column(name, _median(values)) if len(values) else None


def _median(values: Array) -> float:
    """NumPy's median, several times faster with one partition. The values are reordered."""
    values.partition(half := len(values) // 2)
    return float(values[half]) if len(values) % 2 else float((values[:half].max() + values[half]) / 2)


def _each_column(data: Dataset, rows: Array | None) -> Iterator[Array]:
    """The columns, copied a few at a time: a mapped table may be larger than memory."""
    values = data.values.view()
    if rows is not None and data.starts is not None:
        rows = Patterns(np.arange(len(values)), starts=data.starts, rows=rows).gather().x
    count = max(1, LARGE_BYTES // (8 * len(values)))
    for first in range(0, values.shape[1], count):
        part = values[slice(None) if rows is None else rows, first : first + count].T
        yield from part if part[0].flags.c_contiguous else np.ascontiguousarray(part)


def encode_columns(data: Dataset, values: Array, columns: tuple[Column, ...]) -> tuple[Array, list[str]]:
    """The inputs (rows, features) for a table's values (rows, columns), and notes on what had to be made up."""
    assert data.columns is not None
    if not data.categories and data.columns == tuple(c.name for c in columns) and not np.isnan(values.min()):
        return values, []
    *starts, width = np.cumsum([0, *(len(column.inputs) for column in columns)]).tolist()
    require_memory(
        8 * len(values) * width, data.name, f"Leave out text columns of many values with {setting('ignore')}."
    )
    inputs = np.empty((len(values), width), values.dtype if values.dtype.kind == "f" else np.float64)
    place = {name: number for number, name in enumerate(data.columns)}
    sources = np.repeat([place[column.name] for column in columns], np.diff([*starts, width]))
    fills = np.repeat([[-1.0 if c.categories else c.fill] for c in columns], np.diff([*starts, width]), axis=0)
    texts, unseen = [], []
    for column, first in zip(columns, starts, strict=True):
        if column.categories is not None:
            numbers, known = matched(data.categories[column.name], column.categories)
            # Which of the column's inputs each text sets; the last is for a missing cell.
            texts.append((first, np.append(numbers, -1), np.arange(len(column.categories))[:, None]))
            new = np.flatnonzero(numbers >= len(column.categories))
            unseen += [f"{column.name}={known[n]}" for n in numbers[new[np.isin(new, values[:, sources[first]])]]]

    def encoded(span: slice) -> Array:
        """Fill some rows, few enough to stay in the cache, and count each column's gaps in them."""
        block = values[span].T[sources].astype(inputs.dtype, copy=False)
        if lacking := (missing := np.isnan(block)).any():
            np.copyto(block, fills, where=missing)
        for first, numbers, each in texts:
            block[first : first + len(each)] = numbers[block[first].astype(np.intp)] == each
        inputs[span] = block.T
        return missing[starts].sum(axis=1) if lacking else np.zeros(len(columns), np.int64)

    gaps = np.sum(list(in_order(encoded, spans((len(values), 4 * width), inputs.dtype), threads_for(inputs.nbytes))), 0)
    return inputs, _notes(data.name, {c.name: int(gap) for c, gap in zip(columns, gaps, strict=True) if gap}, unseen)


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
