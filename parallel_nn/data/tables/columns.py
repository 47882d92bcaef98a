"""The rule for text and missing values in a table, fitted on the training rows."""

from collections.abc import Iterator

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays.stacks import LARGE_BYTES, spans
from parallel_nn.data.dataset import Dataset, listed
from parallel_nn.data.encoding import Column
from parallel_nn.data.labels import matched
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.resources.memory import require_memory


def fit_columns(data: Dataset, rows: Array | None) -> tuple[Column, ...]:
    """Each column's median or categories in the training patterns. A column with no value there is dropped."""
    assert data.columns is not None
    columns = []
    for name, values in zip(data.columns, _each_column(data, rows), strict=True):
        values = values[~np.isnan(values)]
        if len(values) and name in data.categories:
            columns.append(Column(name, categories=tuple(data.categories[name][n] for n in _present(values))))
        elif len(values):
            columns.append(Column(name, _median(values)))
    if not columns:
        raise InputError(f"{data.name} has no input with a value in the training rows. Check --target and --ignore.")
    limits.require_columns(sum(len(column.inputs) for column in columns), f"With its text encoded, {data.name}")
    return tuple(columns)


def _median(values: Array) -> float:
    """NumPy's median, several times faster with one partition. The values are reordered."""
    values.partition(half := len(values) // 2)
    return float(values[half]) if len(values) % 2 else float(np.mean([values[:half].max(), values[half]]))


def _present(codes: Array) -> Array:
    return np.flatnonzero(np.bincount(codes.astype(np.int64)))


def _each_column(data: Dataset, rows: Array | None) -> Iterator[Array]:
    """The columns, copied a few at a time: a mapped table may be larger than memory."""
    values = data.values.view()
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
    *starts, width = np.cumsum([0, *(len(column.inputs) for column in columns)]).tolist()
    require_memory(8 * len(values) * width, data.name, "Leave out text columns of many values with --ignore.")
    inputs = np.zeros((len(values), width), values.dtype if values.dtype.kind == "f" else np.float64)
    place = {name: number for number, name in enumerate(data.columns)}
    firsts = np.array(starts)
    numeric = np.flatnonzero([column.categories is None for column in columns])
    sources, fills = [place[columns[n].name] for n in numeric], np.array([column.fill for column in columns])[numeric]
    gaps, unseen = np.zeros(len(columns), np.int64), []
    for span in spans((len(values), 4 * width), inputs.dtype):  # a few rows at a time, which stay in the cache
        block = values[span].T[sources].T
        if (missing := np.isnan(block)).any():
            block, gaps[numeric] = np.where(missing, fills, block), gaps[numeric] + missing.sum(axis=0)
        inputs[span, firsts[numeric]] = block
    for number, column in enumerate(columns):
        if column.categories is not None:
            numbers, known = matched(data.categories[column.name], column.categories)
            rows = np.flatnonzero(~np.isnan(cells := values[:, place[column.name]]))
            numbers, gaps[number] = numbers[cells[rows].astype(np.int64)], len(values) - len(rows)
            seen = numbers < len(column.categories)
            inputs[rows[seen], firsts[number] + numbers[seen]] = 1
            unseen += [f"{column.name}={known[other]}" for other in np.unique(numbers[~seen])]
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
