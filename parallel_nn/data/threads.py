"""Decoding the parts of some data on several threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from parallel_nn.resources.cores import usable_cores

_THREADED_BYTES = 2**23
_MOST_THREADS = 3
"""For a table. More would wait for the one that reads the file, and each holds several pieces."""
Part = TypeVar("Part")
Result = TypeVar("Result")


def threads_for(size: int) -> int:
    """The threads that pay for a table of so many bytes."""
    return 1 if size < _THREADED_BYTES else min(usable_cores(), _MOST_THREADS)


def in_order(decode: Callable[[Part], Result], parts: Iterable[Part], threads: int) -> Iterator[Result]:
    """Each part's result, in order, with only a few in hand at a time. One thread is the caller's own."""
    if threads == 1:
        yield from map(decode, parts)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for part in parts:
            pending.append(pool.submit(decode, part))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
