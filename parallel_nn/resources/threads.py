"""Fixed pieces of work on several threads. The pieces never depend on the threads, so neither do the results."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_allowed = ContextVar("threads", default=1)


@contextmanager
def allowing(count: int) -> Iterator[None]:
    """Let `each` take this many threads when the present thread calls it. Otherwise it takes no other."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


def each(function: Callable[[Piece], Result], pieces: Iterable[Piece]) -> list[Result]:
    """The function's result for every piece, in order. Within a piece, `each` stays on one thread."""
    listed, threads = list(pieces), _allowed.get()
    if threads == 1 or len(listed) < 2:
        return [function(piece) for piece in listed]
    waiting, results = iter(range(len(listed))), {}

    def work() -> None:
        try:
            for number in waiting:
                results[number] = function(listed[number])
        finally:
            list(waiting)  # an error, or Ctrl-C, stops the other threads too

    with allowing(1):
        pool = _pool(threads - 1, os.getpid())
        helpers = [pool.submit(copy_context().run, work) for _ in range(1, min(threads, len(listed)))]
        try:
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
    for helper in started:
        helper.result()
    return [results[number] for number in range(len(listed))]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Kept, since each thread has buffers of its own. A forked process inherits no threads, so it needs another."""
    return ThreadPoolExecutor(threads)
