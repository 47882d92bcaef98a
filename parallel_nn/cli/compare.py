"""parallel-nn compare DATA --out FOLDER"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.comparing import CompareSettings
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.words import changed
from parallel_nn.storage import files

if TYPE_CHECKING:
    from parallel_nn.data.dataset import Split

HOLDOUT = 0.25


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=options.DATA_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="For the page and the table.")
    parser.add_argument("--test", metavar="DATA", help=f"Data to test on. Default: --holdout {HOLDOUT}.")
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier comparison in the folder.")
    options.add_ranks(parser)
    options.add_settings(parser, CompareSettings, "the comparison")
    options.add_settings(parser, DataSettings, "the data")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.jobs.comparing import compare
    from parallel_nn.reports import comparison

    settings, reading = CompareSettings.pick(vars(arguments)), DataSettings.pick(vars(arguments))
    placement = options.placement(arguments)
    if settings.folds and (arguments.test or reading.holdout or reading.train_per_class):
        raise InputError("--folds tests every pattern once. Leave out --test, --holdout and --train-per-class.")
    if not (settings.folds or arguments.test or reading.holdout or reading.train_per_class):
        reading = replace(reading, holdout=HOLDOUT)
    outputs = [arguments.out / name for name in comparison.FILES]
    with files.making_folder(arguments.out), ExitStack() as owned:
        for path in outputs:
            inputs = [arguments.data, arguments.test]
            owned.enter_context(files.owning(path, overwrite=arguments.overwrite, inputs=inputs, tell=console.note))
        result = compare(_splits(arguments, settings, reading, outputs, console), settings, placement, console.listen)
        figures = comparison.with_commands(
            result, arguments.data, settings, changed(reading) | {"test": arguments.test}
        )
        comparison.write_folder(arguments.out, result, arguments.data, figures)
    console.table(*comparison.table(result.ranking))
    for reason, names in comparison.left_out(result.ranking).items():
        console.note(f"Left out: {names}. {reason}")
    console.say(f"\nWrote {arguments.out / comparison.PAGE}.")
    return {**figures, "out": str(arguments.out)}


def _splits(
    arguments: argparse.Namespace,
    settings: CompareSettings,
    reading: DataSettings,
    outputs: list[Path],
    console: Console,
) -> Iterator["Split"]:
    from parallel_nn.data.loading import load_folds, load_training

    if settings.folds:
        splits = load_folds(arguments.data, reading, "classify", settings.seed, settings.folds)
    else:
        splits = iter([load_training(arguments.data, reading, "classify", settings.seed, arguments.test)])
    told: set[str] = set()
    for data in splits:
        files.require_all_distinct(outputs, data.files)
        notes = (*data.summary, *data.notes)
        console.note(*(note for note in notes if note not in told))
        told.update(notes)
        if data.test is None or not len(data.test.patterns):
            raise InputError("The split leaves no pattern to test on. Give a larger --holdout, or --folds.")
        yield data
