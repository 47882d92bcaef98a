"""parallel-nn export RUN.h5 --out FILE.onnx"""

import argparse
from pathlib import Path
from typing import Any

from parallel_nn.cli import answers
from parallel_nn.cli.console import Console
from parallel_nn.storage import files


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN.h5", help="The run file of an Elman network.")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx", help="The file to write.")
    parser.add_argument("--step", action="store_true", help="Write a single step, which takes and gives its state.")
    parser.add_argument("--lengths", action="store_true", help="Add an input for the lengths of padded sequences.")
    parser.add_argument("--overwrite", action="store_true", help="Replace the file if it exists.")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    from parallel_nn.storage.exporting import write_onnx

    with files.owning(arguments.out, overwrite=arguments.overwrite, inputs=[arguments.run], tell=console.note):
        trained = answers.open_run(arguments.run, console)
        ports = write_onnx(arguments.out, trained, step=arguments.step, lengths=arguments.lengths)
    reading, columns = trained.encoding.settings, trained.encoding.columns or ()
    if reading.sides or reading.binarize or any(column.categories for column in columns):
        console.note(
            "Resizing, cropping, binarising and encoding text are not in the graph; its metadata records them."
        )
    for side, described in ports.items():
        for name, text in described.items():
            console.say(f"{side[:-1]} {name}: {text}")
    console.say(f"Wrote {arguments.out}.")
    return {"out": str(arguments.out), **ports}
