"""Loading a module of kernels in such a way that a stop signal need not wait for the compiler.

Python runs signal handlers only between two of its own instructions, and one call into LLVM can take seconds. So a
thread loads the module, while the caller waits for it in short naps.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

from parallel_nn.errors import Stopped

NAP_SECONDS = 0.05
PATIENCE_SECONDS = 0.5
"""How long a load may go on after a request to stop. Kernels that are compiled already load within that."""

_stop_asked: ContextVar[Callable[[], bool]] = ContextVar("stop_asked", default=lambda: False)


class _Loader(threading.Thread):
    def __init__(self, module: str) -> None:
        super().__init__(name=f"loading {module}", daemon=False)
        self._module = module
        self.loaded: Future[ModuleType] = Future()

    def run(self) -> None:
        try:
            self.loaded.set_result(import_module(self._module))
        except BaseException as error:
            self.loaded.set_exception(error)


def load(module: str) -> ModuleType:
    """Import a module, which compiles its kernels unless they are in the cache."""
    if isinstance(threading.current_thread(), _Loader):
        return import_module(module)
    loader, overdue = _Loader(module), 0.0
    loader.start()
    # Not `join`: when Ctrl-C interrupts that, Python 3.11 takes the thread for finished.
    while wait([loader.loaded], NAP_SECONDS).not_done:
        overdue += NAP_SECONDS if _stop_asked.get()() else 0.0
        if overdue > PATIENCE_SECONDS:
            raise Stopped("The run was stopped while its kernels were compiled. What was saved earlier is unharmed.")
    return loader.loaded.result()


@contextmanager
def giving_up_when(stop_asked: Callable[[], bool]) -> Iterator[None]:
    """Within the block, `load` raises `Stopped` soon after `stop_asked()` turns true."""
    token = _stop_asked.set(stop_asked)
    try:
        yield
    finally:
        _stop_asked.reset(token)


def is_unfinished() -> bool:
    """Whether a load that was given up still runs. Python would wait for it before it exits."""
    return any(isinstance(thread, _Loader) and not thread.loaded.done() for thread in threading.enumerate())
