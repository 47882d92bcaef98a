"""Tables in the manner of the UCR archive: no header, and in each row a label and then a whole sequence."""

import re
from pathlib import Path

import numpy as np

from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.labels import spelling
from parallel_nn.data.sequences.ts import from_sequences
from parallel_nn.data.tables.sheets import Sheet


def is_ucr(path: Path, sheet: Sheet, request: Request) -> bool:
    """Whether a table is of that kind: by the archive's file names, or by rows that look like signals."""
    settings, like, names = request.settings, request.like, list(sheet.columns)
    if like is not None:
        return (
            like.kind == "sequences"
            and like.columns is None
            and like.shape[1] == 1
            and len(names) > 2
            and not sheet.headed
        )
    if sheet.headed or len(names) < 8 or request.purpose == "forecast" or settings.sequence or settings.ignore:
        return False
    if settings.target and sheet.find(settings.target, "--target") != names[:1]:
        return False
    if not all(map(sheet.is_clean, names[1:])) or len(sheet.coded(names[0])[1]) >= max(len(sheet), 4):
        return False
    values = np.stack([sheet.numbers(name) for name in names[1:]], axis=1)
    if not np.nan_to_num(values[:, -1] % 1, nan=1).any():
        return False
    if re.search(r"_(TRAIN|TEST)\.(tsv|txt)", path.name):
        return True
    # Neighbouring steps of a signal are closer than two values picked at random, column by column.
    return len(names) > 24 and bool(np.nanmean(np.diff(values) ** 2) < 0.5 * np.nanmean(np.nanvar(values, axis=1)))


def read_ucr(sheet: Sheet, request: Request) -> Dataset:
    names, like = list(sheet.columns), request.like
    first = np.array([spelling(text) for text in sheet.coded(names[0])[1]], object)
    labelled = like is None or len(names) != like.shape[0] or set(first) <= set(map(spelling, like.classes))
    values = np.stack([sheet.numbers(name) for name in names[labelled:]], axis=1)
    labels = sheet.texts(names[0]) if labelled else None
    data = from_sequences(sheet.name, list(values[:, :, None]), labels, request)
    data.notes.extend(sheet.notes)
    if like is None:
        data.notes.append(f"Each row of {sheet.name} is read as a label and a sequence, as in the UCR archive.")
    return data
