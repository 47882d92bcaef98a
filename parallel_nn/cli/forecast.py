"""parallel-nn forecast RUN.h5 DATA --steps K"""

import argparse
from collections.abc import Sequence
from typing import Any

from parallel_nn.cli import answers, predict
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.data import LaterSettings


def declare(parser: argparse.ArgumentParser) -> None:
    answers.add_run_and_data(parser)
    parser.add_argument("--steps", type=int, metavar="K", help="How far to go past the end. Default: the horizon.")
    parser.add_argument(
        "--interval", type=float, metavar="F", help="Add bounds that hold this share of the true values, such as 0.9."
    )
    predict.add_output(parser)


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    with predict.owning_output(arguments, console):
        return _forecast(arguments, console)


def _forecast(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.data.loading import load_series
    from parallel_nn.jobs.assessing import warnings
    from parallel_nn.jobs.forecasting import forecast

    trained = answers.open_run(arguments.run, console)
    if trained.encoding.purpose != "forecast":
        raise InputError(f"{arguments.run} was not trained to forecast. Train an elman model with --task forecast.")
    series = load_series(arguments.data, trained.encoding, LaterSettings.pick(vars(arguments)))
    assert series.data
    console.note(*series.data.notes, *warnings(trained.assessment))
    result = forecast(trained, series, arguments.steps, arguments.interval, console.note)
    targets, steps, horizon = trained.encoding.outputs, int(result.steps[-1]), trained.encoding.settings.horizon or 1
    if steps > horizon:
        console.note(
            f"The model learned {horizon} step(s) ahead, so its own forecasts are fed back in, and no test has scored "
            f"that. Training with --horizon {steps} learns and scores all steps."
        )

    columns: dict[str, Sequence[Any]] = {"step": result.steps.tolist()}
    columns |= predict.target_columns(targets, result.values)
    figures = {"steps": steps, "columns": targets, "forecast": result.values}
    if result.lower is not None and result.upper is not None:
        columns |= predict.target_columns(targets, result.lower, "lower")
        columns |= predict.target_columns(targets, result.upper, "upper")
        figures |= {"lower": result.lower, "upper": result.upper}
    columns |= {name: texts for name, texts in (("time", result.times_as_text), ("series", result.series)) if texts}
    figures |= {"times": result.times_as_text} | ({"series": result.series} if result.series else {})
    return predict.deliver(columns, arguments, console, series.data.files) | figures
