"""Training in one pass: lanes sum the scatter, in one of its two forms, and the master solves."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError
from parallel_nn.models.classical import byte_sums
from parallel_nn.models.classical.discriminant import READING_FLOPS, Discriminant, lanes_of, require_memory
from parallel_nn.models.classical.features import measured
from parallel_nn.models.classical.moments import Kind, Moments
from parallel_nn.models.classical.scatter import FeatureScatter, PatternScatter, Scatter
from parallel_nn.models.model import ONE_PASS_LANES, Batch, Cost
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.tiles import spans

BLOCK_VALUES = 2**22
KERNEL_PRODUCTS = 2**33
"""Patterns x features² from which the integer kernel is worth loading."""
NARROW = 256
"""Up to this many features the scatter is small, however few the patterns."""


class OnePass(Discriminant):
    """In the scatter form a lane is a share of the patterns. In the Gram form it is a share of the features, over
    which the Gram matrix is a sum, and every rank holds the patterns as "progress/rows" until the solve.
    """

    def choose_form(self, kind: Kind, expanded: bool = False) -> None:
        """Choose the form and the lanes, once the width is known."""
        self.kind = kind
        patterns, classes = self.problem.patterns, self.problem.classes
        groups = classes if kind == "per-class" else 1
        wide = self.width > NARROW and patterns**2 < groups * self.width**2
        form = "scatter" if kind == "diagonal" else self.settings.form or ("gram" if wide else "scatter")
        self.gram = form == "gram"
        self.exact = self.problem.dtype in ("uint8", "int8") and not (self.gram or expanded)
        self.large = kind != "diagonal" and not expanded and patterns * self.width**2 >= KERNEL_PRODUCTS
        self.kernel_modules = ("byte_products",) if self.exact and self.large else ()
        lanes = lanes_of(self.width, 2048) if self.gram else lanes_of(patterns, 4096 * groups)
        self.lanes = self.settings.lanes or (ONE_PASS_LANES if self.exact else lanes)
        self.settings = replace(self.settings, form=form, lanes=self.lanes)
        self.size = patterns**2 if self.gram else Moments.size(kind, classes, self.width)

    @abstractmethod
    def frame(self, patterns: Patterns) -> Arrays:
        """The weights that are fixed before the pass: "origin" and "units" (width,), and those of `expand`."""

    @abstractmethod
    def solution(self, scatter: Scatter) -> Arrays:
        """The other weights."""

    def initial(self, patterns: Patterns) -> Arrays:
        held = (3 + (0 if self.exact else self.lanes.bit_length())) * self.size
        expanded = 2 * len(patterns) * self.width if self.gram and self.width != self.inputs else 0
        what = f"The {self.name} model on {len(patterns):,} patterns of {self.width:,} features"
        require_memory(held + expanded, what, "Use fewer features, as with a smaller --size or --degree.")
        self.weights = self.frame(patterns)
        if not self.gram:
            return self.state()
        return {**self.state(), "progress/rows": self.expand(patterns.flat()), "progress/labels": patterns.targets}

    def layout(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (self.size,), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        out.fill(0)
        if self.gram:
            self._add_gram(out.reshape(self.problem.patterns, -1), batch.lanes.start)
            return
        labels, x = batch.patterns.targets, batch.source.x.reshape(-1, self.inputs)
        order = np.lexsort((batch.picks, labels)) if self.exact else np.argsort(labels, kind="stable")
        picks, labels = batch.picks[order].astype(np.int64), labels[order]
        moments = self._moments(out)
        if self.exact:
            byte_sums.add_sums(moments, x, picks, labels, self.large)
        elif not (self.large and byte_sums.from_fractions(moments, x, picks, labels, self.weights["origin"])):
            self._add_patterns(moments, x, picks, labels)

    def merge(self, left: Array, right: Array, step: int) -> None:
        if self.exact or self.gram:
            left += right
        else:
            self._moments(left).add(self._moments(right))

    def update(self, total: Array, step: int) -> None:
        if not self.exact and not np.isfinite(total).all():
            raise InputError("The features' squares overflow float64. Divide the features by a large number.")
        frame = self.weights["origin"], self.weights["units"]
        if self.gram:
            gram, held, self.progress = total.reshape(self.problem.patterns, -1), self.progress, {}
            scatter: Scatter = PatternScatter(gram, held["rows"], held["labels"], self.problem.classes, frame)
        else:
            scatter = FeatureScatter(self._with_earlier(total), frame[1])  # no later step reuses the buffer
        self.weights = {**self.weights, **self.solution(scatter)}

    def cost(self) -> Cost:
        """In float32 operations: a float64 one counts as two, and one of the integer kernel as a quarter."""
        reading, side = READING_FLOPS * self.width, self.problem.patterns if self.gram else self.width
        if self.kind == "diagonal":
            return Cost(reading, READING_FLOPS * self.size, 8 * self.size, 0)
        weight = 0.25 if self.kernel_modules else 1 if self.exact else 2
        solves = self.problem.classes if self.kind == "per-class" and not self.gram else 1
        return Cost(reading + weight * side * self.width, 3 * solves * side**3, 8 * self.size, 0)

    def more_ranks(self) -> str:
        return f"The {'features' if self.gram else 'patterns'} are dealt into {self.lanes} lanes; raise --lanes."

    def _moments(self, flat: Array) -> Moments:
        return Moments.within(flat, self.kind, self.problem.classes, self.width)

    def _add_patterns(self, moments: Moments, x: Array, picks: Array, labels: Array) -> None:
        values = BLOCK_VALUES // 32 if self.kind == "diagonal" else BLOCK_VALUES
        for span in spans(len(picks), self.width, values):
            rows = self.expand(x.take(picks[span], axis=0)).astype(np.float64, copy=False)
            rows -= self.weights["origin"]
            moments.add_patterns(rows, labels[span])

    def _add_gram(self, gram: Array, lane: int) -> None:
        own = slice(lane * self.width // self.lanes, (lane + 1) * self.width // self.lanes)
        rows, origin, units = self.progress["rows"][:, own], self.weights["origin"][own], self.weights["units"][own]
        for cut in spans(len(origin), len(rows), BLOCK_VALUES):
            block = measured(rows[:, cut], origin[cut])
            block /= units[cut]
            gram += block @ block.T

    def _with_earlier(self, total: Array) -> Moments:
        """The pass's moments together with those of the state that it started from. They are kept for the next."""
        moments = self._moments(total)
        if self.exact:
            byte_sums.to_moments(moments, self.weights["origin"] - byte_sums.middle(self.problem.dtype))
        if "moments" in self.progress:
            moments.add(self._moments(self.progress["moments"]))
        self.progress = {"moments": total}
        return moments
