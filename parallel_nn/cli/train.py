"""parallel-nn train MODEL DATA --out RUN.h5"""

import argparse
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import assess, options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.running import RunSettings
from parallel_nn.settings.words import changed
from parallel_nn.storage import files

if TYPE_CHECKING:
    from parallel_nn.cluster.running import Placement
    from parallel_nn.storage.runs import Run


def declare(parser: argparse.ArgumentParser) -> None:
    options.add_models(parser, _declare_for_model)


def _declare_for_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="RUN.h5", help="The run file, and its checkpoint.")
    parser.add_argument("--test", metavar="DATA", help="Data to score the trained model on.")
    parser.add_argument("--like", type=Path, metavar="RUN.h5", help="Train afresh with this run's settings.")
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument("--overwrite", action="store_true", help="Replace the run file if it exists.")
    existing.add_argument("--resume", action="store_true", help="Go on from the run file's checkpoint, if it has one.")
    if parser.prog.endswith("hopfield"):
        parser.add_argument("--add-to", type=Path, metavar="RUN.h5", help="Store the data beside this memory's.")
    if parser.prog.endswith("elman"):
        parser.add_argument("--validate-on", metavar="DATA", help="Your own data to validate on, after each epoch.")
        parser.add_argument("--start-from", metavar="RUN.h5", help="Start from this network's weights.")
    parser.set_defaults(validate_on=None, start_from=None)
    options.add_ranks(parser)
    options.add_settings(parser, RunSettings, "running")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    running, placement = RunSettings.pick(vars(arguments)), _placement(arguments, console)
    out, replaces = arguments.out, arguments.overwrite or arguments.resume
    if arguments.like:
        vars(arguments).update(_options_of(arguments.like, arguments) | options.typed(arguments))
    inputs = [arguments.data, arguments.test, arguments.like, arguments.validate_on, arguments.start_from]
    with files.owning(out, overwrite=replaces, inputs=inputs, tell=console.note):
        from parallel_nn.jobs.training import train

        job = partial(
            train,
            arguments.model,
            running=running,
            out=out,
            overwrite=arguments.overwrite,
            resume=arguments.resume,
            placement=placement,
            listener=console.listen,
        )
        if getattr(arguments, "add_to", None):
            trained = _add(job, arguments, placement, console)
        else:
            trained = _train(job, arguments, console)
    _say_what_it_holds(out, trained, console)
    console.figures(trained.figures)
    assess.say_steps_ahead(trained.assessment, console)
    return trained.figures


def _options_of(path: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that made a run: its model's settings, and how its data was read and split."""
    from parallel_nn.storage.runs import read_run

    earlier = read_run(path)
    if earlier.model != arguments.model:
        raise InputError(f"{path} holds a {earlier.model} model, not {arguments.model}. Name that model.")
    split = options.split_as_typed(arguments, earlier) | {"validate_on": earlier.sources.validate_on}
    return asdict(earlier.settings) | changed(earlier.encoding.settings) | split


def _train(job: Callable[..., "Run"], arguments: argparse.Namespace, console: Console) -> "Run":
    from parallel_nn.jobs import warm_start
    from parallel_nn.storage.runs import Sources

    earlier, saved, like, state = _checkpoint(arguments.out, arguments), None, None, None
    if earlier:  # it holds all that it took from a saved network
        arguments.validate_on = arguments.validate_on or earlier.sources.validate_on
        arguments.start_from = earlier.sources.start_from
        like = earlier.encoding if arguments.start_from else None
    elif arguments.start_from:
        saved = warm_start.saved_network(Path(arguments.start_from))
        vars(arguments).update(warm_start.inherited(saved, options.typed(arguments)))
        like = saved.encoding
    settings, data = options.training_data(arguments, console, earlier, like)
    around = {"validate_on": arguments.validate_on, "start_from": arguments.start_from}
    sources = Sources(arguments.data, arguments.test, **options.split_as_typed(arguments, earlier), **around)
    if saved:
        settings, state, notes = warm_start.warm_start(saved, settings, data)
        console.note(*notes)
    del earlier, saved  # the master reads its arrays for itself
    return job(settings, data, sources=sources, start_from=state)


def _add(job: Callable[..., "Run"], arguments: argparse.Namespace, placement: "Placement", console: Console) -> "Run":
    from parallel_nn.jobs import adding, resuming
    from parallel_nn.storage.runs import Sources

    out, given = arguments.out, options.typed(arguments)
    in_place = out.exists() and arguments.add_to.exists() and out.samefile(arguments.add_to)
    checkpoint = adding.checkpoint_beside(out) if in_place else out
    if earlier := _checkpoint(checkpoint, arguments):
        given = asdict(earlier.settings) | given
    settings, data, digest = adding.added(arguments.add_to, arguments.data, given)
    console.note(*data.notes)
    sources = Sources(arguments.data, arguments.test, added_sha256=digest)
    memory = _checkpoint(out, arguments) if in_place else None
    if memory and memory.sources.added_sha256 == digest and (not earlier or earlier.log.token == memory.log.token):
        resuming.require_settings(out, asdict(memory.settings), asdict(settings))
        checkpoint.unlink(missing_ok=True)
        return resuming.rescored(out, memory, data.test, sources, placement, console.listen)
    return job(settings, data, sources=sources, checkpoint=checkpoint)


def _say_what_it_holds(out: Path, trained: "Run", console: Console) -> None:
    from parallel_nn.models import catalogue
    from parallel_nn.models.model import Recaller

    if isinstance(catalogue.build(trained.model, trained.settings, trained.problem), Recaller):
        console.note(f"A memory holds its patterns or their prototypes, so whoever has {out} can see them.")
    elif recipe := trained.encoding.forecast:
        rows = sum(len(tail.values) for tail in recipe.tails)
        console.note(f"{out} holds the last {rows:,} training rows, from which a forecast starts.")


def _checkpoint(path: Path, arguments: argparse.Namespace) -> "Run | None":
    """The run of this model that --resume goes on from, if there is one."""
    from parallel_nn.storage.runs import read_run

    earlier = read_run(path) if arguments.resume and path.exists() else None
    return earlier if earlier and earlier.model == arguments.model else None


def _placement(arguments: argparse.Namespace, console: Console) -> "Placement":
    """A missing MPI is worth a note even if this job is too small to want ranks."""
    from parallel_nn.cluster import running
    from parallel_nn.cluster.launch import mpiexec

    if arguments.n is None and not arguments.team and not mpiexec.local_launcher():
        console.listen(running.NO_LAUNCHER)
        return running.Placement(1)
    return options.placement(arguments)
