"""What goes with a forecast's patterns: how to read the network's outputs, and what to hold them against."""

from dataclasses import dataclass

import numpy as np

from parallel_nn.data.forecasts.recipe import Rule
from parallel_nn.models.patterns import Array


@dataclass(frozen=True)
class Origins:
    """Arrays are (origins, steps ahead, targets), or can be broadcast to that."""

    truth: Array
    """NaN where a row lacks a target, or lies beyond its series' end."""
    baselines: dict[Rule, Array]
    """The last value, and the last season of each period."""
    scale: Array
    """The usual change in each origin's recent past."""
    reference: Array | None = None
    """The rule's forecast, from which the outputs are measured in units of the scale. None if they are forecasts."""
    least: Array | float = -np.inf

    def forecasts(self, outputs: Array) -> Array:
        """The forecasts, in the targets' own units, that the network's outputs for these patterns stand for."""
        if self.reference is None:
            return outputs[:, None]
        return np.maximum(self.least, self.reference + self.scale * outputs[:, -self.reference.shape[1] :])

    def best_baseline(self) -> Rule:
        return min(self.baselines, key=lambda rule: float(np.nansum((self.baselines[rule] - self.truth) ** 2)))
