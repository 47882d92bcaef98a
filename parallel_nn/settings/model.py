"""What every model can be told."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.settings.options import Settings, option

Task = Literal["classify", "regress", "forecast", "store"]
"""What the data is for. "store" is an associative memory's: labels are kept if there are any."""


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """Settings that decide the weights' bits. The number of ranks is never among them."""

    seed: int = option(0, "Seed of every random choice.", least=0, below=2**63)
    lanes: int | None = option(
        None, "Fixed shares of the patterns; at most this many ranks can split them.", least=1, most=2**16
    )

    @property
    def purpose(self) -> Task:
        """What the model needs of its data."""
        return "classify"
