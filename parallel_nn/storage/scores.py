"""How a model did on test patterns. The records grow with the patterns, never with the classes squared."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from parallel_nn.data.encoding import Label
from parallel_nn.models.patterns import Array

NO_CLASS = -1


class Cell(NamedTuple):
    """How many patterns of one class got one answer. Both are class numbers, and the answer may be `NO_CLASS`."""

    truth: int
    prediction: int
    patterns: int


@dataclass(frozen=True)
class ClassScores:
    """A confusion matrix, as those of its cells that are not zero. `NO_CLASS` counts as wrong, and has no column."""

    classes: tuple[Label, ...]
    cells: tuple[Cell, ...]
    """In the order of the true class, and then of the answer."""

    def __post_init__(self) -> None:
        count = len(self.classes)
        if not all(0 <= cell.truth < count and NO_CLASS <= cell.prediction < count for cell in self.cells):
            raise ValueError("its confusion matrix names classes that it does not have")

    @classmethod
    def of(cls, truth: Array, prediction: Array, classes: tuple[Label, ...]) -> "ClassScores":
        width = len(classes) + 1
        places, counts = np.unique(truth.astype(np.int64) * width + prediction - NO_CLASS, return_counts=True)
        rows, columns = np.divmod(places, width)
        return cls(classes, tuple(map(Cell, rows.tolist(), (columns + NO_CLASS).tolist(), counts.tolist())))

    @property
    def patterns(self) -> int:
        return sum(cell.patterns for cell in self.cells)

    @property
    def accuracy(self) -> float:
        return sum(cell.patterns for cell in self.cells if cell.truth == cell.prediction) / self.patterns

    @property
    def unknown(self) -> int:
        return sum(cell.patterns for cell in self.cells if cell.prediction == NO_CLASS)

    def rows(self) -> Iterator[list[int]]:
        """The whole matrix, a true class at a time."""
        answered: list[list[Cell]] = [[] for _ in self.classes]
        for cell in self.cells:
            if cell.prediction != NO_CLASS:
                answered[cell.truth].append(cell)
        for cells in answered:
            row = [0] * len(self.classes)
            for cell in cells:
                row[cell.prediction] = cell.patterns
            yield row

    def per_class(self) -> list[dict[str, Any]]:
        """Each class's figures, as --json prints them. A ratio of no patterns is None."""
        support, claimed, right = ([0] * len(self.classes) for _ in range(3))
        for truth, prediction, patterns in self.cells:
            support[truth] += patterns
            right[truth] += patterns if prediction == truth else 0
            if prediction != NO_CLASS:
                claimed[prediction] += patterns
        return [
            {
                "class": label,
                "patterns": support[k],
                "precision": _ratio(right[k], claimed[k]),
                "recall": _ratio(right[k], support[k]),
                "f1": _ratio(2 * right[k], claimed[k] + support[k]),
            }
            for k, label in enumerate(self.classes)
        ]

    def figures(self) -> dict[str, Any]:
        """What --json prints, but for the matrix."""
        totals = {"patterns": self.patterns, "accuracy": self.accuracy, "unknown": self.unknown}
        return {**totals, "classes": list(self.classes), "per_class": self.per_class()}


@dataclass(frozen=True)
class TargetErrors:
    """The errors of real-valued answers."""

    patterns: int
    rmse: float
    mean_absolute_error: float
    rmse_per_output: dict[str, float]

    def figures(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class ForecastErrors(TargetErrors):
    """The errors of forecasts from origins a horizon apart, and a baseline's. `patterns` counts the rows."""

    smape: float
    """The symmetric mean absolute percentage error: the mean of 200 |error| / (|truth| + |forecast|)."""
    baseline: str
    """The better of the last value and the last season, in words."""
    baseline_rmse: float
    rmse_per_step: list[float | None]
    """None for a step ahead that no row tests."""
    baseline_rmse_per_step: list[float | None]
    loses_to_baseline: bool


Assessment = ClassScores | TargetErrors


@dataclass(frozen=True)
class Mistakes:
    """The misclassified test patterns, by id. Each array has an entry for each of them."""

    truth: Array
    prediction: Array
    ids: Array | None = None
    """In UTF-8. A file of format 1 has none."""
    pictures: Array | None = field(default=None, repr=False)
    """Only a file of format 1 has these, in uint8, for the few mistakes that it kept. They are never written again."""

    def id_of(self, number: int) -> str:
        return "" if self.ids is None else self.ids[number].decode(errors="surrogatepass")


def to_json(assessment: Assessment | None) -> dict[str, Any] | None:
    if isinstance(assessment, ClassScores):
        return {**assessment.figures(), "confusion_cells": assessment.cells}
    return None if assessment is None else assessment.figures()


def from_json(stored: Mapping[str, Any] | None) -> Assessment | None:
    if stored is None:
        return None
    if "rmse" in stored:
        return (ForecastErrors if "baseline" in stored else TargetErrors)(**stored)
    cells = _cells_of_format_1(stored) if "confusion" in stored else map(Cell._make, stored["confusion_cells"])
    return ClassScores(tuple(stored["classes"]), tuple(cells))


def _cells_of_format_1(stored: Mapping[str, Any]) -> Iterator[Cell]:
    """It held the whole matrix. What a row lacks of its class's patterns got no class."""
    for truth, (row, figures) in enumerate(zip(stored["confusion"], stored["per_class"], strict=True)):
        counts = enumerate([figures["patterns"] - sum(row), *row], NO_CLASS)
        yield from (Cell(truth, prediction, count) for prediction, count in counts if count)


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
