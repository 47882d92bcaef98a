"""parallel-nn prepare DATA --out FILE.h5"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from parallel_nn.cli import options
from parallel_nn.cli.console import Console
from parallel_nn.errors import spelt
from parallel_nn.settings.data import PreparingSettings


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=options.DATA_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.h5", help="The file to write.")
    parser.add_argument(
        "--preview",
        nargs="?",
        const="",
        metavar="FILE.png",
        help="Also draw up to 100 of the resulting images; without a name, beside --out.",
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace the files if they exist.")
    options.add_settings(parser, PreparingSettings, "the data")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    settings = PreparingSettings.pick(vars(arguments))

    from parallel_nn.jobs.preparing import prepare

    preview = None
    if arguments.preview is not None:
        preview = Path(arguments.preview) if arguments.preview else arguments.out.parent / f"{arguments.out.stem}.png"
    prepared = prepare(arguments.data, settings, arguments.out, arguments.overwrite, preview)
    console.note(*prepared.notes)
    classes = f" in {prepared.classes:,} classes" if prepared.classes else ""
    console.say(f"Wrote {arguments.out}: {prepared.patterns:,} patterns of shape {prepared.shape}{classes}.")
    if preview:
        console.say(f"Wrote {preview}.")
    return {
        **asdict(prepared),
        "notes": [spelt(note) for note in prepared.notes],
        "out": str(arguments.out),
        "preview": preview and str(preview),
    }
