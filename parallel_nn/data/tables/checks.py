"""What would spoil a result in silence: codes for gaps, inputs that give the label away, and rows that are alike."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from parallel_nn.data.dataset import Request, listed
from parallel_nn.data.tables import times
from parallel_nn.data.tables.schema import Names, Schema
from parallel_nn.data.tables.table import Table
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array

_ENOUGH_ROWS = 20
"""In fewer, two columns agree by chance."""
_SAMPLE = 2000
_SLIPS = 0.01
"""The share of a log's times that may be missing, or out of order."""
_SURVEY_CODES = [sign * code for sign in (1, -1) for code in (777, 888, 997, 998, 7777, 8888, 9997, 9998, 99997, 99998)]
"""They stand beside 999 and the like for other kinds of gap, and must not hide it."""
_USUAL_CODE = re.compile(r"-?9{2,}(\.9+|\.25|8)?|-[1-9]0*|-?3276[78]|65535|.*e\+[3-9]\d")


def refuse_codes(table: Table, schema: Schema, inputs: Array, request: Request) -> None:
    """Stop at a repeated value, other than zero, that lies far outside all the others of its column."""
    targets = schema.target if request.purpose == "regress" and request.targets != "ignored" else ()
    named = [(schema.inputs, inputs), *(((n,), table.numbers(n)[:, None]) for n in targets if table.is_clean(n))]
    for names, matrix in named:
        for place, code in _outlying(matrix):
            name, values = names[place], matrix[:, place]
            marked = values == code
            others = values[~marked & ~np.isnan(values) & ~np.isin(values, _SURVEY_CODES)]
            if name not in schema.texts and np.count_nonzero(marked) > 1 and _is_far(code, others, request):
                spelt = repr(float(code)).removesuffix(".0")
                raise InputError(
                    f"{table.place(int(marked.argmax()))}: column {name!r} has {spelt} in {marked.sum():,} rows, and "
                    f"its other values are from {others.min():g} to {others.max():g}. If that stands for a gap, give "
                    f"{setting('missing')}={spelt}; if it is a value, {setting('missing')}=none."
                )


def _outlying(matrix: Array) -> list[tuple[int, float]]:
    """The columns' extremes, other than zero, that the first rows alone do not show to be near the other values."""
    extremes, head = np.array([np.fmin.reduce(matrix), np.fmax.reduce(matrix)]), matrix[: _ENOUGH_ROWS * 5, None]
    others = np.where((head == extremes) | np.isin(head, _SURVEY_CODES), np.nan, head)
    near = np.fmin.reduce(abs(others - extremes)) <= np.fmax.reduce(others) - np.fmin.reduce(others)
    return [(place, extremes[end, place]) for place, end in np.argwhere((~near & (extremes != 0)).T)]


def _is_far(code: float, others: Array, request: Request) -> bool:
    """Far is ten times the others' range away or, for a usual code such as -200 or 9999, that range once."""
    usual = _USUAL_CODE.fullmatch(f"{code:.10g}")
    if not len(others) or abs(others - code).min() <= (1 if usual else 10) * np.ptp(others):
        return False
    pixel = 0 < code <= 255 and others.min() == np.median(others) == 0
    # A few rows of later data, or a few levels of a setting, may well lie apart.
    return not pixel and len(np.unique(others)) >= (2 if usual and abs(code) > 9 and not request.like else 10)


def one_hot_group(table: Table, target: str, free: list[str]) -> Names:
    """The target and the columns near it, if they are three or more that have exactly one 1 in each row."""
    place = {name: number for number, name in enumerate(table.columns)}
    group, marked = [], np.zeros(len(table))
    for name in [target, *sorted(free, key=lambda name: abs(place[name] - place[target]))[:200]]:
        marks = table.marks(name)
        if marks.min() == 0 and marks.sum() > (name != target) and (marked + marks).max() == 1:
            group.append(name)
            marked += marks
        elif name == target:
            return ()
    return tuple(sorted(group, key=place.__getitem__)) if marked.all() and 3 <= len(group) <= len(table) / 3 else ()


def without_leaks(table: Table, schema: Schema, keep: Names, real: bool) -> Schema:
    """The schema less the inputs that are the target under another name."""
    free = [name for name in schema.inputs if name not in keep]
    if real:
        targets = [table.numbers(name) for name in schema.target if table.is_clean(name)]
        same = [
            n for n in free if table.is_clean(n) and any(np.array_equal(table.numbers(n), y, True) for y in targets)
        ]
    elif table.files and table.files.labels and not schema.target:
        same = _relabellings(table, free, pd.factorize(np.array(table.files.labels))[0][table.files.of_row])
    else:
        same = _relabellings(table, free, table.joint_keys(schema.target))
    if not 0 < len(same) < len(schema.inputs):
        return schema
    table.notes.append(f"Not inputs, since they repeat the target: {listed(same)}. {setting('keep')} keeps them.")
    return replace(schema, inputs=tuple(name for name in schema.inputs if name not in same))


def _relabellings(table: Table, names: list[str], labels: Array) -> list[str]:
    """The columns with a value for each class, or that mark the classes one-hot. One that settles it is reported."""
    rows = np.random.default_rng(0).choice(len(table), min(len(table), _SAMPLE), replace=False)
    rows = rows[labels[rows] >= 0]
    labels, copies, marking = labels[rows], [], []
    classes = len(np.unique(labels))
    most = max(classes, len(rows) // 10)
    for name in names if len(rows) >= _ENOUGH_ROWS and classes > 1 else ():
        if table.is_plain(name) and _changes(np.asarray(table.columns[name][rows[: 2 * most]], float)) >= most:
            continue  # too many values, which a measurement shows for much less work
        keys, found = pd.factorize(table.columns[name][rows], use_na_sentinel=False)
        if (count := len(found)) > most:
            continue
        pairs = _distinct_pairs(keys, labels)
        if pairs == count == classes <= len(rows) / 4:
            copies.append(name)
        elif pairs == classes and count == 2 and min(len(np.unique(labels[keys == key])) for key in (0, 1)) == 1:
            marking.append(name)
        elif pairs == count <= len(rows) / 10:
            table.notes.append(f"Column {name!r} alone settles the class; {setting('ignore')} leaves it out.")
    if 0 < len(marking) < classes - 1:
        table.notes.append(f"Each of {listed(marking)} marks one class exactly; {setting('ignore')} leaves it out.")
    return copies + marking * (len(marking) >= classes - 1)


def _changes(values: Array) -> int:
    """One less than the different numbers among some values."""
    values = np.sort(values)
    return int(np.count_nonzero(values[1:] > values[:-1]))


def as_log(table: Table, schema: Schema, keep: Names, real: bool) -> Schema:
    """A log has a rising time, and labels that recur in stretches or a real target that follows its last value."""
    clocks = schema.time or _clocks(table, schema.free, real)
    if (
        not clocks or not schema.target or len(table) < _ENOUGH_ROWS or set(schema.free) <= set(clocks)
    ):  # a curve is no log
        return schema
    # A time that was not named counts only if it runs one way, so the rows are in its order before it is read.
    when = rising_time(table, schema.time)
    order = np.arange(len(table)) if when is None else np.argsort(when, kind="stable")
    is_log = _is_smooth(table, schema.target[0], order) if real else _recurs(table.joint_keys(schema.target)[order])
    if not is_log or rising_time(table, clocks, any_order=bool(schema.time)) is None:
        return schema
    return replace(schema, is_log=True, time=tuple(name for name in clocks if name not in keep))


def _clocks(table: Table, free: list[str], real: bool) -> Names:
    outer = free[:3] + free[-1:] if table.headed or not real else []
    return tuple(n for n in free if times.is_dated(table, n) or (n in outer and times.holds_timestamps(table, n)))


def _is_smooth(table: Table, name: str, order: Array) -> bool:
    """Whether a column's autocorrelation is above 1/2."""
    values = table.numbers(name)[order] if table.is_clean(name) else np.zeros(0)
    values = values[~np.isnan(values)]
    return len(values) > 2 and bool(np.mean(np.diff(values) ** 2) < values.var())


def _recurs(labels: Array) -> bool:
    """Whether some label comes back, and they change less than half as often as they would by chance."""
    shares, changes = np.bincount(labels + 1) / len(labels), np.count_nonzero(np.diff(labels))
    return bool(np.count_nonzero(shares) <= changes < 0.5 * len(labels) * (1 - shares @ shares))


def rising_time(table: Table, names: Names, any_order: bool = True) -> Array | None:
    """The time that some columns tell, if it can be read and, unless `any_order`, runs one way through the table."""
    filled = np.all([table.keys(name) >= 0 for name in names], axis=0)
    if not names or filled.mean() < 1 - _SLIPS:
        return None
    if not filled.all():
        table = Table(table.name, {name: table.texts(name)[filled] for name in names}, table.place)
    with suppress(InputError):
        when = times.moments(table, names)
        if when is not None and np.ptp(when) and (any_order or times.is_steady(when, _SLIPS)):
            return when[np.maximum(filled.cumsum() - 1, 0)]  # a row without a time has that of the one before
    return None


def owners(table: Table, schema: Schema) -> Array:
    """Each row's recording. Two subjects may each have a recording 1."""
    if table.files:
        return table.files.of_row
    for name in (*schema.group, *schema.sequence):
        table.filled_keys(name)
    return table.joint_keys((*schema.group, *schema.sequence))


def refuse_recordings(
    table: Table, schema: Schema, name: str, clocks: list[str], is_identifier: Callable[[Table, str], bool]
) -> None:
    """Stop at a long table read row by row: a holdout would score well on the neighbours of its training rows.

    The column is an identifier, or two of three signs agree: its values come in runs, each has one target, and time
    starts again in each.
    """
    if table.is_numeric(name) and not table.is_whole(name):
        return
    named, clocks = is_identifier(table, name), [clock for clock in clocks if clock != name]
    head = pd.factorize(table.columns[name][:_SAMPLE])[0]
    if not named and not clocks and (head.max() + 1 == len(head) or not _in_runs(head)):
        return
    keys, count = table.keys(name), table.distinct(name)
    if count < 4 or 3 * count > len(keys):
        return
    target, in_runs = table.joint_keys(schema.target or (name,)), _in_runs(keys)
    settles_target = count >= 6 and _distinct_pairs(keys, target) == count > target.max() + 1
    timed = any(_distinct_pairs(keys, when) == len(keys) > when.max() + 1 for when in map(table.keys, clocks))
    counters = [other for other in schema.free[:3] if counts_rows(table, other, np.diff(keys) == 0)]
    timed |= in_runs and not all(is_identifier(table, other) for other in counters)
    if named or int(in_runs) + int(settles_target) + int(timed) >= 2:
        raise InputError(
            f"Column {name!r} of {table.name} looks like an identifier: its {count:,} values each cover about "
            f"{len(keys) // count} rows. If the rows are the steps of recordings, give {setting('sequence')} {name!r}. "
            f"If they are separate patterns of one subject, give {setting('group')} {name!r}. Otherwise give "
            f"{setting('ignore')} or {setting('keep')} with it."
        )


def refuse_many_series(table: Table, schema: Schema, identifiers: list[str]) -> None:
    """Stop at series one below the other: a column in runs that is an identifier, or in which a count restarts."""
    for name in dict.fromkeys([*identifiers, *schema.free[:3]]):
        keys = table.keys(name)
        if not (2 <= keys.max() + 1 <= len(keys) / 3 and _in_runs(keys)):
            continue
        within, others = np.diff(keys) == 0, [*schema.free[:3], *schema.target] * (not schema.time)
        restarts = [n for n in others if counts_rows(table, n, within) and table.distinct(n) < len(table)]
        if name in identifiers or restarts:
            raise InputError(
                f"{table.name} holds {keys.max() + 1:,} series, told apart by {name!r}. Give {setting('sequence')} "
                f"{name!r} to forecast them all. If it is one series, name the columns that tell its time with "
                f"{setting('time')}, or give {setting('ignore')}."
            )


def counts_rows(table: Table, name: str, within: Array) -> bool:
    """Whether a column goes up by one wherever the mask says that a row is of the same recording as the one before."""
    return bool(within.sum() > 3 and table.is_clean(name) and (np.diff(table.numbers(name))[within] == 1).all())


def _in_runs(keys: Array) -> bool:
    return bool(np.count_nonzero(np.diff(keys)) == keys.max())


def _distinct_pairs(first: Array, second: Array) -> int:
    return len(pd.unique((first + 1) * (second.max() + 2) + second))
