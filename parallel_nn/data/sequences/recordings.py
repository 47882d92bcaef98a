"""Recordings, from the rows of a long table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, listed
from parallel_nn.data.tables.columns import bridged
from parallel_nn.data.tables.roles import Roles, counts_rows
from parallel_nn.data.tables.sheets import Sheet
from parallel_nn.data.tables.times import holds_dates, is_clock_name, moments
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array


def guess_clock(sheet: Sheet, roles: Roles, files: Array | None, request: Request) -> list[str]:
    """The column that tells the time within each recording: by its name, its dates, or its counting the rows."""
    known = {column.name for column in request.like.columns or ()} if request.like else set()
    free = [name for name in roles.free(sheet) if name not in roles.keep and name not in known]
    owners = _owners(sheet, roles, files)
    within = owners[1:] == owners[:-1]
    found = [name for name in free if is_clock_name(name) or holds_dates(sheet, name)]
    if not found and len(free) > 1:
        found = [name for name in free[:3] if counts_rows(sheet, name, within)]
    if not found:
        return []
    roles.ignore += found[1:]
    if len(found) > 1 or (not sheet.is_numeric(found[0]) and moments(sheet, found[0]) is None):
        roles.ignore += found[:1]
        sheet.notes.append(f"Not inputs: {listed(found)}. The steps are in the order of the file; --time sorts them.")
        return []
    if request.like is None:
        sheet.notes.append(f"Column {found[0]!r} is taken as the time, and is not an input; --time names another.")
    return found


def gather_recordings(
    data: Dataset, sheet: Sheet, roles: Roles, rows: Array, files: Array | None, request: Request
) -> Dataset:
    """A dataset of rows as one of recordings, in the order in which they first appear. Only `rows` have targets."""
    owners = _owners(sheet, roles, files)
    order = _ordered(sheet, roles, owners)
    data, order = _spread_targets(data, owners, order, rows)
    cuts = np.diff(owners[order], prepend=-1) != 0
    targets, per_step = None, False
    if data.targets is not None:
        steps = data.targets[order]
        changes = np.r_[False, (steps[1:] != steps[:-1]).reshape(len(steps) - 1, steps[0:1].size).any(axis=1)] & ~cuts
        per_step = request.purpose == "regress" and (request.like.per_step if request.like else bool(changes.any()))
        if changes.any() and not per_step:
            _allow_changes(sheet, roles, int(order[changes.argmax()]), request)
            cuts |= changes
        targets = steps if per_step else steps[cuts]
    firsts, starts = order[cuts], np.append(np.flatnonzero(cuts), len(order))
    values = data.values.array()[order]
    if gaps := int(np.isnan(values).sum()):
        sheet.notes.append(f"{sheet.name} lacks {gaps:,} value(s); within a recording each repeats the one before it.")
    divided = len(firsts) > owners.max() + 1 and (roles.sequence or files is not None)
    return replace(
        data,
        kind="sequences",
        values=Stack.of(data.name, np.ascontiguousarray(bridged(values, starts))),
        starts=starts,
        targets=targets,
        per_step=per_step,
        is_log=files is None and not owners.any(),
        ids=_ids(sheet, roles if files is None else Roles(), owners[order], order, starts[:-1]),
        groups=(owners[firsts] if divided else None) if data.groups is None else data.groups[firsts],
    )


def _owners(sheet: Sheet, roles: Roles, files: Array | None) -> Array:
    """Each row's recording. Two subjects may each have a recording 1."""
    if files is not None:
        return files
    owners = np.zeros(len(sheet), np.int64)
    for name in (*roles.group, *roles.sequence):
        keys = sheet.keys(name)
        if keys.min() < 0:
            raise InputError(f"{sheet.place(int(keys.argmin()))}: column {name!r} is empty. Fill it in on every row.")
        owners = pd.factorize(owners * (keys.max() + 1) + keys)[0]
    return owners


def _ordered(sheet: Sheet, roles: Roles, owners: Array) -> Array:
    if not roles.time:
        return np.argsort(owners, kind="stable")
    times = moments(sheet, roles.time[0])
    if times is None:
        raise InputError(
            f"{sheet.place(0)}: --time {roles.time[0]!r} holds {listed(sheet.texts(roles.time[0])[:1])}, "
            "and not all of it can be read as numbers or dates. Write dates as 2024-12-31 23:59:59."
        )
    order = np.lexsort((times, owners))
    twice = (np.diff(owners[order]) == 0) & (np.diff(times[order]) == 0)
    # A coarse clock repeats itself on neighbouring rows; a time that returns later belongs to another recording.
    if (apart := twice & (np.diff(order) != 1)).any() and not _rises(owners, times):
        raise InputError(
            f"{sheet.place(int(order[apart.argmax() + 1]))}: this time comes twice in one recording. "
            "Name all the columns that tell recordings apart, as in --sequence subject,trial."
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


def _allow_changes(sheet: Sheet, roles: Roles, row: int, request: Request) -> None:
    if request.settings.window is None or request.purpose == "regress":
        raise InputError(
            f"{sheet.place(row)}: the target {listed(roles.target)} changes within a recording. Name all the columns "
            "that tell recordings apart with --sequence, or give --window to cut windows of one class each."
        )


def _ids(sheet: Sheet, roles: Roles, owners: Array, order: Array, firsts: Array) -> list[str]:
    """Each recording's name; for a later stretch of one, with the step at which that starts."""
    names = [sheet.texts(name)[order[firsts]] for name in dict.fromkeys((*roles.group, *roles.sequence))]
    offsets = firsts - np.searchsorted(owners, owners[firsts])
    whole = ["/".join(parts) for parts in zip(*names, strict=True)] if names else [str(n) for n in owners[firsts]]
    return [f"{name}+{offset}" if offset else name for name, offset in zip(whole, offsets, strict=True)]
