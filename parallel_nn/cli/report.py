"""parallel-nn report RUN.h5 | FOLDER --out FILE.html"""

import argparse
from pathlib import Path
from typing import Any

from parallel_nn.cli.console import Console
from parallel_nn.errors import InputError
from parallel_nn.storage import files


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="RUN.h5|FOLDER", help="A run file, or a study's folder.")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.html", help="The page, with all it shows.")
    parser.add_argument("--data", metavar="DATA", help="A run's test data, if it is no longer where `train` found it.")
    parser.add_argument("--overwrite", action="store_true", help="Replace the page if it exists.")


def run(arguments: argparse.Namespace, console: Console) -> dict[str, Any]:
    source, out = arguments.source, arguments.out
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a run file, or a study's folder.")
    files.require_distinct(out, source)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML page, and {out} is not named as one. End the name with .html.")
    is_study = source.is_dir()
    is_its_own_page = is_study and out.resolve() == source.resolve() / "report.html"
    if is_study and arguments.data:
        raise InputError(f"--data gives a run's test data, and {source} is a study. Leave it out.")
    with files.owning(out, overwrite=arguments.overwrite or is_its_own_page, tell=console.note):
        if is_study:
            from parallel_nn.reports.studies import write_study_page
            from parallel_nn.studies.analysis.summary import summarise

            write_study_page(out, summarise(source))
        else:
            _report_run(source, out, arguments.data, console)
    console.say(f"Wrote {out}.")
    return {"report": str(out), "kind": "study" if is_study else "run"}


def _report_run(source: Path, out: Path, data: str | None, console: Console) -> None:
    from parallel_nn.reports.runs import write_run_page
    from parallel_nn.storage.runs import read_run

    console.note(*write_run_page(out, read_run(source), source, data))
