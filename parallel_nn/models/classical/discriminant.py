"""A classifier that gives every class a score."""

from collections.abc import Mapping

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.checking import ArraySpec, Specs, require_arrays
from parallel_nn.models.classical.features import centre, measured
from parallel_nn.models.classical.ranges import Ranges, may_be_faint
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import ONE_PASS_LANES, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.sizes import SCORES_AT_ONCE
from parallel_nn.models.tiles import CACHED_VALUES, spans
from parallel_nn.settings.model import ModelSettings

NEVER = -1e300
"""The score of a class that no pattern has shown yet."""
LARGEST_CHUNK, MANY_INPUTS = 2048, 256
"""With many inputs, half of that chunk is worth a thread, and threads then end more nearly together."""
READING_FLOPS = 100
"""What gathering, converting and centring one value costs, in operations of a large product."""


def lanes_of(patterns: int, least_share: int, fewest: int = 4) -> int:
    """The most lanes, a power of two from `fewest` up, that leave each a share whose work outweighs its merge."""
    return min(ONE_PASS_LANES, max(fewest, 2 ** (patterns // least_share).bit_length() // 2))


class Discriminant(Model):
    """Scores are g(expand(x gains) - origin). Unless a subclass says otherwise, g(z) = z coefficients + intercepts.

    The weights "gains" (inputs,) are only there if some features are faint. All other weights apply after them.
    """

    least_scored = 64
    """Patterns scored together, at least."""
    in_ranges: bool
    """Whether each feature is measured in its own range, so that its scale does not matter."""
    in_float32 = False
    """Whether training multiplies the features, which `expand` then makes, in float32 on the register tile."""
    scale_free = True
    """Whether a factor common to all features leaves the answers as they are."""

    def __init__(self, settings: ModelSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        self.inputs = self.width = problem.features(self.name)
        self.chunk = min(chunk_for(problem.classes), LARGEST_CHUNK >> (self.inputs > MANY_INPUTS))
        self.weights: Arrays = {}
        self.progress: Arrays = {}

    # The frame: what is fixed before the rule learns

    def frame(self, patterns: Patterns, ranges: Ranges | None) -> Arrays:
        """The weights "origin" and "units" (width,), and those of `expand`, from the amplified patterns."""
        return {"origin": centre(patterns), "units": self.units(ranges)}

    def units(self, ranges: Ranges | None) -> Array:
        """What the rule measures each feature in."""
        return ranges.units() if ranges and self.in_ranges else np.ones(self.width)

    def needs_ranges(self, patterns: Patterns) -> bool:
        return self.in_ranges or may_be_faint(patterns)

    def set_frame(self, patterns: Patterns) -> None:
        self.weights, self.progress = {}, {}
        ranges = self._take_ranges(Ranges.of(patterns)) if self.needs_ranges(patterns) else None
        if "gains" in self.weights:
            patterns = Patterns(patterns.flat() * self.weights["gains"])
        self.weights |= self.frame(patterns, ranges)

    def widen_frame(self, patterns: Patterns, varies: Array | bool = True) -> Array:
        """Measure the features in the ranges of the earlier patterns and these together.

        If the earlier ranges were not kept, the features that `varies` marks keep at least their units. Returns the
        factor (inputs,) by which each feature's gain has changed.
        """
        before = self.weights.pop("gains", np.ones(self.inputs))
        if "ranges" in self.progress:
            earlier = Ranges.unstacked(self.progress["ranges"])
        else:
            earlier = Ranges.around(self.weights["origin"], self.weights["units"] * varies)
        ranges = self._take_ranges(earlier.joined(Ranges.of(patterns)))
        change = self.weights.get("gains", 1.0) / before
        self.weights |= {"origin": self.weights["origin"] * change, "units": self.units(ranges)}
        return change

    def _take_ranges(self, ranges: Ranges) -> Ranges:
        """Keep the ranges for later patterns, set any gains, and return the ranges after those."""
        self.progress["ranges"] = np.stack(ranges)
        gains = ranges.gains(each_its_own=self.in_ranges)
        if (gains == 1).all() or not (self.in_ranges or self.scale_free):
            return ranges
        self.weights["gains"] = gains
        return ranges.amplified(gains)

    # The state

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self.restore(state)

    def restore(self, state: Arrays) -> None:
        self.weights, self.progress = (
            {name.removeprefix(group): values for name, values in state.items() if name.startswith(group)}
            for group in ("weights/", "progress/")
        )

    def state(self) -> Arrays:
        groups = {"weights": self.weights, "progress": self.progress}
        return {f"{group}/{name}": values for group, arrays in groups.items() for name, values in arrays.items()}

    def frame_specs(self) -> Specs:
        return {"gains": ArraySpec((self.inputs,)), **dict.fromkeys(["origin", "units"], ArraySpec((self.width,)))}

    def learned_specs(self, weights: Mapping[str, Array]) -> Specs:
        """The weights beside the frame. Where training decides an extent, `weights` tell it."""
        classes = self.problem.classes
        return {"coefficients": ArraySpec((self.width, classes)), "intercepts": ArraySpec((classes,))}

    def progress_specs(self) -> Specs:
        return {"ranges": ArraySpec((len(Ranges._fields), self.inputs))}

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        require_arrays(weights, self.frame_specs() | self.learned_specs(weights), optional=["gains"])
        if progress:
            require_arrays(progress, self.progress_specs(), optional=["ranges"])

    def load(self, weights: Mapping[str, Array]) -> None:
        self.weights = dict(weights)

    # Scoring

    def features(self, rows: Array) -> Array:
        """The features (patterns, width) of flat patterns (patterns, inputs)."""
        return self.expand(rows * self.weights["gains"] if "gains" in self.weights else rows)

    def expand(self, rows: Array) -> Array:
        """The map from the amplified inputs to the features."""
        return rows

    def scores(self, features: Array) -> Array:
        """(patterns, classes)"""
        origin, coefficients, intercepts = (self.weights[name] for name in ("origin", "coefficients", "intercepts"))
        if features.itemsize == 1:  # bytes have no offset large enough to cost digits, which spares a pass over them
            return features.astype(np.float64) @ coefficients + (intercepts - origin @ coefficients)
        return measured(features, origin) @ coefficients + intercepts

    def decide(self, scores: Array) -> Array:
        return scores.argmax(axis=-1)

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        """The arrays "prediction" and "scores", which is (patterns, classes)."""
        rows = patterns.flat()
        scores = np.empty((len(rows), self.problem.classes))
        with np.errstate(over="ignore", invalid="ignore"):  # the message below says it better
            for span in spans(len(rows), self.width, CACHED_VALUES // 2, self.least_scored):
                scores[span] = self.scores(self.features(rows[span]))
        if not np.isfinite(scores).all():
            number = first + int(np.isfinite(scores).all(axis=1).argmin())
            raise InputError(f"Pattern {number} is so far from the training data that its score overflows. Check it.")
        return {"prediction": self.decide(scores), "scores": scores}


def chunk_for(scores: int) -> int:
    """How many patterns to predict at once, if each has this many scores."""
    return max(1, min(LARGEST_CHUNK, SCORES_AT_ONCE // max(1, scores)))
