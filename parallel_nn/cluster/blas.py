"""Holding BLAS to one thread, as it is on every rank: its bits change with the number of threads."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_holders = 0
_restoring = ExitStack()
_limited: set[bool] = set()
"""The arguments of `_libraries` for which `_restoring` knows the earlier counts."""


@contextmanager
def one_thread() -> Iterator[None]:
    """The count belongs to the whole process. So it is restored only when the last of several threads leaves."""
    global _holders
    with _lock:
        with_scipy = "scipy.linalg" in sys.modules
        limit = _libraries(with_scipy).limit(limits=1, user_api="blas")
        if with_scipy not in _limited:
            _limited.add(with_scipy)
            _restoring.callback(limit.restore_original_limits)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limited.clear()
                _restoring.close()


@cache
def _libraries(with_scipy: bool) -> Any:
    """Looking for the libraries is slow, so it is done again only when SciPy has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
