"""All that was decided or fitted when the training data was read, so that later data is read alike."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.model import Task

Kind = Literal["images", "sequences", "table", "series"]
Ink = Literal["dark", "light", "none"]
"""Photographs have none."""
Label = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """A column of the user's table. Numbers give one input, and text gives an input of 0 or 1 for each category."""

    name: str
    fill: float = 0.0
    """What stands in for a missing number: the median of the training rows."""
    categories: tuple[str, ...] | None = None

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.name,) if self.categories is None else tuple(f"{self.name}={c}" for c in self.categories)


@dataclass(frozen=True)
class Encoding:
    kind: Kind
    purpose: Task
    shape: tuple[int, ...]
    """One pattern's shape; for sequences of different lengths, the longest's."""
    classes: tuple[Label, ...] = ()
    """Labels as the user wrote them, in natural order: numbers by value, and "s2" before "s10"."""
    outputs: tuple[str, ...] = ()
    """Names of the real-valued targets."""
    per_step: bool = False
    columns: tuple[Column, ...] | None = None
    """The columns that give the last axis, where the data came as a table."""
    header: tuple[str, ...] | None = None
    """All columns of that table, used or not."""
    settings: DataSettings = field(default_factory=DataSettings)
    """The user's settings, with the target, the window and the like filled in where they were chosen."""
    usual_ink: Ink | None = None
    """The ink of an image that does not itself show which it is."""
    levels: tuple[float, float] = (0, 255)
    """What black and white in an image file become, to match the training patterns."""
    tail: tuple[tuple[float, ...], ...] = ()
    """The last window of a training series, which a file that continues the series looks back on."""
    tail_times: tuple[float, ...] = ()

    @cached_property
    def features(self) -> tuple[str, ...] | None:
        """Names along a pattern's last axis, where the data has any."""
        return None if self.columns is None else tuple(name for column in self.columns for name in column.inputs)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Encoding:
        values = {name: _frozen(value) for name, value in stored.items()}
        values["settings"] = DataSettings.pick(stored["settings"])
        if stored["columns"] is not None:
            values["columns"] = tuple(Column(c["name"], c["fill"], _frozen(c["categories"])) for c in stored["columns"])
        return cls(**values)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
