"""What the commands that use a trained model share: its run file, the data, and its answers."""

import argparse
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from parallel_nn.cli import options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.data import LaterSettings
from parallel_nn.settings.recall import AttentionSettings, RecallSettings

if TYPE_CHECKING:
    from parallel_nn.data.dataset import Loaded, Need
    from parallel_nn.models.patterns import Arrays
    from parallel_nn.storage.runs import Run


def add_run_and_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN.h5", help="A run file.")
    parser.add_argument("data", metavar="DATA", help=options.DATA_HELP)
    options.add_settings(parser, LaterSettings, "the data")


def declare(parser: argparse.ArgumentParser) -> None:
    add_run_and_data(parser)
    options.add_ranks(parser)
    options.add_settings(parser, AttentionSettings, "the synergetic computer")


def open_run(path: Path, console: Console) -> "Run":
    from parallel_nn.jobs.prediction import require_answers
    from parallel_nn.storage.runs import read_run

    run = read_run(path)
    require_answers(path, run, console.note)
    return run


def answer(
    arguments: argparse.Namespace, console: Console, targets: "Need", wanted: Collection[str] | None = None
) -> tuple["Run", "Loaded", "Arrays"]:
    """The run, the data, and those arrays of the model's answers that are `wanted`, or all."""
    from parallel_nn.data.loading import load_like
    from parallel_nn.jobs import prediction
    from parallel_nn.models.model import Recaller

    attention, placement = AttentionSettings.pick(vars(arguments)), options.placement(arguments)
    later = LaterSettings.pick(vars(arguments))
    run = open_run(arguments.run, console)
    if not run.encoding.classes and not run.encoding.outputs:
        raise InputError(f"{arguments.run} was trained without labels, so it has none to give. Use recall.")
    model = prediction.loaded(run)
    if attention != AttentionSettings():
        if not isinstance(model, Recaller):
            raise InputError(f"Attention and --reject are for synergetic models, and this one is {run.model}.")
        RecallSettings(**asdict(attention)).check_for(run.model)
        model.attend(attention, run.encoding.classes)
    data = load_like(arguments.data, run.encoding, targets, any_length=model.any_length, later=later)
    console.note(*data.notes)
    return run, data, prediction.predict(model, data.patterns, placement, console.listen, wanted)
