"""SIGUSR1, SIGTERM and Ctrl-C, which all mean "stop"."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from parallel_nn.errors import Stopped

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class StopRequest:
    """A signal handler that only remembers the signal, so the training loop can stop between two steps."""

    asked = False

    def __call__(self, *_: Any) -> None:
        self.asked = True

    def is_asked(self) -> bool:
        return self.asked


def handle(handler: Callable[..., None]) -> dict[Any, Any]:
    """Install a handler for the stop signals, and return the earlier ones."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: signal.signal(number, handler) for number in STOP_SIGNALS}


def ignore() -> None:
    """Ignore the stop signals for good. Unlike a handler, this lasts while Python ends."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def handled(handler: Callable[..., None]) -> Iterator[None]:
    earlier = handle(handler)
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous or signal.SIG_DFL)


@contextmanager
def first_interrupt(stop: StopRequest) -> Iterator[None]:
    """Turn the first Ctrl-C into a request to stop, unless the program has a handler of its own for it.

    A second one raises KeyboardInterrupt at once. So does the first, if the block is `Stopped` with nothing to show.
    """
    usual = signal.default_int_handler
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def remember(*_: Any) -> None:
        signal.signal(signal.SIGINT, usual)
        stop()

    signal.signal(signal.SIGINT, remember)
    try:
        yield
    except Stopped:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, usual)


@contextmanager
def postponed() -> Iterator[None]:
    """Hold stop signals back until the end of the block, so that none falls between a start and its clean-up."""
    numbers: list[int] = []
    try:
        with handled(lambda number, _: numbers.append(number)):
            yield
    finally:
        if numbers:
            signal.raise_signal(numbers[0])
