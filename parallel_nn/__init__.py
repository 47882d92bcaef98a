"""Elman networks and associative memories on MPI ranks, with the same bits at any rank count."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from parallel_nn.errors import InputError

if TYPE_CHECKING:
    from parallel_nn.estimators.classical import BayesClassifier, LinearClassifier
    from parallel_nn.estimators.elman import ElmanClassifier, ElmanRegressor
    from parallel_nn.estimators.loading import from_torch, load
    from parallel_nn.estimators.memories import HopfieldNetwork, SynergeticClassifier

__version__ = "0.2.0"
__all__ = [
    "BayesClassifier",
    "ElmanClassifier",
    "ElmanRegressor",
    "HopfieldNetwork",
    "InputError",
    "LinearClassifier",
    "SynergeticClassifier",
    "from_torch",
    "load",
]


if not TYPE_CHECKING:  # a checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> Any:
        """The estimators need scikit-learn, which commands and slaves must not pay for."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("parallel_nn.estimators.loading"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
