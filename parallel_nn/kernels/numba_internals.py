"""The shortcuts that rest on numba's private names. Each gives way to the public, slower way if its name is gone."""

import threading
from contextlib import AbstractContextManager
from pkgutil import resolve_name
from typing import Any

from llvmlite import binding

_OWN_LOCK = threading.RLock()


def _private(name: str) -> Any:
    """What "module:name" under numba.core stands for, or None."""
    try:
        return resolve_name(f"numba.core.{name}")
    except (ImportError, AttributeError):
        return None


def cpu_features() -> str:
    """The extensions that numba compiles for, as "+avx2,-avx512f,...". It may leave out some of the CPU's."""
    chosen = _private("codegen:get_host_cpu_features")
    return chosen() if chosen else binding.get_host_cpu_features().flatten()


def known_options(**options: bool) -> dict[str, bool]:
    """Those of some undocumented options of `njit` that this numba has. Each only spares time."""
    known = _private("cpu:CPUTargetOptions")
    return {name: value for name, value in options.items() if hasattr(known, name)}


def compiler_lock() -> AbstractContextManager[Any]:
    """Keeps other threads from compiling: the user's own numba code too, if numba's lock is there."""
    return _private("compiler_lock:global_compiler_lock") or _OWN_LOCK


def load_cached(dispatcher: Any, arguments: tuple[Any, ...]) -> bool:
    """Load a function's cached machine code, and tell whether that worked.

    The public `dispatcher.compile` does so too, but first imports the whole compiler: half of a short command's time.
    """
    try:
        if cached := dispatcher._cache._load_overload(arguments, dispatcher.targetctx):
            dispatcher.add_overload(cached)
    except (AttributeError, TypeError):
        return False
    return bool(cached)
