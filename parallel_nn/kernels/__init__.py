"""Hot loops. The only importer of numba.

A kernel module is loaded, and compiled if need be, when it is first used as `kernels.NAME`. So a process that only
describes a model, or whose model needs no kernel, never pays for numba.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
