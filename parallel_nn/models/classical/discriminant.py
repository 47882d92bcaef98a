"""A classifier that gives every class a score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import psutil

from parallel_nn.errors import InputError
from parallel_nn.models.classical.features import measured
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import ONE_PASS_LANES, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.tiles import CACHED_VALUES, spans

NEVER = -1e300
"""The score of a class that no pattern has shown yet."""
READING_FLOPS = 100
"""What gathering, converting and centring one value costs, in operations of a large product."""


def lanes_of(patterns: int, least_share: int) -> int:
    """The most lanes, a power of two from 4 up, that leave each a share whose work outweighs its merge."""
    return min(ONE_PASS_LANES, 2 ** max(2, (patterns // least_share).bit_length() - 1))


def require_memory(values: float, what: str, way_out: str) -> None:
    """Refuse a problem that needs this many float64 values at once, if the machine cannot hold them."""
    memory = psutil.virtual_memory().total
    if 8 * values > memory:
        need = f"{8 * values / 2**30:,.0f} GiB, and this machine has {memory / 2**30:,.0f}"
        raise InputError(f"{what} would need about {need}. {way_out}")


class Discriminant(Model):
    """Scores are g(expand(x) - origin). Unless a subclass says otherwise, g(z) = z coefficients + intercepts."""

    block = 2048
    least_block = 64
    """Patterns scored together, at least."""

    def __init__(self, settings: Any, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.inputs = self.width = problem.features(self.name)
        self.weights: Arrays = {}
        self.progress: Arrays = {}

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self.weights, self.progress = (
            {name.removeprefix(group): values for name, values in state.items() if name.startswith(group)}
            for group in ("weights/", "progress/")
        )

    def state(self) -> Arrays:
        groups = {"weights": self.weights, "progress": self.progress}
        return {f"{group}/{name}": values for group, arrays in groups.items() for name, values in arrays.items()}

    def load(self, weights: Mapping[str, Array]) -> None:
        self.weights = dict(weights)

    def expand(self, rows: Array) -> Array:
        """The features (patterns, width) of flat patterns (patterns, inputs)."""
        return rows

    def scores(self, centred: Array) -> Array:
        """(patterns, classes), from features less the origin."""
        return centred @ self.weights["coefficients"] + self.weights["intercepts"]

    def decide(self, scores: Array) -> Array:
        return scores.argmax(axis=-1)

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        """The arrays "prediction" and "scores", which is (patterns, classes)."""
        rows = patterns.flat()
        scores = np.empty((len(rows), self.problem.classes))
        for span in spans(len(rows), self.width, CACHED_VALUES // 2, self.least_block):
            scores[span] = self.scores(measured(self.expand(rows[span]), self.weights["origin"]))
        if not np.isfinite(scores).all():
            number = first + int(np.isfinite(scores).all(axis=1).argmin())
            raise InputError(f"Pattern {number} is so far from the training data that its score overflows. Check it.")
        return {"prediction": self.decide(scores), "scores": scores}
