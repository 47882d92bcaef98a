"""The decorators that turn a function into machine code, once per CPU model and version of the source."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import binding
from numba import config, types

from parallel_nn.kernels import cache, numba_internals

Function = TypeVar("Function", bound=Callable[..., Any])
"""A compiled function has its source's signature, so the type checker checks every call."""

FEATURES: str = numba_internals.cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
OPTIONS = {"nogil": True, "error_model": "numpy", **numba_internals.known_options(no_cfunc_wrapper=True, _nrt=False)}
"""Kernels allocate nothing, so views need no reference counts. Without the GIL, the heartbeat goes on beside them."""

_DISPATCHERS: list[Any] = []
"""They own the machine code."""


def has(feature: str) -> bool:
    """Whether the kernels may use an extension of the instruction set."""
    return f"+{feature}" in FEATURES.split(",")


def array(dtype: Any, dimensions: int, layout: str = "C", *, writes: bool = False) -> Any:
    """The type of an array argument. Layout "A" takes any strides."""
    return types.Array(dtype, dimensions, layout, readonly=not writes)


def named_tuple(kind: Any, **members: Any) -> Any:
    """The type of a named tuple. numba converts none of its members, so its kernel cannot be `checked`."""
    return types.BaseTuple.from_types([members[name] for name in kind._fields], kind)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, as part of them."""
    return numba.njit(**numba_internals.known_options(no_cpython_wrapper=True), **OPTIONS)(function)


def kernel(*arguments: Any, checked: bool = True) -> Callable[[Function], Function]:
    """Compile a function now, for exactly these argument types, or load it from the cache.

    numba writes its cache without a lock. So each process compiles into a folder of its own and publishes it by
    rename: any number of ranks may compile at once, on any file system, and none waits for another. A kernel
    whose files are damaged is compiled again.

    Unless `checked`, a call does not look at its arguments' types, which takes numba a microsecond or two for each
    named tuple. That is for kernels which run many times a step, on buffers of the model's own making.
    """

    def decorate(function: Function) -> Function:
        _DISPATCHERS.append(compiled := compile_once(function))
        return compiled if checked else compiled.get_overload(arguments)

    def compile_once(function: Function) -> Any:
        folder = cache.root() / f"{function.__name__}-{_fingerprint(function.__module__)}"
        if cache.is_sound(folder):
            return _compile(function, arguments, folder)
        while cache.ANNOUNCE:
            cache.ANNOUNCE.pop()()
        private = cache.private_folder()
        compiled = _compile(function, arguments, private)
        cache.publish(private, folder)
        return compiled

    return decorate


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...], folder: Path) -> Any:
    with numba_internals.compiler_lock():
        usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            dispatcher = numba.njit(cache=True, **OPTIONS)(function)
        finally:
            config.CACHE_DIR = usual
        if not numba_internals.load_cached(dispatcher, arguments):
            dispatcher.compile(arguments)
    dispatcher.disable_compile()
    return dispatcher


@functools.cache
def _fingerprint(module: str) -> str:
    """All that a module's machine code depends on, including the modules that it draws on, which numba overlooks."""
    sources = sorted(_sources(module, set()))
    stamps = [(source, Path(source).stat().st_mtime_ns, Path(source).stat().st_size) for source in sources]
    cpu = config.CPU_NAME or binding.get_host_cpu_name()
    return hashlib.sha256(repr((stamps, cpu, FEATURES, numba.__version__, sys.version)).encode()).hexdigest()[:16]


def _sources(module: str, found: set[str]) -> set[str]:
    source = inspect.getfile(sys.modules[module])
    if source not in found:
        found.add(source)
        for value in list(vars(sys.modules[module]).values()):
            origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
            if isinstance(origin, str) and origin.startswith("parallel_nn.kernels."):
                _sources(origin, found)
    return found
