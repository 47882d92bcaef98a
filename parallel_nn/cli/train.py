"""parallel-nn train MODEL DATA --out RUN.h5"""

import argparse
from pathlib import Path
from typing import Any

from parallel_nn.cli import options
from parallel_nn.cli.console import Console
from parallel_nn.settings.running import RunSettings
from parallel_nn.storage import files


def declare(parser: argparse.ArgumentParser) -> None:
    options.add_models(parser, _declare_for_model)


def _declare_for_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="RUN.h5", help="The run file, and its checkpoint.")
    parser.add_argument("--test", metavar="DATA", help="Data to score the trained model on.")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="Replace the run file if it exists.")
    existing.add_argument("--resume", action="store_true", help="Go on from the run file's checkpoint, if it has one.")
    if parser.prog.endswith("hopfield"):
        parser.add_argument("--add-to", type=Path, metavar="RUN.h5", help="Store the data beside this memory's.")
    options.add_ranks(parser)
    options.add_settings(parser, RunSettings, "running")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    running = RunSettings.pick(vars(arguments))
    files.require_writable(arguments.out, overwrite=arguments.overwrite or arguments.resume)
    files.require_distinct(arguments.out, arguments.data, arguments.test)
    placement = _placement(arguments, console)
    settings, data = (_added if getattr(arguments, "add_to", None) else options.training_data)(arguments, console)

    from parallel_nn.jobs.training import train

    trained = train(
        arguments.model,
        settings,
        data,
        running=running,
        out=arguments.out,
        overwrite=arguments.overwrite,
        resume=arguments.resume,
        placement=placement,
        listener=console.listen,
    )
    console.figures(trained.figures)
    return trained.figures


def _placement(arguments: argparse.Namespace, console: Console) -> Any:
    """A missing MPI is worth a note even if this job is too small to want ranks."""
    from parallel_nn.cluster import running
    from parallel_nn.cluster.launch import mpiexec

    if arguments.n is None and not arguments.team and not mpiexec.local_launcher():
        console.listen(running.NO_LAUNCHER)
        return running.Placement(1)
    return options.placement(arguments)


def _added(arguments: argparse.Namespace, console: Console) -> tuple[Any, Any]:
    from parallel_nn.jobs.adding import added

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings, data = added(arguments.add_to, arguments.data, given)
    console.note(*data.notes)
    return settings, data
