"""parallel-nn study MODEL DATA --out FOLDER"""

from __future__ import annotations

import argparse
import shlex
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import options
from parallel_nn.cli.console import Console, cell
from parallel_nn.errors import InputError
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.study import StudySettings
from parallel_nn.settings.words import changed

if TYPE_CHECKING:
    from parallel_nn.data.dataset import Split
    from parallel_nn.settings.model import ModelSettings
    from parallel_nn.studies.analysis.figures import Summary, TargetFigures
    from parallel_nn.studies.records import Origin

HOLDOUT = 0.2
"""For a target accuracy, where no test patterns were named."""


def declare(parser: argparse.ArgumentParser) -> None:
    options.add_models(parser, _declare_for_model)


def _declare_for_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FOLDER", help="A new study's folder, or one to add to."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace the folder's study.")
    parser.add_argument("--test", metavar="DATA", help="The data on which --target-accuracy is to be reached.")
    parser.add_argument(
        "--dedicated-master",
        nargs="?",
        const="yes",
        metavar="no,yes",
        help="The master takes no patterns; `no,yes` compares both ways.",
    )
    # Habits from `train`: -n is the rank count, and a study always resumes.
    parser.add_argument("-n", dest="ranks", help=argparse.SUPPRESS)
    parser.add_argument("--resume", action="store_true", help=argparse.SUPPRESS)
    skipped = ["partition", "dedicated_master", "batch", *([] if parser.prog.endswith("hopfield") else ["phase"])]
    options.add_settings(parser, StudySettings, "the study", skip=skipped)
    # A model's own --partition, which is declared after this one, takes its place.
    parser.conflict_handler = "resolve"
    parser.add_argument("--partition", metavar="patterns", help=argparse.SUPPRESS)
    parser.epilog = (
        "--reduce and --partition take lists, such as tree,star, and the study compares their members. "
        "With --target-accuracy, so does --batch."
    )


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    if arguments.team:
        raise InputError(
            "`study` starts the ranks of each point itself, so it cannot run under a launcher. Run it as one plain "
            'process, and name the launcher to it: parallel-nn study ... --ranks 2,4 --launcher "srun --mpi=pmi2".'
        )
    study = StudySettings.pick(vars(arguments))
    command = _command(arguments)
    arguments.partition = None
    if study.target_accuracy:
        arguments.batch = None  # each batch is a series of its own
    else:
        study = replace(study, batch=None)
        if arguments.test:
            console.note("Without --target-accuracy a study only times the training, so --test is not read.")
        arguments.test = None

    from parallel_nn.studies.analysis.summary import summarise
    from parallel_nn.studies.measure.runner import StudyRunner

    runner = StudyRunner(study, arguments.out, overwrite=arguments.overwrite, tell=console.listen)
    settings, data, origin = _read(arguments, study, console)
    runner.run(arguments.model, settings, data, replace(origin, command=command))

    from parallel_nn.reports.studies import write_study_files

    summary = summarise(arguments.out)
    write_study_files(arguments.out, summary)
    show(summary, console)
    console.say(f"The page, figures and tables are in {arguments.out}.")
    runner.require_no_failure()
    return summary.to_json()


def _command(arguments: argparse.Namespace) -> str:
    from parallel_nn.reports.commands import command

    names = [*settings_class(arguments.model).kinds(), *DataSettings.kinds(), "test", *StudySettings.kinds(), "out"]
    return command(["study", arguments.model, arguments.data], {name: vars(arguments).get(name) for name in names})


def _read(arguments: argparse.Namespace, study: StudySettings, console: Console) -> tuple[ModelSettings, Split, Origin]:
    from parallel_nn.studies.records import Origin

    began = perf_counter()
    settings, data = options.training_data(arguments, console)
    if study.target_accuracy and data.test is None:
        console.note(f"No test patterns were named, so the accuracy is that of --holdout {HOLDOUT}.")
        arguments.holdout, began = HOLDOUT, perf_counter()
        settings, data = options.training_data(arguments, console)
    reading = changed(DataSettings.pick(vars(arguments)))
    return settings, data, Origin(arguments.data, reading, perf_counter() - began, arguments.test)


def show_target(target: TargetFigures, console: Console) -> None:
    for each in target.batches:
        found = f"{each.epochs} epoch(s), {each.steps:,} steps, {each.accuracy:.1%}" if each.epochs else "not reached"
        console.say(f"Batch {each.batch} to {target.accuracy:.1%}, measured: {found}.")
    for name, choice in [("Soonest", target.soonest), ("Cheapest", target.cheapest)]:
        if choice:
            cost = f"{cell(choice.seconds)} s and {cell(choice.core_hours)} core-hours"
            console.say(f"{name}: batch {choice.batch} on {choice.ranks} rank(s), {cost}: {shlex.join(choice.options)}")


def show(summary: Summary, console: Console) -> None:
    from parallel_nn.reports import study_tables

    timed = f"recall of {summary.points[0].patterns:,} probes"
    if summary.phase != "recall":
        timed = f"{'storing' if summary.phase == 'store' else 'training'}; steps a run: {summary.steps:,}"
    level = f" [{summary.confidence:.0%} confidence]" if summary.confidence else ""
    console.say(f"{summary.scaling} scaling of {timed}; medians{level}")
    console.table(*study_tables.short(summary, with_intervals=("seconds", "speedup")))
    console.say()
    for series in summary.series:
        found = series.optimal_ranks
        counts = [f"measured {study_tables.measured(found)}", f"predicted {study_tables.predicted(found)}"]
        if found.closed_form:
            counts.append(f"with enough cores {found.with_enough_cores} (closed form {found.closed_form:.1f})")
        console.say(f"Optimal ranks ({series.name}): {'; '.join(counts)}.")
    if summary.target:
        show_target(summary.target, console)
    console.say(f"{summary.recommendation.advice} {summary.recommendation.reason}")
    console.note(*summary.warnings)
    result = study_tables.result_name(summary)
    if summary.identical_weights:
        console.say(f"Every run gave the sequential run's {result}, bit for bit.")
    else:
        console.note(f"Some runs did NOT give the sequential run's {result}. Did they run on other CPUs or versions?")
