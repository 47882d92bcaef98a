"""parallel-nn sweep MODEL DATA --out FOLDER"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError, setting
from parallel_nn.jobs.sweeping import space
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.settings.sweeping import USUAL_MEMBERS, SweepSettings
from parallel_nn.storage import files

if TYPE_CHECKING:
    from parallel_nn.reports.sweeps import SweepReport

PRINTED_TRIALS = 12


def declare(parser: argparse.ArgumentParser) -> None:
    options.add_models(parser, _declare_for_model)


def _declare_for_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="For the winner, table and page.")
    parser.add_argument(
        "--vary",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="A setting with its values, or with a range such as 0.001..0.03. Default: what suits the model and data.",
    )
    parser.add_argument("--test", metavar="DATA", help="Data to score the winner on, once.")
    if parser.prog.endswith("elman"):
        parser.add_argument("--validate-on", metavar="DATA", help="Your own data to score the trials on.")
    parser.add_argument("--overwrite", action="store_true", help="Start anew, and do not go on from the folder.")
    options.add_ranks(parser)
    options.add_settings(parser, SweepSettings, "the sweep")
    options.add_settings(parser, RunSettings, "running")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    given, kind = options.typed(arguments), settings_class(arguments.model)
    sweeping, running, placement = _sweep_settings(arguments), RunSettings.pick(given), options.placement(arguments)
    seed, axes = kind.pick(given).seed, space.parsed(arguments.vary, kind, given)
    trials = space.trials_of(axes, sweeping.trials, seed) if axes else None

    from parallel_nn.jobs.sweeping import search
    from parallel_nn.jobs.sweeping.defaults import default_trials
    from parallel_nn.jobs.sweeping.fits import Fitter, held_out
    from parallel_nn.jobs.sweeping.folds import folds_for
    from parallel_nn.jobs.training import untrained
    from parallel_nn.reports.sweeps import SweepReport
    from parallel_nn.storage.runs import Sources
    from parallel_nn.storage.sweeps import BEST, FILES

    out = arguments.out
    with files.making_folder(out), files.owning(out / BEST, overwrite=True, tell=console.note) as claim:
        settings, data = options.training_data(arguments, console)
        files.require_all_distinct([out / name for name in FILES], data.files)
        trials = trials or default_trials(untrained(arguments.model, settings, data), given, sweeping.trials)
        folds = folds_for(arguments.data, DataSettings.pick(given), settings, data, sweeping.folds)
        fitter = Fitter(arguments.model, settings, trials, folds, running, keeps_answers=sweeping.combine != 1)
        split = options.split_as_typed(arguments, None)
        searched, winner = search.sweep(
            *(fitter, data, sweeping, claim, out),
            overwrite=arguments.overwrite,
            sources=Sources(arguments.data, arguments.test, **split, validate_on=given.get("validate_on")),
            placement=placement,
            listener=console.listen,
        )
        report = SweepReport(searched, winner, out)
        report.write([len(held_out(fold).patterns) for fold in folds])
    return _say(report, console)


def _sweep_settings(arguments: argparse.Namespace) -> SweepSettings:
    """Whoever names the settings to vary wants to know the best, and so gets no ensemble unasked."""
    settings, can_combine = SweepSettings.pick(vars(arguments)), arguments.model == "elman"
    if (settings.combine or 1) > 1 and not can_combine:
        raise InputError(f"Only Elman networks make an ensemble. Leave out {setting('combine')}.")
    return replace(settings, combine=settings.combine or (USUAL_MEMBERS if can_combine and not arguments.vary else 1))


def _say(report: "SweepReport", console: Console) -> dict[str, Any]:
    from parallel_nn.storage.sweeps import BEST, PAGE, TABLE

    figures, rows = report.figures(), [report.row(standing) for standing in report.standings[:PRINTED_TRIALS]]
    console.table(
        ["options", "trial", report.measure, "95% interval", "status"], ([row[1], row[0], *row[2:]] for row in rows)
    )
    if len(rows) < figures["trials"]:
        console.say(f"... and {figures['trials'] - len(rows):,} more in {TABLE}.")
    if failed := next((standing for standing in report.standings if standing.reason), None):
        console.note(f"{figures['failed_trials']:,} trial(s) failed, such as trial {failed.trial}: {failed.reason}")
    console.say()
    console.figures({name: value for name, value in figures.items() if name not in ("command", "out")})
    console.say(f"\nWrote {report.folder / BEST} and {report.folder / PAGE}. To train the winner again:")
    console.say(f"  {report.command}")
    return figures
