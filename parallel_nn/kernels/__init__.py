"""Hot loops. The only importer of numba.

A kernel module is loaded, and compiled if need be, when it is first used as `kernels.NAME`. So a process that only
describes a model, or whose model needs no kernel, never pays for numba. The type checker sees plain imports.
"""

from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from parallel_nn.kernels import loading

if TYPE_CHECKING:
    from parallel_nn.kernels import compiler as compiler
    from parallel_nn.kernels import random as random
    from parallel_nn.kernels import resizing as resizing
    from parallel_nn.kernels.classical import byte_products as byte_products
    from parallel_nn.kernels.classical import byte_rows as byte_rows
    from parallel_nn.kernels.classical import levels as levels
    from parallel_nn.kernels.classical import perceptron as perceptron
    from parallel_nn.kernels.classical import pieces as pieces
    from parallel_nn.kernels.classical import squares as squares
    from parallel_nn.kernels.classical import unit_rows as unit_rows
    from parallel_nn.kernels.hopfield import bits as bits
    from parallel_nn.kernels.hopfield import blending as blending
    from parallel_nn.kernels.hopfield import blockwise as blockwise
    from parallel_nn.kernels.hopfield import settling as settling
    from parallel_nn.kernels.recurrent import dense as dense
    from parallel_nn.kernels.recurrent import descent as descent
    from parallel_nn.kernels.recurrent import losses as losses
    from parallel_nn.kernels.recurrent import muon as muon
    from parallel_nn.kernels.recurrent import packing as packing
    from parallel_nn.kernels.recurrent import recurrence as recurrence
    from parallel_nn.kernels.recurrent import signals as signals
    from parallel_nn.kernels.simd import products as products
else:

    def __getattr__(name: str) -> ModuleType:
        """The module of that name, from whichever sub-folder holds it."""
        root = Path(__file__).parent
        for source in root.rglob(f"{name}.py"):
            globals()[name] = loading.load(".".join([__name__, *source.relative_to(root).with_suffix("").parts]))
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
