"""The plots on a run's page."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parallel_nn.jobs.mistakes import Answers
from parallel_nn.models.patterns import Array
from parallel_nn.reports.page import embedded
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import ClassScores, TargetErrors

BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
MOST_POINTS, MOST_OUTPUTS, ACROSS = 5000, 9, 3


class Plot(NamedTuple):
    picture: str
    width: int
    caption: str


def kept_epoch(run: Run) -> int | None:
    """The row of the history, from 1, whose weights are the result."""
    history = run.log.history
    if not run.log.finished or not history:
        return None
    if "epoch_accuracy" in history[-1]:  # the perceptron's pocket
        return 1 + int(np.argmax([epoch["train_accuracy"] for epoch in history]))
    losses = [epoch.get("validation_loss", np.inf) for epoch in history]
    return 1 + int(np.argmin(losses)) if np.isfinite(losses).any() else len(history)


def levels_of_test(run: Run) -> dict[str, float]:
    """The test score in the terms of the epochs' figures. A regression's loss is on standardised targets."""
    scores = run.assessment
    if isinstance(scores, ClassScores):
        return {"accuracy": scores.accuracy}
    scale = next((run.weights[name] for name in run.weights if name.endswith("target_scale")), ())
    if isinstance(scores, TargetErrors) and run.encoding.purpose == "regress":
        errors = np.array(list(scores.rmse_per_output.values()))
        return {"loss": float(np.mean((errors * scale) ** 2))} if len(errors) == len(scale) else {}
    return {}


def learning_curves(run: Run) -> Figure | None:
    """A panel for each figure of the epochs, with its validation and test level; None if there is no curve to draw."""
    history, panels = run.log.history, dict[str, list[str]]()
    for name in dict.fromkeys(name for epoch in history for name in epoch if name != "seconds"):
        panels.setdefault(name.rpartition("_")[2], []).append(name)
    if len(history) < 2 or not panels:
        return None
    figure = Figure(figsize=(5.2 * len(panels), 3.1), layout="constrained")
    levels, kept = levels_of_test(run), kept_epoch(run)
    for axes, (measure, names) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name, colour in zip(names, (BLUE, GREEN), strict=False):
            values = np.array([epoch.get(name) for epoch in history], float)
            label = name.rpartition("_")[0].replace("_", " ") or "training"
            axes.plot(np.arange(len(history)) + 1, values, color=colour, label=label, marker="." * (len(history) < 40))
        if measure in levels:
            level = f"{levels[measure]:.1%}" if measure == "accuracy" else f"{levels[measure]:.3g}"
            axes.axhline(
                levels[measure], color=ORANGE, linestyle="--", label=f"test{' loss' * (measure == 'loss')}, {level}"
            )
        if kept:
            axes.axvline(kept, color="0.4", linestyle=":", label=f"kept epoch, {kept}")
        if measure == "accuracy":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _finish(axes, "epoch", measure)
        axes.legend(frameon=False)
    return figure


def against_truth(answers: Answers, outputs: Sequence[str]) -> Plot | None:
    """A panel for each output, in which right answers lie on the diagonal."""
    if answers.truth is None or answers.prediction is None:
        return None
    (count, all_outputs), shown = answers.truth.shape, min(answers.truth.shape[1], MOST_OUTPUTS)
    points = np.arange(min(count, MOST_POINTS)) * count // min(count, MOST_POINTS)
    across, down = min(shown, ACROSS), -(-shown // ACROSS)
    side = 4.2 if shown == 1 else 3.3
    figure = Figure(figsize=(side * across, side * down), layout="constrained")
    for output in range(shown):
        axes = figure.add_subplot(down, across, output + 1)
        truth, prediction = answers.truth[points, output], answers.prediction[points, output]
        ends = [min(truth.min(), prediction.min()), max(truth.max(), prediction.max())]
        axes.plot(ends, ends, color="0.5", linewidth=1)
        axes.plot(truth, prediction, ".", color=BLUE, alpha=0.5, markersize=6 if len(points) < 500 else 3)
        axes.set_title(outputs[output] if output < len(outputs) else "", fontsize="medium", parse_math=False)
        _finish(axes, "truth", "prediction")
    caption = f"All {count:,}" if len(points) == count else f"{len(points):,} of the {count:,}"
    caption += " test answers. A right one lies on the line."
    caption += f" Only the first {shown} of {all_outputs:,} outputs are drawn." if shown < all_outputs else ""
    return Plot(embedded(figure), round(100 * side * across), caption)


def recall_against_noise(noises: Sequence[float], shares: Array, label: str) -> Figure:
    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(noises, shares, color=BLUE, marker="o")
    axes.set_ylim(-0.03, 1.03)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    _finish(axes, "pixels flipped", label)
    return figure


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
