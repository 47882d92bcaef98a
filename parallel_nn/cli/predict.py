"""parallel-nn predict RUN.h5 DATA"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from parallel_nn.cli import answers
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.storage import files, tables


def declare(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("--probabilities", action="store_true", help="Add a column for each class.")
    answers.declare(parser)


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    with owning_output(arguments, console):
        return _predict(arguments, console)


def _predict(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.jobs.assessing import UNKNOWN

    wanted = ("prediction", "probabilities") if arguments.probabilities else ("prediction",)
    trained, data, answered = answers.answer(arguments, console, "ignored", wanted)
    encoding, prediction = trained.encoding, answered["prediction"]
    columns: dict[str, Sequence[Any]] = {"id": list(data.ids)}
    if data.origins:
        prediction = data.origins.forecasts(prediction)
    elif encoding.per_step:
        lengths = data.patterns.lengths.tolist()
        columns["id"] = [name for name, length in zip(data.ids, lengths, strict=True) for _ in range(length)]
        columns["step"] = [step for length in lengths for step in range(length)]
    if encoding.classes:
        labels = (*encoding.classes, UNKNOWN)
        columns["prediction"] = [labels[number] for number in prediction.ravel().tolist()]
    else:
        columns |= target_columns(encoding.outputs, prediction)
    if arguments.probabilities:
        if "probabilities" not in answered:
            raise InputError(f"This {trained.model} model gives no probabilities. Leave out --probabilities.")
        names = [f"probability_{label}" for label in encoding.classes]
        columns |= dict(zip(names, answered["probabilities"].reshape(-1, len(names)).T.tolist(), strict=True))
    if data.table_order is not None:
        order = data.table_order.tolist()
        columns = {name: [values[step] for step in order] for name, values in columns.items()}
    return {"patterns": len(data.patterns), **deliver(columns, arguments, console, data.files)}


def target_columns(names: Sequence[str], values: Any, heading: str = "prediction") -> dict[str, Sequence[Any]]:
    headings = [heading] if len(names) == 1 else [f"{heading}_{name}" for name in names]
    return dict(zip(headings, values.reshape(-1, len(names)).T.tolist(), strict=True))


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="Write the table here, and not to the screen.")
    parser.add_argument("--overwrite", action="store_true", help="Replace the file if it exists.")


def owning_output(arguments: argparse.Namespace, console: Console) -> AbstractContextManager[object]:
    if not arguments.out:
        return nullcontext()
    inputs = [arguments.run, arguments.data]
    return files.owning(arguments.out, overwrite=arguments.overwrite, inputs=inputs, tell=console.note)


def deliver(
    columns: dict[str, Sequence[Any]], arguments: argparse.Namespace, console: Console, read: Sequence[Path]
) -> dict[str, Any]:
    """Write or print a table, and return what --json says of it. It never replaces one of the files `read`."""
    rows = zip(*columns.values(), strict=True)
    if arguments.out:
        files.require_distinct(arguments.out, *read)
        tables.write_csv(arguments.out, list(columns), rows)
        console.say(f"Wrote {arguments.out}.")
        return {"out": str(arguments.out)}
    if not console.as_json:
        tables.print_csv(sys.stdout, list(columns), rows)
    return columns
