"""Holding BLAS to one thread, as it is on every rank: its bits change with the number of threads."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

HELD_FROM_START: list[bool] = []
"""Not empty if the process set BLAS's variables before NumPy was loaded. There is then nothing to look for."""
_lock = threading.Lock()
_holders = 0
_earlier: dict[str, tuple[Any, int]] = {}
"""By its file, each library that is held and the threads that it had."""


@contextmanager
def one_thread() -> Iterator[None]:
    """The count belongs to the whole process. So it is restored only when the last of several threads leaves."""
    global _holders
    with _lock:
        for library in () if HELD_FROM_START else _libraries("scipy.linalg" in sys.modules):
            _earlier.setdefault(library.filepath, (library, library.num_threads))
            _set_threads(library, 1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _earlier and not _holders:
                _set_threads(*_earlier.popitem()[1])


def _set_threads(library: Any, count: int) -> None:
    """Recent threadpoolctl obeys only the first thread that set OpenBLAS's count, until that one gives it up."""
    if library.num_threads == count:
        return
    give_up_control = getattr(library, "clear_controlling_thread", lambda force: None)
    give_up_control(force=True)
    library.set_num_threads(count)
    give_up_control(force=True)


@cache
def _libraries(with_scipy: bool) -> list[Any]:
    """Looking for them is slow, so it is done again only when SciPy has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
