"""All printing. Results go to standard output; notes, progress and errors to standard error."""

import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from parallel_nn.cluster.events import Note, Progress
from parallel_nn.errors import ForeseenError, Stopped, spelt

LOG_SECONDS = 1.0


class Console:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self._bar: Any = None
        self._logged = (0, time.monotonic())

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, *_: object) -> None:
        self._close_bar()

    def say(self, text: str = "") -> None:
        """A line of the result, for people. With --json it is left out, as are `figures` and `table`."""
        self._close_bar()
        if not self.as_json:
            print(_printable(text))

    def figures(self, figures: Mapping[str, Any]) -> None:
        """Each plain value on a line of its own."""
        plain = {name: value for name, value in figures.items() if not isinstance(value, list | dict | Iterator)}
        for name, value in plain.items():
            self.say(f"{name.replace('_', ' '):{max(map(len, plain))}}  {cell(value)}")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        lines = [[cell(value) for value in row] for row in [header, *rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for first, *others in lines:
            self.say("  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip())

    def result(self, result: Mapping[str, Any]) -> None:
        self._close_bar()
        if self.as_json:
            for piece in _json_pieces(result):
                sys.stdout.write(piece)
        sys.stdout.flush()

    def note(self, *texts: str) -> None:
        for text in texts:
            print(f"note: {_printable(spelt(text))}", file=sys.stderr, flush=True)

    def error(self, error: ForeseenError) -> None:
        self._close_bar()
        print(f"{'stopped' if isinstance(error, Stopped) else 'error'}: {_printable(str(error))}", file=sys.stderr)
        self.result({"error": str(error), "exit_status": error.exit_status})

    def listen(self, event: Note | Progress) -> None:
        """The listener of a job: a progress bar on a terminal, and plain lines in a log."""
        if isinstance(event, Note):
            self.note(event.text)
            return
        figures = [f"{name.replace('_', ' ')} {cell(value)}" for name, value in event.figures.items()]
        text = "  ".join([f"{event.unit} {event.epoch}/{event.epochs}", *figures])
        if sys.stderr.isatty():
            self._draw(text, event)
            return
        epoch, since = self._logged[0], time.monotonic() - self._logged[1]
        tenth = event.epoch >= epoch + max(1, event.epochs // 10)
        if tenth or event.step == event.steps or since > (LOG_SECONDS if event.epoch > epoch else 30 * LOG_SECONDS):
            self._logged = event.epoch, time.monotonic()
            steps = f"step {event.step}/{event.steps}  " if event.unit == "epoch" else ""
            print(steps + text, file=sys.stderr, flush=True)

    def _draw(self, text: str, event: Progress) -> None:
        if self._bar is None:
            from rich import console, progress

            columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
            terminal = console.Console(stderr=True)
            # No refreshing thread: in the sequential run it would take the GIL from the training loop.
            self._bar = progress.Progress(
                *columns, "{task.description}", console=terminal, auto_refresh=False, transient=True
            )
            self._bar.add_task(text)
            self._bar.start()
        self._bar.update(0, description=text, completed=event.step, total=event.steps)
        if time.monotonic() - self._logged[1] > 0.2:
            self._logged = event.epoch, time.monotonic()
            self._bar.refresh()

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    return "-" if value is None else str(value)


def _printable(text: str) -> str:
    """Users' file and class names cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _json_pieces(result: Mapping[str, Any]) -> Iterator[str]:
    """One line of JSON. A value that is an iterator, of lists of plain numbers, is never held whole."""
    yield "{"
    for place, (name, value) in enumerate(result.items()):
        yield f"{', ' if place else ''}{json.dumps(str(name))}: "
        if isinstance(value, Iterator):
            yield "["
            yield from (f"{', ' if number else ''}{json.dumps(row)}" for number, row in enumerate(value))
            yield "]"
        else:
            yield json.dumps(_finite(value))
    yield "}\n"


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, and no NumPy types."""
    if isinstance(value, Mapping):
        return {str(name): _finite(member) for name, member in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_finite(member) for member in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
