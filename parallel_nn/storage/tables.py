"""Tables for spreadsheets."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from parallel_nn.storage.files import publishing

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with publishing(path) as temporary, temporary.open("w", newline="", encoding="utf-8", errors="replace") as file:
        print_csv(file, header, rows)


def print_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    formula = isinstance(cell, str) and len(cell) > 1 and cell.lstrip()[:1] in tuple("=+-@")
    return f"'{cell}" if formula and not _NUMBER.fullmatch(cell) else cell
