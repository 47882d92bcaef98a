"""What a reader is asked for, and what it returns: data as it stands in the user's files, with nothing fitted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from parallel_nn.data.arrays.stacks import Stack
from parallel_nn.data.encoding import Encoding, Ink, Kind
from parallel_nn.data.forecasts.origins import Origins
from parallel_nn.data.tables.schema import Schema
from parallel_nn.errors import ForeseenError, InputError
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.settings.data import DataSettings, LaterSettings
from parallel_nn.settings.model import Task

Need = Literal["required", "optional", "ignored"]


@dataclass(frozen=True)
class Request:
    settings: DataSettings
    purpose: Task
    targets: Need
    like: Encoding | None = None
    """The training data's encoding, when later data is read."""
    later: LaterSettings = field(default_factory=LaterSettings)

    @property
    def missing(self) -> tuple[str, ...]:
        """The codes for a gap. ("none",) says that there are none, and empty that nobody has said."""
        return self.later.missing or self.settings.missing or ()

    @classmethod
    def training(cls, settings: DataSettings, purpose: Task) -> Request:
        return cls(settings, purpose, "optional" if purpose in ("forecast", "store") else "required")

    @classmethod
    def like_training(cls, encoding: Encoding, targets: Need, later: LaterSettings | None = None) -> Request:
        return cls(encoding.settings, encoding.purpose, targets, encoding, later or LaterSettings())


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: Kind
    values: Stack
    """(patterns, ...), or with `starts` (all steps, inputs). With `columns`, NaN marks a missing value."""
    settings: DataSettings
    """The request's settings, with what the reader chose filled in."""
    starts: Array | None = None
    targets: Array | None = None
    """Labels as written, or numbers; one for each pattern or, with `per_step`, for each step."""
    per_step: bool = False
    outputs: tuple[str, ...] = ()
    ids: Sequence[str] | None = None
    groups: Array | None = None
    columns: tuple[str, ...] | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each text column, the texts that its values number."""
    schema: Schema | None = None
    """How it was read, if it was a table."""
    times: Array | None = None
    """When each row of a series or of a log was taken, in any unit."""
    is_log: bool = False
    """Whether the patterns follow each other in time, so that neighbours are alike."""
    usual_ink: Ink | None = None
    levels: tuple[float, float] = (0, 255)
    notes: list[str] = field(default_factory=list)
    """Sentences for the user. Reading `values` may add to them."""
    files: tuple[Path, ...] = ()
    """Every file that is read for it."""
    rows: Array | None = None
    """For recordings from a table, the row that each step came from."""

    def __len__(self) -> int:
        return self.values.shape[0] if self.starts is None else len(self.starts) - 1

    def names(self, rows: Array | None = None) -> Sequence[str]:
        """The ids of some patterns, or of all. Patterns without ids go by their numbers, from 0."""
        return Picked(self.ids, range(len(self)) if rows is None else rows)


@dataclass(frozen=True)
class Picked(Sequence[str]):
    """Ids that are spelled out only when asked for, since most of a million never are."""

    ids: Sequence[str] | None
    rows: Array | range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Picked(self.ids, self.rows[index])
        return str(self.rows[index] if self.ids is None else self.ids[self.rows[index]])

    def __iter__(self) -> Iterator[str]:
        return map(str, self.rows if self.ids is None else map(self.ids.__getitem__, self.rows))


@dataclass(frozen=True)
class Loaded:
    """Data in the training data's encoding."""

    patterns: Patterns
    ids: Sequence[str]
    classes: tuple[Any, ...] = ()
    """The training classes followed by any unseen ones; y numbers into this."""
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """Every file that was read for it, and so must not be written."""
    table_order: Array | None = None
    """With a class at each step of a table: the steps, counted through all recordings, in the order of its rows."""
    origins: Origins | None = None
    """For a forecast: what the answers stand for, the truth and the baselines."""


@dataclass(frozen=True)
class Split:
    train: Patterns
    test: Loaded | None
    encoding: Encoding
    notes: tuple[str, ...] = ()
    validation: int = 0
    """How many of the patterns of `train`, the last ones, are set aside to validate on."""
    files: tuple[Path, ...] = ()
    """Every file that was read for the training and the test patterns, and so must not be written."""
    validating: Loaded | None = None
    """For a forecast, the validation patterns again, with what it takes to score them."""

    @property
    def summary(self) -> tuple[str, ...]:
        """How a table was read, for the user."""
        return (self.encoding.schema.summary(),) if self.encoding.schema else ()


@contextmanager
def reading(name: object, what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file, which can be nearly anything, into one message."""
    try:
        yield
    except ForeseenError:
        raise
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}.") from None
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
        raise InputError(f"{name} is damaged or is not {what}: {cause}. Replace it, or save it again.") from None


def listed(names: Sequence[object] | Array, most: int = 8) -> str:
    """Names for a message."""
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
