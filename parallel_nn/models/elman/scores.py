"""The running losses of an epoch, and what they say: the best weights so far, a time to stop, or divergence."""

import math
from dataclasses import astuple, dataclass, field

import numpy as np

from parallel_nn.models.patterns import Array

BLOW_UP = 100
"""An epoch whose loss is this many times the untrained network's has diverged."""


@dataclass
class Scores:
    first_loss: float = math.nan
    best_loss: float = math.inf
    """The least validation loss of any epoch."""
    stale_epochs: float = 0
    tallies: list[float] = field(default_factory=lambda: [0.0] * 6)
    """Loss, weight and weight classified right, summed over this epoch's training and then its validation."""

    @classmethod
    def restored(cls, stored: Array | None) -> "Scores":
        if stored is None:
            return cls()
        first_loss, best_loss, stale_epochs, *tallies = stored.tolist()
        return cls(first_loss, best_loss, stale_epochs, tallies)

    def stored(self) -> Array:
        return np.array([*astuple(self)[:3], *self.tallies])

    def add(self, tallies: list[float], learning: bool, starts_epoch: bool) -> None:
        if starts_epoch:
            self.tallies = [0.0] * 6
        for place, value in enumerate(tallies, 0 if learning else 3):
            self.tallies[place] += value
        if math.isnan(self.first_loss) and tallies[1]:
            self.first_loss = tallies[0] / tallies[1]

    def has_blown_up(self) -> bool:
        return self.tallies[0] > BLOW_UP * max(self.first_loss, 1) * self.tallies[1]

    def improved(self) -> bool:
        """Whether the epoch that has just ended validated best. Call it once an epoch."""
        loss = self.tallies[3] / (self.tallies[4] or 1)
        self.stale_epochs = 0 if loss < self.best_loss else self.stale_epochs + 1
        self.best_loss = min(loss, self.best_loss)
        return self.stale_epochs == 0

    def figures(self, classifying: bool) -> dict[str, float]:
        figures = {}
        for prefix, (loss, weight, right) in (("train", self.tallies[:3]), ("validation", self.tallies[3:])):
            if weight:
                figures[f"{prefix}_loss"] = loss / weight
                figures |= {f"{prefix}_accuracy": right / weight} if classifying else {}
        return figures
