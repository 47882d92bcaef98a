"""What every model can be told."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from parallel_nn.settings.options import Settings, option

Task = Literal["classify", "classify-steps", "regress", "forecast", "store"]
"""What the data is for. "store" is an associative memory's: labels are kept if there are any."""


Open = TypeVar("Open", covariant=True)
"""What a setting holds while it is left for the data to decide.

Settings as the user gives them are `ElmanSettings[None]`. Once a model has filled in its defaults they are
`ElmanSettings[Never]`, in which the type checker knows every such setting to have a value. A setting whose None is
a choice of its own, and is never filled in, is declared `| None`.
"""


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings, Generic[Open]):
    """Settings that decide the weights' bits. The number of ranks is never among them."""

    FORMAT_1: ClassVar[dict[str, Any]] = {}
    """For each setting that run files of format 1 lack, the value with which they were trained."""

    seed: int = option(0, "Seed of every random choice.", least=0, below=2**63)
    lanes: int | Open = option(
        None, "Fixed shares of the patterns; at most this many ranks can split them.", least=1, most=2**16
    )

    @property
    def purpose(self) -> Task:
        """What the model needs of its data."""
        return "classify"
