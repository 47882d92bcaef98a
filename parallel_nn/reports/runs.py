"""A run's page."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from parallel_nn.reports.page import embedded, embedded_png, write_page
from parallel_nn.reports.study_plots import COLOURS
from parallel_nn.storage.runs import Run

MOST_CLASSES = 30
"""A larger confusion matrix is drawn, and not written out."""
MOST_CONFUSIONS = 15


def write_run_page(path: Path, run: Run, name: str) -> None:
    assessment = run.assessment or {}
    confusion = np.array(assessment.get("confusion", np.zeros((0, 0), int)))
    curves = learning_curves(run.log.history) if run.model != "hopfield" else None
    write_page(
        path,
        "run.html",
        name=name,
        run=run,
        settings=asdict(run.settings),
        reading=asdict(run.encoding.settings),
        assessment=assessment,
        curves=curves and embedded(curves),
        matrix=embedded(_matrix(confusion)) if len(confusion) > MOST_CLASSES else None,
        confusions=_commonest(confusion, assessment.get("classes", [])),
        mistakes=_mistakes(run),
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


def _matrix(confusion: np.ndarray) -> Figure:
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    shares = confusion / np.maximum(1, confusion.sum(axis=1, keepdims=True))
    figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=1), label="share of the true class")
    axes.set(xlabel="predicted class, numbered from 0 as in the table", ylabel="true class")
    return figure


def _commonest(confusion: np.ndarray, classes: list[Any]) -> list[tuple[Any, Any, int]]:
    wrong = confusion - np.diag(confusion.diagonal())
    cells = (divmod(cell, len(wrong)) for cell in np.argsort(-wrong, axis=None, kind="stable")[:MOST_CONFUSIONS])
    return [(classes[true], classes[said], int(wrong[true, said])) for true, said in cells if wrong[true, said]]


def _mistakes(run: Run) -> list[dict[str, Any]]:
    if not run.mistakes or not run.assessment:
        return []
    classes, shown = run.assessment["classes"], []
    for x, truth, prediction in zip(*(run.mistakes[name] for name in ("x", "truth", "prediction")), strict=True):
        picture = io.BytesIO()
        Image.fromarray(x).save(picture, "png")
        said = classes[prediction] if prediction >= 0 else "no class"
        shown.append({"picture": embedded_png(picture.getvalue()), "truth": classes[truth], "prediction": said})
    return shown
