"""A study's folder. Every measurement is a file of its own, so none can be lost and jobs can add to it at once."""

import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.storage.files import publishing, require_distinct, require_writable
from parallel_nn.storage.runs import get_json, open_hdf5, put_json

FORMAT_VERSION = 2
"""Each file has its own. Format 2 added the settings as given, the problem, routes, batches, recall and targets."""
FIGURES = ("speedup", "time", "ranks")
RESULTS = (
    "results.h5",
    "report.html",
    "table.csv",
    "table.tex",
    *(f"{figure}.{kind}" for figure in FIGURES for kind in ("pdf", "png")),
)
"""The files that are made anew from the measurements."""

Json = dict[str, Any]
"""A record as it is stored. `studies.records` gives each its type."""


class StudyFolder:
    """study.h5 says what is studied, and measurements/ holds the runs, calibrations and searches."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._subject, self._measurements = self.path / "study.h5", self.path / "measurements"

    def require_usable(self, overwrite: bool) -> None:
        """Refuse, before any work, a place where a study could not be written or would replace other files."""
        if not self.path.exists():
            require_writable(self.path, overwrite=False)
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a study needs a folder. Choose another name.")
        for name in ("study.h5", *RESULTS):
            require_writable(self.path / name, overwrite=overwrite or self._subject.exists())

    def require_apart_from(self, inputs: Sequence[Path]) -> None:
        """Refuse a folder in which the study would write over a file that it has read."""
        for name in ("study.h5", *RESULTS):
            require_distinct(self.path / name, *inputs)

    def subject(self) -> Json | None:
        """What is studied here, or None before the first measurement."""
        return _read(self._subject, "Give the study another folder.") if self._subject.exists() else None

    def records(self) -> list[Json]:
        """The measurements, oldest first."""
        return [_read(path, "Delete it, and `study` measures it again.") for path in self._record_paths()]

    def add(self, subject: Json, record: Json) -> None:
        self._measurements.mkdir(exist_ok=True)
        if not self._subject.exists():
            _write(self._subject, subject)
        _write(self._new_record_path(), record)

    def replace(self, subject: Json, records: Sequence[Json]) -> None:
        """Begin another study here. The old one is deleted only once these files are written."""
        self._measurements.mkdir(exist_ok=True)
        with ExitStack() as stack:  # it publishes in reverse, so the subject comes before its records
            for path, record in [*((self._new_record_path(), each) for each in records), (self._subject, subject)]:
                _fill(stack.enter_context(publishing(path)), record)
            for path in [*self._record_paths(), *(self.path / name for name in RESULTS)]:
                path.unlink(missing_ok=True)

    def write_results(self, summary: Json, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """The summary as JSON in /record, and each column of its table as an array in /points."""
        columns = zip(header, zip(*rows, strict=True), strict=True)
        _write(self.path / "results.h5", summary, {f"points/{name}": _column(cells) for name, cells in columns})

    def _new_record_path(self) -> Path:
        return self._measurements / f"{time.time_ns()}-{secrets.token_hex(4)}.h5"

    def _record_paths(self) -> list[Path]:
        return sorted(self._measurements.glob(f"[0-9]*-{'[0-9a-f]' * 8}.h5"))


def _column(cells: Sequence[Any]) -> Any:
    if any(isinstance(cell, str) for cell in cells):
        return np.array([(cell or "").encode(errors="replace") for cell in cells])
    return np.array([np.nan if cell is None else cell for cell in cells])


def _write(path: Path, record: Json, arrays: Mapping[str, Any] | None = None) -> None:
    with publishing(path) as temporary:
        _fill(temporary, record, arrays)


def _fill(path: Path, record: Json, arrays: Mapping[str, Any] | None = None) -> None:
    with open_hdf5(path, "w") as file:
        file.attrs["study_format_version"] = FORMAT_VERSION
        put_json(file, "record", record)
        file.update(arrays or {})


def _read(path: Path, way_out: str) -> Json:
    try:
        with open_hdf5(path, "r") as file:
            version, record = file.attrs["study_format_version"], get_json(file, "record")
    except (OSError, LookupError, ValueError, RuntimeError):
        raise InputError(f"{path} is damaged, or is not a study's file. {way_out}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, and this parallel_nn reads {FORMAT_VERSION}. Upgrade it.")
    return record
