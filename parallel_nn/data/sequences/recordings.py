"""The rows of a table in the order of time: as recordings, or as series."""

from dataclasses import replace

import numpy as np

from parallel_nn.data.arrays.reading import starts_of
from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, listed
from parallel_nn.data.forecasts.series import AT
from parallel_nn.data.sequences.gaps import bridged
from parallel_nn.data.tables import checks
from parallel_nn.data.tables.schema import Names, Schema
from parallel_nn.data.tables.table import Table
from parallel_nn.data.tables.times import moments
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array


def in_time_order(data: Dataset, table: Table, schema: Schema) -> Dataset:
    """A dataset of rows as one of series, in the order in which they first appear.

    A row's id is its time as written, or its number; in one of many series, "series@time".
    """
    data, times = replace(data, kind="series"), _times(table, schema)
    if times is None and not schema.sequence:
        return data
    owners = checks.owners(table, schema) if schema.sequence else np.zeros(len(table), np.int64)
    order = np.argsort(owners, kind="stable") if times is None else np.lexsort((times, owners))
    starts = starts_of(np.bincount(owners))
    data = replace(data, values=Stack.of(data.name, data.values.array()[order]))
    if times is None:
        ids = list(map(str, np.arange(len(order)) - starts[owners[order]]))
    else:
        ids = _texts(table, schema.time, order, " ")
        _require_distinct(table, schema, order, ids, (np.diff(times[order]) == 0) & (np.diff(owners[order]) == 0))
        data = replace(data, times=times[order])
    if not schema.sequence:
        return replace(data, ids=ids)
    names = _texts(table, schema.sequence, order[starts[owners[order]]], "/")
    return replace(data, starts=starts, ids=[AT.join(parts) for parts in zip(names, ids, strict=True)])


def _texts(table: Table, columns: Names, rows: Array, between: str) -> list[str]:
    return [between.join(parts) for parts in zip(*(table.texts(name)[rows] for name in columns), strict=True)]


def _require_distinct(table: Table, schema: Schema, order: Array, ids: list[str], repeats: Array) -> None:
    if repeats.any():
        raise InputError(
            f"{table.place(int(order[repeats.argmax() + 1]))}: the time {ids[repeats.argmax()]!r} comes twice in one "
            f"series. Name all the columns that tell series apart with {setting('sequence')}, or those that tell the "
            f"time with {setting('time')}; or give {setting('ignore')} {schema.time[0]!r} to take the rows in the "
            "order of the file."
        )
    if not schema.sequence and (np.diff(order) != 1).any():
        table.notes.append(f"The rows of {table.name} were put in the order of {listed(schema.time)}.")


def gather_recordings(data: Dataset, table: Table, schema: Schema, rows: Array, request: Request) -> Dataset:
    """A dataset of rows as one of recordings, in the order in which they first appear. Only `rows` have targets."""
    owners, files = checks.owners(table, schema), table.files
    if files and files.labels and not schema.target:
        data = replace(data, targets=np.array(files.labels)[owners])
    order = _ordered(table, schema, owners)
    data, order = _spread_targets(data, owners, order, rows)
    cuts = np.diff(owners[order], prepend=-1) != 0
    targets, per_step = None, False
    if data.targets is not None:
        steps = data.targets[order]
        changes = np.r_[False, (steps[1:] != steps[:-1]).reshape(len(steps) - 1, steps[0:1].size).any(axis=1)] & ~cuts
        per_step = request.purpose == "regress" and (request.like.per_step if request.like else bool(changes.any()))
        per_step |= request.purpose == "classify-steps"
        if changes.any() and not per_step:
            _allow_changes(table, schema, int(order[changes.argmax()]), request)
            cuts |= changes
        targets = steps if per_step else steps[cuts]
    firsts, starts = order[cuts], np.append(np.flatnonzero(cuts), len(order))
    values = data.values.array()[order]
    if gaps := int(np.isnan(values).sum()):
        table.notes.append(f"{table.name} lacks {gaps:,} value(s); within a recording each repeats the one before it.")
    divided = len(firsts) > owners.max() + 1 and (schema.sequence or files)
    return replace(
        data,
        kind="sequences",
        values=Stack.of(data.name, np.ascontiguousarray(bridged(values, starts))),
        starts=starts,
        targets=targets,
        per_step=per_step,
        rows=order,
        is_log=files is None and not owners.any(),
        ids=_ids(table, schema, owners[order], order, starts[:-1]),
        groups=(owners[firsts] if divided else None) if data.groups is None else data.groups[firsts],
    )


def _times(table: Table, schema: Schema) -> Array | None:
    times = moments(table, schema.time)
    if times is None and schema.time:
        table.notes.append(f"{listed(schema.time)} gives no order, so the rows are taken in that of the file.")
    return times


def _ordered(table: Table, schema: Schema, owners: Array) -> Array:
    if (times := _times(table, schema)) is None:
        return np.argsort(owners, kind="stable")
    newest_first = _rises(owners, -times) and not _rises(owners, times)
    order = np.lexsort((np.arange(len(times)) * (-1 if newest_first else 1), times, owners))
    twice = (np.diff(owners[order]) == 0) & (np.diff(times[order]) == 0)
    # A coarse clock repeats itself on neighbouring rows; a time that returns later belongs to another recording.
    if (apart := twice & (np.diff(order) != 1)).any() and not _rises(owners, times) and not newest_first:
        raise InputError(
            f"{table.place(int(order[apart.argmax() + 1]))}: this time comes twice in one recording. "
            f"Name all the columns that tell recordings apart, as in {setting('sequence')} subject,trial."
        )
    return order


def _rises(owners: Array, times: Array) -> bool:
    order = np.argsort(owners, kind="stable")
    return bool(((np.diff(times[order]) >= 0) | (np.diff(owners[order]) > 0)).all())


def _spread_targets(data: Dataset, owners: Array, order: Array, rows: Array) -> tuple[Dataset, Array]:
    """A target written on only some rows of its recording holds for all of them. Other rows without one are dropped."""
    if data.targets is None or len(rows) == len(owners):
        return data, order
    example = np.full(owners.max() + 1, -1)
    example[owners[rows]] = rows
    if (data.targets[rows] == data.targets[example[owners[rows]]]).all():
        data.notes[:] = [note for note in data.notes if "with no target" not in note]
        if (example < 0).any():
            data.notes.append(f"Left out {(example < 0).sum():,} recording(s) of {data.name} with no target.")
        return replace(data, targets=data.targets[example[owners]]), order[example[owners[order]] >= 0]
    return data, order[np.isin(order, rows)]


def _allow_changes(table: Table, schema: Schema, row: int, request: Request) -> None:
    if request.settings.window is None or request.purpose == "regress":
        raise InputError(
            f"{table.place(row)}: the target {listed(schema.target)} changes within a recording. Name all the columns "
            f"that tell recordings apart with {setting('sequence')}; give {setting('window')} to cut windows of one "
            f"class each; or, for a class at each step, give {setting('task')} classify-steps."
        )


def _ids(table: Table, schema: Schema, owners: Array, order: Array, firsts: Array) -> list[str]:
    """Each recording's name; for a later stretch of one, with the step at which that starts."""
    names = [table.texts(name)[order[firsts]] for name in dict.fromkeys((*schema.group, *schema.sequence))]
    offsets = firsts - np.searchsorted(owners, owners[firsts])
    whole = ["/".join(parts) for parts in zip(*names, strict=True)] if names else [str(n) for n in owners[firsts]]
    whole = [table.files.names[number] for number in owners[firsts]] if table.files else whole
    return [f"{name}+{offset}" if offset else name for name, offset in zip(whole, offsets, strict=True)]
