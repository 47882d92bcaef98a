"""A run's page."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from parallel_nn.data.encoding import Label
from parallel_nn.errors import spelt
from parallel_nn.jobs.mistakes import Gallery
from parallel_nn.models.patterns import Array
from parallel_nn.reports.page import embedded, embedded_png, write_page
from parallel_nn.reports.study_plots import COLOURS
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import NO_CLASS, ClassScores

MOST_CLASSES = 30
"""A larger confusion matrix is drawn, and not written out."""
MOST_CONFUSIONS = 15
MOST_DRAWN_ROWS = 500


def write_run_page(path: Path, run: Run, name: str, mistakes: Gallery) -> None:
    assessment = run.assessment.figures() if run.assessment else {}
    scores = run.assessment if isinstance(run.assessment, ClassScores) else ClassScores((), ())
    is_drawn = len(scores.classes) > MOST_CLASSES
    curves = learning_curves(run.log.history) if run.model != "hopfield" else None
    write_page(
        path,
        "run.html",
        name=name,
        run=run,
        settings=asdict(run.settings),
        reading=asdict(run.encoding.settings),
        sources={"data": run.sources.data, "test_data": run.sources.test},
        rank_timings=asdict(run.log)["timings"],
        assessment=assessment,
        curves=curves and embedded(curves),
        matrix=embedded(_matrix(scores)) if is_drawn else None,
        confusion=[] if is_drawn else list(scores.rows()),
        confusions=_commonest(scores),
        mistakes=_mistakes(run, scores, mistakes),
        remark=spelt(mistakes.remark),
    )


def learning_curves(history: list[dict[str, float]]) -> Figure | None:
    """A panel for each figure of the epochs, with its validation beside it; None if there is no curve to draw."""
    panels: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for epoch in history for name in epoch if name != "seconds"):
        panels.setdefault(name.rpartition("_")[2], []).append(name)
    if len(history) < 2 or not panels:
        return None
    figure = Figure(figsize=(4.8 * len(panels), 3.4), layout="constrained")
    for axes, (measure, names) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name, colour in zip(names, COLOURS, strict=False):
            values = np.array([epoch.get(name) for epoch in history], float)
            label = name.rpartition("_")[0].replace("_", " ") or "training"
            axes.plot(np.arange(len(history)) + 1, values, color=colour, label=label, marker="." * (len(history) < 40))
        axes.set(xlabel="epoch", ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure


def _matrix(scores: ClassScores) -> Figure:
    """Of very many classes, neighbours share a row and a column."""
    count = len(scores.classes)
    side = min(count, MOST_DRAWN_ROWS)
    truth, prediction, patterns = np.array(scores.cells).T
    drawn, answered = np.zeros((side, side)), prediction != NO_CLASS
    np.add.at(drawn, (truth[answered] * side // count, prediction[answered] * side // count), patterns[answered])
    shares = drawn / np.maximum(1, drawn.sum(axis=1, keepdims=True))
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, "Blues", vmin=0, vmax=1, extent=(-0.5, count - 0.5, count - 0.5, -0.5))
    figure.colorbar(image, label="share of the true class")
    axes.set(xlabel="predicted class, numbered from 0 as in the table", ylabel="true class")
    return figure


def _commonest(scores: ClassScores) -> list[tuple[Label, Label, int]]:
    wrong = [cell for cell in scores.cells if cell.prediction not in (cell.truth, NO_CLASS)]
    commonest = sorted(wrong, key=lambda cell: -cell.patterns)[:MOST_CONFUSIONS]
    return [(scores.classes[cell.truth], scores.classes[cell.prediction], cell.patterns) for cell in commonest]


class ShownMistake(NamedTuple):
    id: str
    truth: Label
    prediction: Label
    picture: str | None


def _mistakes(run: Run, scores: ClassScores, gallery: Gallery) -> list[ShownMistake]:
    if (mistakes := run.mistakes) is None:
        return []
    labels = (*scores.classes, "no class")
    return [
        ShownMistake(
            mistakes.id_of(number),
            labels[mistakes.truth[number]],
            labels[mistakes.prediction[number]],
            None if gallery.pictures is None else _picture(gallery.pictures[place]),
        )
        for place, number in enumerate(gallery.numbers)
    ]


def _picture(pixels: Array) -> str:
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "png")
    return embedded_png(png.getvalue())
