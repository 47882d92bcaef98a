"""parallel-nn forecast RUN.h5 DATA --steps K"""

import argparse
from typing import Any

from parallel_nn.cli import answers, predict
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.data import LaterSettings


def declare(parser: argparse.ArgumentParser) -> None:
    answers.add_run_and_data(parser)
    parser.add_argument("--steps", type=int, required=True, metavar="K", help="How far to go past the series' end.")
    predict.add_output(parser)


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    with predict.owning_output(arguments, console):
        return _forecast(arguments, console)


def _forecast(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.data.loading import load_history
    from parallel_nn.jobs.prediction import loaded

    trained = answers.open_run(arguments.run, console)
    if trained.encoding.purpose != "forecast":
        raise InputError(f"{arguments.run} was not trained to forecast. Train an elman model with --task forecast.")
    model: Any = loaded(trained)
    history = load_history(arguments.data, trained.encoding, LaterSettings.pick(vars(arguments)))
    console.note(*history.notes)
    values = model.forecast(history.window, arguments.steps)
    columns = {"step": list(range(1, len(values) + 1)), **predict.target_columns(trained.encoding.outputs, values)}
    return {"steps": len(values), "columns": trained.encoding.outputs, "forecast": values} | predict.deliver(
        columns, arguments, console, history.files
    )
