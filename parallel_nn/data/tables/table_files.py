"""A table in one file: read whole or, if it is large and has a pattern a row, a piece at a time."""

import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from parallel_nn.data.arrays.packed import read_pieces, text_size
from parallel_nn.data.arrays.stacks import FLOAT64, UINT8, Stack, narrowed
from parallel_nn.data.dataset import Dataset, Request
from parallel_nn.data.encoding import Column, Encoding
from parallel_nn.data.labels import natural
from parallel_nn.data.limits import require_categories
from parallel_nn.data.sequences.ucr import is_ucr, read_ucr
from parallel_nn.data.tables.reading import from_sheet, is_stepped
from parallel_nn.data.tables.sheets import Sheet, parse_sheet, read_sheet
from parallel_nn.errors import InputError
from parallel_nn.models.patterns import Array

PIECE_BYTES = 2**23


def read_table(path: Path, request: Request) -> Dataset:
    by_rows = not (request.purpose == "forecast" or request.settings.group or is_stepped(request))
    if by_rows and (request.like is None or request.like.columns) and text_size(path) > 4 * PIECE_BYTES:
        pieces = read_pieces(path, PIECE_BYTES)
        text = next(pieces)[0]
        sheet = parse_sheet(path, text, request)
        if not is_ucr(path, sheet, request):
            heading = "".join(line + "\n" for line in text.split("\n", sheet.top)[: sheet.top])
            return _joined(_datasets(path, sheet, heading, pieces, request))
    sheet = read_sheet(path, request)
    return read_ucr(sheet, request) if is_ucr(path, sheet, request) else from_sheet(sheet, request)


def _datasets(
    path: Path, sheet: Sheet, heading: str, pieces: Iterator[tuple[str, int]], request: Request
) -> Iterator[Dataset]:
    """The first piece decides what each column is for, and the others are read under its heading as later data is."""
    first = from_sheet(sheet, request)
    yield first
    if request.like is None:
        columns = tuple(Column(name, categories=first.categories.get(name)) for name in first.columns or ())
        settings = replace(first.settings, decimal=sheet.decimal)  # type: ignore[arg-type]
        like = Encoding(
            "table", request.purpose, (len(columns),), columns=columns, header=first.header, settings=settings
        )
        request = Request.later(like, "ignored" if first.targets is None else "required")
    for text, before in pieces:
        if text.strip(" \t\n,;|"):
            yield from_sheet(parse_sheet(path, heading + text, request, before - sheet.top), request)


def _joined(pieces: Iterator[Dataset]) -> Dataset:
    """One dataset, whose values wait in a temporary file."""
    spool, parts, dtype = tempfile.TemporaryFile(), [], UINT8  # noqa: SIM115
    for piece in pieces:
        values = piece.values.array()
        if not piece.categories and not np.isnan(values.min()):
            values = narrowed(piece.name, values)
        try:
            np.save(spool, values)
        except OSError as error:
            raise InputError(f"{piece.name} needs room in {tempfile.gettempdir()}: {error}. Set TMPDIR.") from None
        dtype = dtype if values.dtype == dtype else FLOAT64
        parts.append(replace(piece, values=replace(piece.values, whole=None, blocks=lambda: iter(()))))
    first, rows = parts[0], sum(map(len, parts))
    categories = {
        name: tuple(sorted({text for part in parts for text in part.categories[name]}, key=natural))
        for name in first.categories
    }

    for name, texts in categories.items():
        require_categories(len(texts), name)

    def blocks() -> Iterator[Array]:
        spool.seek(0)
        for part in parts:
            yield _renumbered(np.load(spool).astype(dtype, copy=False), part, categories)

    weakref.finalize(blocks, spool.close)
    targets = [part.targets for part in parts if part.targets is not None]
    ids = [name for part in parts for name in part.ids or ()]
    return replace(
        first,
        values=Stack(first.name, (rows, first.values.shape[1]), dtype, blocks),
        targets=np.concatenate(targets) if len(targets) == len(parts) else None,
        ids=ids if len(set(ids)) == rows else None,
        categories=categories,
        notes=list(
            dict.fromkeys(note for part in parts for note in part.notes if part is first or "Passed" not in note)
        ),
    )


def _renumbered(values: Array, part: Dataset, categories: dict[str, tuple[str, ...]]) -> Array:
    """A piece's values, with its text numbered among that of all pieces."""
    for place, name in enumerate(part.columns or ()):
        if name in categories:
            number = {text: code for code, text in enumerate(categories[name])}
            codes = np.array([*(number[text] for text in part.categories[name]), np.nan])
            values[:, place] = codes[np.nan_to_num(values[:, place], nan=-1).astype(np.int64)]
    return values
