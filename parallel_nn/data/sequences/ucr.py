"""Tables in the manner of the UCR archive: no header, and in each row a label and a whole sequence."""

import re
from dataclasses import replace

import numpy as np

from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.labels import spelling
from parallel_nn.data.sequences.ts import from_sequences
from parallel_nn.data.tables.schema import Schema
from parallel_nn.data.tables.table import Table
from parallel_nn.models.patterns import Array

_LEAST_STEPS = 24


def signal_schema(table: Table, request: Request) -> Schema | None:
    """The schema of such a table, which is known by the archive's file names or by rows that look like signals."""
    settings, like, names = request.settings, request.like, tuple(table.columns)
    if table.headed or table.files or len(names) < (3 if like else 8):
        return None
    if request.purpose in ("forecast", "classify-steps"):
        return None
    first = Schema("signals", names, False, names[1:], names[:1], missing=table.missing)
    last = replace(first, inputs=names[:-1], target=names[-1:])
    if like:
        return _later(table, like, last if like.schema and like.schema.target != like.schema.columns[:1] else first)
    if any((settings.sequence, settings.ignore, settings.keep, settings.time, settings.group)):
        return None
    target = table.find(settings.target or (), "target")
    return next((s for s in (first, last) if target in ((), s.target) and _holds_signals(table, s, s is first)), None)


def _later(table: Table, like: Encoding, schema: Schema) -> Schema | None:
    if like.kind != "sequences" or like.columns or like.shape[1] != 1:
        return None
    known = {*map(spelling, table.coded(schema.target[0])[1])} <= {*map(spelling, like.classes)}
    return (
        schema if known or len(schema.columns) != like.shape[0] else replace(schema, inputs=schema.columns, target=())
    )


def _holds_signals(table: Table, schema: Schema, label_first: bool) -> bool:
    if not all(map(table.is_clean, schema.inputs)):
        return False
    label = schema.target[0]
    if label_first and re.search(r"_(TRAIN|TEST)\.(tsv|txt)(\.gz)?$", table.name):
        return table.is_whole(label) or table.distinct(label) < len(table)
    if (
        len(schema.inputs) < _LEAST_STEPS
        or (table.is_numeric(label) and not table.is_whole(label))
        or table.distinct(label) > max(3, len(table) / 2)
    ):
        return False
    values = np.stack([table.numbers(name)[:1000] for name in schema.inputs], axis=1)
    pixels = np.isin(values, np.arange(256)).all() or np.mean(values == 0) > 0.4
    # Neighbouring steps of a signal are closer than two values picked at random.
    return not pixels and bool(np.nanmean(np.diff(values) ** 2) < 0.5 * np.nanmean(np.nanvar(values, axis=1)))


def read_signals(table: Table, schema: Schema, labels: Array | None, request: Request) -> Dataset:
    if labels is not None:
        table.filled_keys(schema.target[0])
    values = np.stack([table.numbers(name) for name in schema.inputs], axis=1)
    data = from_sequences(table.name, list(values[:, :, None]), labels, request)
    data.notes.extend(table.notes)
    return replace(data, schema=schema)
