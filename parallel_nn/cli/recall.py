"""parallel-nn recall RUN.h5 DATA"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parallel_nn.cli import answers, options
from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.settings.data import LaterSettings
from parallel_nn.settings.recall import RecallSettings
from parallel_nn.storage import files

if TYPE_CHECKING:
    from parallel_nn.cluster.running import Placement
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
    with ExitStack() as owned:
        if arguments.out:
            _own_output(arguments, owned, console)
        return _recall(arguments, settings, placement, console)


def _recall(
    arguments: argparse.Namespace, settings: RecallSettings, placement: "Placement", console: Console
) -> dict[str, Any]:
    from parallel_nn.data.loading import load_like
    from parallel_nn.jobs import prediction, recalling
    from parallel_nn.models.model import Recaller
    from parallel_nn.reports.recall_table import Recalled

    trained = answers.open_run(arguments.run, console)
    settings.check_for(trained.model)
    model, classes = prediction.loaded(trained), trained.encoding.classes
    assert isinstance(model, Recaller)
    later = LaterSettings.pick(vars(arguments))
    data = load_like(arguments.data, trained.encoding, "optional", any_length=False, later=later)
    console.note(*data.notes)
    if arguments.out:
        files.require_all_distinct(_replaced(arguments.out), [arguments.run, *data.files])
    found = recalling.recall(
        model,
        data.patterns,
        settings,
        placement=placement,
        class_names=classes,
        details=True,
        listener=console.listen,
        unwanted=_unwanted(arguments.out),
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


def _unwanted(out: Path | None) -> tuple[str, ...]:
    """The large arrays that nothing will show."""
    if out is None:
        return "order_parameters", "original", "probe", "x"
    return ("original",) if _is_arrays(out) else ()


def _is_arrays(out: Path) -> bool:
    return out.suffix.lower() == ".npz"


def _own_output(arguments: argparse.Namespace, owned: ExitStack, console: Console) -> None:
    out: Path = arguments.out
    files.require_distinct(out, arguments.run, arguments.data)
    if _is_arrays(out):
        owned.enter_context(files.owning(out, overwrite=arguments.overwrite, tell=console.note))
        return
    if out.is_file() or (not out.exists() and out.suffix[1:].isalpha()):
        raise InputError(f"--out takes an .npz file or a folder, and {out} is neither. Try {out.with_suffix('.npz')}.")
    files.require_distinct(out / "recalled", arguments.data)
    owned.enter_context(files.making_folder(out))
    # The table stands for the whole folder.
    claim = owned.enter_context(files.owning(out / "outcomes.csv", overwrite=True, tell=console.note))
    if not arguments.overwrite and any(entry.name != claim.workspace.parent.name for entry in out.iterdir()):
        raise InputError(f"The folder {out} is not empty. Pass --overwrite to write into it, or choose another.")


def _replaced(out: Path) -> list[Path]:
    if _is_arrays(out):
        return [out]
    from parallel_nn.reports.recall_folder import earlier_files

    return earlier_files(out)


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
