"""parallel-nn assess RUN.h5 DATA"""

import argparse
from typing import Any

from parallel_nn.cli import answers
from parallel_nn.cli.console import Console

MOST_COLUMNS = 25


def declare(parser: argparse.ArgumentParser) -> None:
    answers.declare(parser)


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.jobs.assessing import assess, warnings
    from parallel_nn.storage.scores import TargetErrors

    trained, data, answered = answers.answer(arguments, console, "required", wanted=("prediction",))
    scores = assess(data, answered["prediction"], trained.encoding)
    figures = scores.figures()
    console.figures({name: value for name, value in figures.items() if value or name != "unknown"})
    if isinstance(scores, TargetErrors):
        console.note(*warnings(scores))
        say_steps_ahead(scores, console)
        if len(scores.rmse_per_output) > 1:
            console.table(["output", "rmse"], scores.rmse_per_output.items())
        return figures
    console.say()
    console.table(list(figures["per_class"][0]), [list(row.values()) for row in figures["per_class"]])
    console.say()
    if len(scores.classes) > MOST_COLUMNS:
        console.say("The confusion matrix is too wide to print; --json gives it.")
    else:
        rows = [[label, *row] for label, row in zip(scores.classes, scores.rows(), strict=True)]
        console.table(["true \\ predicted", *map(str, scores.classes)], rows)
    return {**figures, "confusion": scores.rows()}


def say_steps_ahead(scores: object, console: Console) -> None:
    """A forecast's error at each step ahead, beside the baseline's."""
    from parallel_nn.storage.scores import ForecastErrors

    if isinstance(scores, ForecastErrors) and len(scores.rmse_per_step) > 1:
        rows = enumerate(zip(scores.rmse_per_step, scores.baseline_rmse_per_step, strict=True), 1)
        console.say()
        console.table(["steps ahead", "rmse", "baseline rmse"], [(step, *errors) for step, errors in rows])
