"""parallel-nn recall RUN.h5 DATA"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import answers, options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.recall import RecallSettings
from parallel_nn.storage import files

if TYPE_CHECKING:
    from parallel_nn.reports.recall_table import Recalled

LISTED = 20
"""Up to this many probes are listed one by one."""


def declare(parser: argparse.ArgumentParser) -> None:
    answers.add_run_and_data(parser)
    parser.add_argument(
        "--out", type=Path, metavar="FILE.npz|FOLDER", help="The results as arrays, or as pictures, plots and a table."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace what --out holds already.")
    options.add_ranks(parser)
    options.add_settings(parser, RecallSettings, "the recall")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    settings, placement = RecallSettings.pick(vars(arguments)), options.placement(arguments)
    if arguments.out:
        _check_output(arguments)

    from parallel_nn.data.loading import load_like
    from parallel_nn.jobs import prediction, recalling
    from parallel_nn.reports.recall_table import Recalled

    trained = answers.open_run(arguments.run, console)
    settings.check_for(trained.model)
    model, classes = prediction.loaded(trained), trained.encoding.classes
    data = load_like(arguments.data, trained.encoding, "optional", any_length=False)
    console.note(*data.notes)
    found = recalling.recall(
        model, data.patterns, settings, placement=placement, class_names=classes, details=True, listener=console.listen
    )
    if blanks := int(found["blank"].sum()):
        first = data.ids[int(found["blank"].argmax())]
        console.note(f"A blank probe has nothing to recall from, and {blanks:,} are blank; the first is {first}.")
    recalled, figures = Recalled(model, data, settings, found), recalling.summary(model, found, data.patterns, classes)
    _show(recalled, figures, console)
    if arguments.out:
        _write(arguments.out, recalled)
        console.say(f"Wrote {arguments.out}.")
        figures["out"] = str(arguments.out)
    return figures


def _is_arrays(out: Path) -> bool:
    return out.suffix.lower() == ".npz"


def _check_output(arguments: argparse.Namespace) -> None:
    out: Path = arguments.out
    files.require_distinct(out, arguments.run, arguments.data)
    if not _is_arrays(out) and (out.is_file() or (not out.exists() and out.suffix[1:].isalpha())):
        raise InputError(f"--out takes an .npz file or a folder, and {out} is neither. Try {out.with_suffix('.npz')}.")
    if _is_arrays(out) or not out.exists():
        files.require_writable(out, overwrite=arguments.overwrite)
        return
    files.require_distinct(out / "recalled", arguments.data)
    files.require_writable(out / "outcomes.csv", overwrite=True)
    if any(out.iterdir()) and not arguments.overwrite:
        raise InputError(f"The folder {out} is not empty. Pass --overwrite to write into it, or choose another.")


def _show(recalled: "Recalled", figures: dict[str, Any], console: Console) -> None:
    if figures["patterns"] <= LISTED:
        columns = recalled.columns()
        console.table(list(columns), zip(*columns.values(), strict=True))
        console.say()
    counts = {name: count for name, count in figures["outcomes"].items() if count or name == "stored"}
    console.figures({"patterns": figures["patterns"], **counts, **figures})


def _write(out: Path, recalled: "Recalled") -> None:
    if _is_arrays(out):
        from parallel_nn.reports.recall_table import write_arrays

        write_arrays(out, recalled)
    else:
        from parallel_nn.reports.recall_folder import write_folder

        write_folder(out, recalled)
