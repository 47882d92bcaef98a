"""What a Hopfield network can be told."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.errors import InputError, setting
from parallel_nn.settings.memory import MemorySettings
from parallel_nn.settings.model import Open, Task
from parallel_nn.settings.options import option

Thresholds = Literal["zero", "midpoint", "banded"]


@dataclass(frozen=True, kw_only=True)
class HopfieldSettings(MemorySettings[Open]):
    rule: Literal["auto", "hebb", "centred", "storkey", "projection", "perceptron", "dense"] = option(
        "auto", "Learning rule. auto takes projection up to a pattern for four neurons, if it recalls them, else dense."
    )
    thresholds: Thresholds | Open = option(
        None, "The neurons' thresholds: midpoint for the centred rule and zero for the others, unless given."
    )
    partition: Literal["patterns", "neurons"] = option(
        "patterns", "What ranks split: the patterns, or the rows of the hebb or centred rule's matrix."
    )
    blocks: int = option(64, f"Fixed blocks of rows for {setting('partition')} neurons.", least=1, most=2**16)
    margin: float = option(10.0, "The field that the perceptron rule wants at each stored pixel.", above=0)
    epochs: int = option(500, "The perceptron rule's passes over the patterns, at most.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rule == "dense" and self.thresholds not in (None, "zero"):
            raise InputError(
                f"The dense rule has no thresholds. Drop {setting('thresholds')} {self.thresholds} or "
                f"{setting('rule')} dense."
            )

    @property
    def purpose(self) -> Task:
        return "store"
