"""parallel-nn study MODEL DATA --out FOLDER"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.study import StudySettings

if TYPE_CHECKING:
    from parallel_nn.studies.analysis.figures import Summary


def declare(parser: argparse.ArgumentParser) -> None:
    options.add_models(parser, _declare_for_model)


def _declare_for_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FOLDER", help="A new study's folder, or one to add to."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace the folder's study.")
    parser.add_argument(
        "--dedicated-master",
        nargs="?",
        const="yes",
        metavar="no,yes",
        help="The master takes no patterns; `no,yes` compares both ways.",
    )
    # Habits from `train`: -n is the rank count, a study always resumes, and test data is not needed.
    parser.add_argument("-n", dest="ranks", help=argparse.SUPPRESS)
    parser.add_argument("--test", dest="unused_test", help=argparse.SUPPRESS)
    parser.add_argument("--resume", action="store_true", help=argparse.SUPPRESS)
    options.add_settings(parser, StudySettings, "the study", skip=("partition", "dedicated_master"))
    # A model's own --partition, which is declared after this one, takes its place.
    parser.conflict_handler = "resolve"
    parser.add_argument("--partition", metavar="patterns", help=argparse.SUPPRESS)
    parser.epilog = "--reduce and --partition take lists, such as tree,star, and the study compares their members."


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    if arguments.team:
        raise InputError(
            "`study` starts the ranks of each point itself, so it cannot run under a launcher. Run it as one plain "
            'process, and name the launcher to it: parallel-nn study ... --ranks 2,4 --launcher "srun --mpi=pmi2".'
        )
    study = StudySettings.pick(vars(arguments))
    arguments.partition = None

    from parallel_nn.studies.analysis.summary import summarise
    from parallel_nn.studies.measure.runner import StudyRunner

    runner = StudyRunner(study, arguments.out, overwrite=arguments.overwrite, tell=console.listen)
    settings, data = options.training_data(arguments, console)
    if arguments.unused_test:
        console.note("A study only times the training, so --test is not read.")
    runner.run(arguments.model, settings, data, arguments.data)

    from parallel_nn.reports.studies import write_study_files

    summary = summarise(arguments.out)
    write_study_files(arguments.out, summary)
    show(summary, console)
    console.say(f"The page, figures and tables are in {arguments.out}.")
    runner.require_no_failure()
    return summary.to_json()


def show(summary: Summary, console: Console) -> None:
    from parallel_nn.reports import study_tables

    console.say(f"{summary.scaling} scaling; steps a run: {summary.steps:,}; medians [95% confidence]")
    console.table(*study_tables.short(summary, with_intervals=("seconds", "speedup")))
    console.say()
    for series in summary.series:
        found = series.optimal_ranks
        counts = [f"measured {study_tables.measured(found)}", f"predicted {study_tables.predicted(found)}"]
        if found.closed_form:
            counts.append(f"with enough cores {found.with_enough_cores} (closed form {found.closed_form:.1f})")
        console.say(f"Optimal ranks ({series.name}): {'; '.join(counts)}.")
    if noisy := study_tables.noise_warning(summary):
        console.note(noisy)
    if summary.identical_weights:
        console.say("Every run gave the sequential run's weights, bit for bit.")
    else:
        console.note("Some runs did NOT give the sequential run's weights. Did they run on other CPUs or versions?")
