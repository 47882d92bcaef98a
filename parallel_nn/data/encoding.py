"""All that was decided or fitted when the training data was read, so that later data is read alike."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from parallel_nn.data.forecasts.recipe import Recipe
from parallel_nn.data.tables.schema import Rows, Schema, unnamed
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.model import Task

Kind = Literal["images", "sequences", "table", "series"]
Ink = Literal["dark", "light", "none"]
"""Photographs have none."""
Scale = Literal["bytes", "unit"]
"""Whole numbers from 0 to 16 or 255; or values within -1 to 1."""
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
    schema: Schema | None = None
    """How that table was read, and so how later ones are."""
    settings: DataSettings = field(default_factory=DataSettings)
    """The user's settings, with the target, the window and the like filled in where they were chosen."""
    usual_ink: Ink | None = None
    """The ink of an image that does not itself show which it is."""
    levels: tuple[float, float] = (0, 255)
    """What black and white in an image file become, to match the training patterns."""
    forecast: Recipe | None = None
    scale: Scale | None = None
    """What the training patterns' values look like, if they are on one of the scales that users mix up."""

    @property
    def header(self) -> tuple[str, ...] | None:
        """All columns of the training table, used or not, if its columns are matched by name."""
        return self.schema.columns if self.schema and self.columns else None

    @cached_property
    def features(self) -> tuple[str, ...] | None:
        """Names along a pattern's last axis, where the data has any."""
        return None if self.columns is None else tuple(name for column in self.columns for name in column.inputs)

    @cached_property
    def categories(self) -> frozenset[str]:
        """The texts that the training table's inputs had."""
        return frozenset(text for column in self.columns or () for text in column.categories or ())

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Encoding:
        values: dict[str, Any] = {name: _frozen(value) for name, value in stored.items()}
        values["settings"] = settings = stored_settings(stored["settings"])
        if stored["columns"] is not None:
            values["columns"] = tuple(Column(c["name"], c["fill"], _frozen(c["categories"])) for c in stored["columns"])
        values["schema"] = stored_schema(stored.get("schema"))
        values["forecast"] = stored.get("forecast") and Recipe.from_json(stored["forecast"])
        tail, times = values.pop("tail", ()), values.pop("tail_times", ())
        if tail:
            values["forecast"] = Recipe.of_format_1(tail, times)
        if "header" in stored:  # format 1
            columns, white = values["columns"] or (), max(map(abs, stored["levels"]))
            inputs, texts = [c.name for c in columns], [c.name for c in columns if c.categories is not None]
            values["schema"] = schema_of_format_1(stored["kind"], values.pop("header"), inputs, texts, settings)
            if stored["kind"] == "images":
                values["scale"] = "unit" if white <= 1 else "bytes" if white in (16, 255) else None
        return cls(**values)


def stored_settings(stored: dict[str, Any]) -> DataSettings:
    """Format 1 held the time as one name, which may have a comma in it."""
    return DataSettings.pick(stored | {"time": [time] if isinstance(time := stored.get("time"), str) else time})


def stored_schema(stored: dict[str, Any] | None) -> Schema | None:
    return None if stored is None else Schema(**{name: _frozen(value) for name, value in stored.items()})


def schema_of_format_1(
    kind: Kind, header: Sequence[str] | None, inputs: Sequence[str], texts: Collection[str], settings: DataSettings
) -> Schema | None:
    """The schema that a file of format 1 implies. It did not say which columns told the time of a series."""
    if not header:
        return None
    rows: Rows = "series" if kind == "series" else "steps" if kind == "sequences" else "patterns"
    return Schema(
        *(rows, tuple(header), list(header) != list(map(unnamed, range(len(header)))), tuple(inputs)),
        target=tuple(inputs) if kind == "series" else settings.target or (),
        sequence=settings.sequence or (),
        time=settings.time or (),
        group=(settings.group,) if settings.group else (),
        ignore=settings.ignore or (),
        texts=tuple(texts),
        decimal=settings.decimal or "point",
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
