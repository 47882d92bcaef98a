"""The commands, and what they all share: --json, one message for an error, and the exit status."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from parallel_nn import __doc__ as summary
from parallel_nn import __version__
from parallel_nn.cli import streams
from parallel_nn.cli.console import Console
from parallel_nn.cluster.launch import signals
from parallel_nn.errors import ForeseenError, InputError, JobError, Stopped

COMMANDS = {
    "demo": "Train, recall and measure the speed-up on the embedded digits.",
    "train": "Train a model and write its run file.",
    "predict": "Give a trained model's answer for each pattern.",
    "assess": "Score a trained model on labelled data.",
    "recall": "Restore patterns from an associative memory.",
    "forecast": "Continue a series.",
    "study": "Measure the speed-up over rank counts, beside the cost model's.",
    "plan": "Predict from a study how many ranks a cluster should be asked for.",
    "compare": "Train every model that suits the data, on the same split.",
    "sweep": "Search for good settings, a whole training on each rank, and train the winner.",
    "prepare": "Write data as one HDF5 file that ranks can map.",
    "report": "Write an HTML page on a run or a study.",
    "export": "Write a trained Elman network as ONNX.",
    "doctor": "Check MPI, the cores and the kernels, and give the cure for each fault.",
}
"""Command NAME is the module `cli/NAME.py`, with `declare(parser)` and `run(arguments, console)`."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)
        self.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="Print the result as one JSON object."
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def run_command(words: Sequence[str], team: Any = None) -> int:
    """Run a command line and return its exit status. Under a launcher, this process is the master of `team`."""
    with streams.guarded() as output:
        return _run(words, team, output)


def _run(words: Sequence[str], team: Any, output: streams.Stream) -> int:
    console = Console(as_json="--json" in words)
    name = next((word for word in words if not word.startswith("-")), None)
    try:
        with signals.handled(_interrupt), console:
            arguments = _parser(name).parse_args(words or ["--help"], argparse.Namespace(team=team))
            result = import_module(f"parallel_nn.cli.{name}").run(arguments, console)
            console.result(result)
    except SystemExit as done:  # --help and --version
        return int(done.code or 0)
    except (ForeseenError, KeyboardInterrupt, MemoryError) as error:
        foreseen = _foreseen(error, name)
        if team and team.engaged:
            raise foreseen from None
        console.error(foreseen)
        return foreseen.exit_status
    if output.failure:
        if not isinstance(output.failure, BrokenPipeError):  # that reader has seen enough, as with `| head`
            console.note(f"The result could not be printed ({output.failure.strerror}).")
        if not getattr(arguments, "out", None):  # printing was all that the command was for
            return 1
    return result.get("exit_status", 0)


def _interrupt(*_: Any) -> NoReturn:
    raise KeyboardInterrupt


def _foreseen(error: BaseException, command: str | None) -> ForeseenError:
    if isinstance(error, ForeseenError):
        return error
    if isinstance(error, MemoryError):
        return JobError(f"Memory ran out ({error}). Use a smaller model, or map the data with `parallel-nn prepare`.")
    if command in ("train", "study", "sweep"):
        return Stopped("Interrupted. What was saved earlier is unharmed.")
    return JobError("Interrupted.")


def _parser(chosen: str | None) -> Parser:
    parser = Parser(prog="parallel-nn", description=summary)
    parser.add_argument("--version", action="version", version=f"parallel-nn {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, description in COMMANDS.items():
        command = commands.add_parser(name, help=description, description=description)
        if name == chosen:
            import_module(f"parallel_nn.cli.{name}").declare(command)
    return parser
