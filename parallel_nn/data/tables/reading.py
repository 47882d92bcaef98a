"""Applying a schema to a table. Training data and later data take this one way."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.dataset import Dataset, Request, listed
from parallel_nn.data.labels import natural, spelling
from parallel_nn.data.sequences import ucr
from parallel_nn.data.sequences.recordings import gather_recordings, in_time_order
from parallel_nn.data.tables import cells, checks
from parallel_nn.data.tables.files import room
from parallel_nn.data.tables.inference import infer, is_identifier, with_time
from parallel_nn.data.tables.schema import Schema
from parallel_nn.data.tables.table import Table
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array

_ROLES = ("target", "sequence", "time", "group", "ignore")


def from_table(table: Table, request: Request, all_inputs: bool = False) -> Dataset:
    """`all_inputs`: every column is an input, and each row a pattern."""
    table.missing, like = request.missing, request.like
    if not all_inputs and (schema := ucr.signal_schema(table, request)):
        labels = _labels(table, schema.target[0])[0] if schema.target and request.targets != "ignored" else None
        return ucr.read_signals(table, schema, labels, request)
    schema = _bound(table, request) if like and like.header else infer(table, request, all_inputs)
    data = _inputs(table, schema, request)
    if not request.missing and not (like and all_inputs):
        checks.refuse_codes(table, schema, data.values.view(), request)
    rows = np.arange(len(table))
    if schema.rows == "series":
        data = in_time_order(data, table, schema)
    elif schema.target and request.targets != "ignored":
        data, rows = _with_targets(data, table, schema, request)
    if schema.rows == "steps":
        data = gather_recordings(data, table, schema, rows, request)
    elif len(rows) < len(table):
        data = _only(data, rows)
    return replace(data, schema=replace(schema, date_format=table.date_format))


def _bound(table: Table, request: Request) -> Schema:
    """The stored schema for a later table, whose columns are given the stored names. It need have only the inputs."""
    assert request.like and request.like.schema and request.like.columns
    schema = replace(request.like.schema, inputs=tuple(column.name for column in request.like.columns))
    table.rename(_stored_names(table, schema))
    absent = [role for role in _ROLES if not set(getattr(schema, role)) <= set(table.columns)]
    if "target" in absent and request.targets == "required" and table.files is None:
        raise InputError(f"{table.name} lacks the target, {listed(schema.target)}. Add that column.")
    schema = replace(schema, columns=tuple(table.columns), is_log=False, **dict.fromkeys(absent, ()))  # type: ignore[arg-type]
    table.units, table.date_format = dict(schema.units), schema.date_format
    return schema if schema.time or schema.rows == "patterns" else with_time(table, schema, schema.inputs)


def _stored_names(table: Table, schema: Schema) -> list[str]:
    """The schema's names for a table's columns: by name or, where either has no names or only numbers, by position."""
    if table.headed and schema.headed:
        found = {table.named(name): name for name in schema.columns} | {name: name for name in schema.columns}
        names = [found.get(name, name) for name in table.columns]
        if not (lacking := sorted(set(schema.inputs).difference(names), key=natural)):
            return names
        if not any(all(map(str.isdecimal, header)) for header in (table.columns, schema.columns)):
            raise InputError(
                f"{table.name} lacks the column(s) {listed(lacking)}, which the model was trained on. "
                f"It has {listed(list(table.columns), 30)}."
            )
    unlabelled = [name for name in schema.columns if name not in schema.target]
    for stored in (schema.columns, unlabelled, schema.inputs):
        if len(stored) == len(table.columns) and set(schema.inputs) <= set(stored):
            return list(stored)
    raise InputError(
        f"{table.name} has {len(table.columns)} columns and the training table had {len(schema.columns)}, and without "
        "a header in both they can only be matched by position. Give the same columns, with or without the target."
    )


def _inputs(table: Table, schema: Schema, request: Request) -> Dataset:
    """The inputs of all rows, with text numbered and NaN for what is missing."""
    values, categories, settings = _room_for(table, schema.inputs), {}, request.settings
    way_out = f"Correct it, or leave the column out with {setting('ignore')}; {setting('keep')} makes it categories."
    for place, name in enumerate(schema.inputs):
        if name in schema.texts:
            codes, texts = _respelled(table, name)
            categories[name] = tuple(sorted(set(texts) - cells.MISSING, key=natural))
            number = {text: code for code, text in enumerate(categories[name])}
            values[place] = np.array([number.get(text, np.nan) for text in texts])[codes]
        else:
            values[place] = table.numbers(name, "Correct it." if request.like else way_out)
    if request.like is None:  # by name, so that a column's number and its name are the same setting
        guessed = {"patterns": ("target",), "steps": ("target", "time")}.get(schema.rows, ())
        roles = [role for role in _ROLES if getattr(settings, role) or role in guessed]
        chosen: dict[str, Any] = {role: getattr(schema, role) or None for role in roles}
        chosen |= {"group": next(iter(schema.group), None), "keep": table.find(settings.keep or (), "keep") or None}
        settings = replace(settings, **chosen)
    return Dataset(
        *(table.name, "table", Stack.of(table.name, values.T), settings),
        ids=_ids(table, schema) if schema.rows == "patterns" else None,
        groups=table.filled_keys(schema.group[0]) if schema.group and request.like is None else None,
        columns=schema.inputs,
        categories=categories,
        times=checks.rising_time(table, schema.time) if schema.rows == "patterns" and not request.like else None,
        is_log=schema.is_log,
        notes=table.notes,
    )


def _room_for(table: Table, names: tuple[str, ...]) -> Array:
    """A matrix (columns, rows) for some columns. If they are neighbours, most of them need not move."""
    first = list(table.columns).index(names[0])
    if table.matrix is not None and tuple(table.columns)[first : first + len(names)] == names:
        return table.matrix[first : first + len(names)]
    return room(len(names), len(table))


def _respelled(table: Table, name: str) -> tuple[Array, list[str]]:
    """`Table.coded`, with a rare spelling such as "Setosa." taken for the usual one. "A" and "a" stay apart."""
    codes, texts = table.coded(name)
    counts, texts = np.bincount(codes), list(texts)
    usual: dict[object, int] = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        other = usual.setdefault(spelling(texts[code]), code)
        if other == code or texts[other] in cells.MISSING or texts[code] in cells.MISSING or len(texts[code]) == 1:
            continue
        if 5 * counts[code] <= counts[other]:
            table.notes.append(f"In column {name!r}, {texts[code]!r} is taken as a spelling of {texts[other]!r}.")
            texts[code] = texts[other]
        else:
            table.notes.append(f"In column {name!r}, {texts[code]!r} and {texts[other]!r} are kept apart, as written.")
    return codes, texts


def _ids(table: Table, schema: Schema) -> list[str] | None:
    used = {*schema.inputs, *schema.target}
    for name in table.columns:
        if name not in used and is_identifier(table, name) and len(table.coded(name)[1]) == len(table):
            return table.texts(name).tolist()
    return None


def _with_targets(data: Dataset, table: Table, schema: Schema, request: Request) -> tuple[Dataset, Array]:
    """The dataset with a target for every row, and the rows in which that is not missing."""
    if request.purpose == "regress":
        way_out = f"Correct it, or for labels give {setting('task')} classify."
        targets = np.stack([table.numbers(name, way_out) for name in schema.target], axis=1)
        missing = np.isnan(targets).any(axis=1)
    else:
        targets, missing = _one_hot(table, schema) if len(schema.target) > 1 else _labels(table, schema.target[0])
    if missing.any() and (request.targets == "optional" and (request.like or missing.all())):
        return data, np.arange(len(table))
    if missing.all():
        raise InputError(f"The target {listed(schema.target)} of {table.name} has no values. Name another column.")
    if missing.any():
        first = table.place(int(missing.argmax()))
        table.notes.append(f"Left out {missing.sum():,} row(s) with no target, the first at {first}.")
    return replace(data, targets=targets, outputs=schema.target), np.flatnonzero(~missing)


def _labels(table: Table, name: str) -> tuple[Array, Array]:
    """Each row's label, as text or, where all are written as integers, as those; and a mask of the missing ones."""
    codes, texts = _respelled(table, name)
    # Among codes such as EU and AS, NA is North America.
    coded = all(re.fullmatch(r"[A-Z]{2,4}|", text) for text in texts) and any(len(t) == 2 and t != "NA" for t in texts)
    missing = np.array([text in cells.MISSING and not (coded and text == "NA") for text in texts])
    if all(gap or cells.INTEGER.fullmatch(text) for text, gap in zip(texts, missing, strict=True)):
        return np.where(missing, "0", texts).astype(np.int64)[codes], missing[codes]
    if table.decimal == "comma" and table.is_clean(name) and len(texts) > 20:
        texts = [text.replace(",", ".") for text in texts]  # so that a quantity is seen to be one
    return np.array(texts, object)[codes], missing[codes]


def _one_hot(table: Table, schema: Schema) -> tuple[Array, Array]:
    """Labels from a column for each class. They are the columns' names or, without a header, their places from 0."""
    marks = np.stack([table.marks(name) for name in schema.target], axis=1)
    if (wrong := (marks.sum(axis=1) > 1) | (marks < 0).any(axis=1)).any():
        raise InputError(
            f"{table.place(int(wrong.argmax()))}: {setting('target')} names several columns, which for classes must "
            f"hold 0 or 1, with one 1 in a row. Name one column, or give {setting('task')} regress."
        )
    places = marks.argmax(axis=1)
    return np.array(schema.target, object)[places] if schema.headed else places, marks.sum(axis=1) == 0


def _only(data: Dataset, rows: Array) -> Dataset:
    values = np.take(data.values.view().T, rows, 1, room(data.values.shape[1], len(rows)), "clip")
    kept = {
        part: getattr(data, part)[rows] for part in ("targets", "groups", "times") if getattr(data, part) is not None
    }
    return replace(data, values=Stack.of(data.name, values.T), ids=data.names(rows), **kept)
