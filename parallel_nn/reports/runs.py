"""A run's page."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from parallel_nn.data.encoding import Label
from parallel_nn.errors import spelt
from parallel_nn.jobs.mistakes import Gallery, gallery, regression_answers
from parallel_nn.models.patterns import Array
from parallel_nn.reports import run_plots
from parallel_nn.reports.commands import training_command
from parallel_nn.reports.forecasts import forecast_section
from parallel_nn.reports.memories import memory_section
from parallel_nn.reports.page import embedded, embedded_image, write_page
from parallel_nn.reports.run_facts import data_facts, settings_in_force
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import NO_CLASS, ClassScores

MOST_CLASSES = 50
"""A larger confusion matrix is drawn, and not written out."""
MOST_CONFUSIONS = 15
MOST_DRAWN_ROWS = 500


def write_run_page(path: Path, run: Run, run_file: Path, data: str | None = None) -> list[str]:
    """Test patterns are read again from `data`, or from where training found them. Returns what could not be shown."""
    assessment = run.assessment.figures() if run.assessment else {}
    scores = run.assessment if isinstance(run.assessment, ClassScores) else ClassScores((), ())
    is_drawn = len(scores.classes) > MOST_CLASSES
    curves = run_plots.learning_curves(run) if run.model != "hopfield" else None
    purpose = run.encoding.purpose
    pictures = Gallery([]) if purpose in ("regress", "forecast") else gallery(run, run_file, data)
    answers = regression_answers(run, run_file, data) if purpose == "regress" else None
    forecast = forecast_section(run, run_file, data)
    remark = (answers or forecast or pictures).remark
    mistakes = _mistakes(run, scores)
    write_page(
        path,
        "run.html",
        name=run_file.name,
        run=run,
        command=training_command(run),
        settings=settings_in_force(run),
        data=data_facts(run),
        rank_timings=asdict(run.log)["timings"],
        assessment=assessment,
        curves=curves and embedded(curves),
        has_test_level=bool(run_plots.levels_of_test(run)),
        kept_epoch=run_plots.kept_epoch(run),
        matrix=embedded(_matrix(scores)) if is_drawn else None,
        confusion=[] if is_drawn else list(scores.rows()),
        confusions=_confusions(scores),
        most_confusions=MOST_CONFUSIONS,
        mistakes=mistakes,
        wrong=sum(cell.patterns for cell in scores.cells if cell.truth != cell.prediction),
        gallery=_gallery(mistakes, pictures),
        regression=answers and run_plots.against_truth(answers, run.encoding.outputs),
        memory=memory_section(run),
        notes=[spelt(note) for note in run.log.notes],
        forecast=forecast,
        remark=spelt(remark),
    )
    return [remark] if remark else []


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
    axes.set(xlabel="predicted class, by its number in the table of classes", ylabel="true class")
    return figure


class Confusion(NamedTuple):
    truth: Label
    prediction: Label
    patterns: int


def _confusions(scores: ClassScores) -> list[Confusion]:
    """The commonest first."""
    wrong = [cell for cell in scores.cells if cell.prediction not in (cell.truth, NO_CLASS)]
    wrong.sort(key=lambda cell: -cell.patterns)
    return [Confusion(scores.classes[cell.truth], scores.classes[cell.prediction], cell.patterns) for cell in wrong]


class Mistake(NamedTuple):
    id: str
    truth: Label
    prediction: Label


def _mistakes(run: Run, scores: ClassScores) -> list[Mistake]:
    if (mistakes := run.mistakes) is None:
        return []
    labels, pairs = (*scores.classes, "no class"), zip(mistakes.truth, mistakes.prediction, strict=True)
    return [Mistake(mistakes.id_of(number), labels[truth], labels[said]) for number, (truth, said) in enumerate(pairs)]


def _gallery(mistakes: list[Mistake], shown: Gallery) -> list[tuple[Mistake, str]]:
    if shown.pictures is None:
        return []
    return [(mistakes[number], _picture(pixels)) for number, pixels in zip(shown.numbers, shown.pictures, strict=True)]


def _picture(pixels: Array) -> str:
    return embedded_image(Image.fromarray(pixels))
