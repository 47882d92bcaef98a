"""parallel-nn assess RUN.h5 DATA"""

import argparse
from typing import Any

from parallel_nn.cli import answers
from parallel_nn.cli.console import Console

MOST_COLUMNS = 25


def declare(parser: argparse.ArgumentParser) -> None:
    answers.declare(parser)


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.jobs.assessing import assess

    trained, data, answered = answers.answer(arguments, console, "required")
    scores = assess(data, answered["prediction"], trained.encoding)
    console.figures({name: value for name, value in scores.items() if value or name != "unknown"})
    if "confusion" in scores:
        console.say()
        console.table(list(scores["per_class"][0]), [list(row.values()) for row in scores["per_class"]])
        console.say()
        if len(classes := scores["classes"]) > MOST_COLUMNS:
            console.say("The confusion matrix is too wide to print; --json gives it.")
        else:
            rows = [[label, *row] for label, row in zip(classes, scores["confusion"], strict=True)]
            console.table(["true \\ predicted", *classes], rows)
    elif len(scores["rmse_per_output"]) > 1:
        console.table(["output", "rmse"], scores["rmse_per_output"].items())
    return scores
