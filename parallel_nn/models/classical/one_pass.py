"""Training in one pass: lanes sum the scatter, in one of its two forms, and the master solves."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Never

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError, setting
from parallel_nn.models.checking import ArraySpec, Specs, require_arrays, require_class_numbers
from parallel_nn.models.classical import byte_sums
from parallel_nn.models.classical.discriminant import READING_FLOPS, Discriminant, lanes_of
from parallel_nn.models.classical.features import measured
from parallel_nn.models.classical.moments import Kind, Moments
from parallel_nn.models.classical.scatter import FeatureScatter, PatternScatter, Scatter
from parallel_nn.models.model import ONE_PASS_LANES, Batch, Cost
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.models.solving import BAND
from parallel_nn.models.tiles import by_lanes, spans, together_for
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.moments import MomentSettings

PIECE_VALUES = 2**22
KERNEL_PRODUCTS = 2**33
"""Patterns x features² from which the integer kernel is worth loading."""
MOST_TOGETHER = 4
"""Each lane on a thread holds a piece of PIECE_VALUES too."""
NARROW = 256
"""Up to this many features the scatter is small, however few the patterns."""


def _bands(rows: int) -> Iterator[slice]:
    return spans(rows, 1, BAND)


class OnePass(Discriminant):
    """In the scatter form a lane is a share of the patterns. In the Gram form it is a share of the features, over
    which the Gram matrix is a sum, and every rank holds the patterns as "progress/rows" until the solve.
    """

    settings: MomentSettings[Never]

    def choose_form(self, given: MomentSettings[None], kind: Kind, expanded: bool = False) -> None:
        """Choose the form and make the plan, once the width is known."""
        self.kind = kind
        patterns, classes = self.problem.patterns, self.problem.classes
        groups = classes if kind == "per-class" else 1
        wide = self.width > NARROW and patterns**2 < groups * self.width**2
        self.gram = kind != "diagonal" and (given.form == "gram" if given.form else wide)
        self.size = patterns**2 if self.gram else Moments.size(kind, classes, self.width)
        self.large = kind != "diagonal" and not expanded and patterns * self.width**2 >= KERNEL_PRODUCTS
        exact = self.problem.dtype in ("uint8", "int8") and not (self.gram or expanded)
        lanes = given.lanes or (ONE_PASS_LANES if exact else self._lanes_worth_merging(groups))
        self.settings = replace(self.settings, form="gram" if self.gram else "scatter", lanes=lanes)
        modules = ("byte_products",) if exact and self.large else ("squares",) if self.in_float32 else ()
        together = 1 if exact else min(MOST_TOGETHER, together_for(8 * self.size))
        self.plan = Plan(
            patterns=patterns,
            batch=patterns,
            lanes=lanes,
            exact=exact,
            elementwise=exact or self.gram,
            together=together,
            kernel_modules=modules,
        )

    def _lanes_worth_merging(self, groups: int) -> int:
        if self.gram:
            return lanes_of(self.width, 2048, fewest=4 if self.width == self.inputs else 2)
        return lanes_of(self.problem.patterns, 4096 * groups, fewest=2 if self.in_float32 else 4)

    @abstractmethod
    def solution(self, scatter: Scatter) -> Arrays:
        """The other weights."""

    def initial(self, patterns: Patterns) -> Arrays:
        held = (3 + (0 if self.plan.exact else self.plan.lanes.bit_length() + self.plan.together - 1)) * self.size
        expanded = 2 * len(patterns) * self.width if self.gram and self.width != self.inputs else 0
        what = f"The {self.name} model on {len(patterns):,} patterns of {self.width:,} features"
        way_out = f"Use fewer features, as with a smaller {setting('size')} or {setting('degree')}."
        require_memory(8 * (held + expanded), what, way_out)
        self.set_frame(patterns)
        if self.gram:
            self.progress = {"rows": self.features(patterns.flat()), "labels": patterns.targets}
        return self.state()

    def continued(self, state: Arrays, patterns: Patterns) -> Arrays:
        """The moments add up, and so do the ranges: the solution is that of all the patterns at once."""
        self.restore(state)
        if "moments" in self.progress and "phi_origin" not in self.weights:
            self.progress["moments"] = self.progress["moments"].copy()
            earlier = self._moments(self.progress["moments"])
            earlier.amplify(self.widen_frame(patterns, earlier.varies()))
        return self.state()

    def progress_specs(self) -> Specs:
        return super().progress_specs() | ({} if self.gram else {"moments": ArraySpec((self.size,))})

    def check_unfinished(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        """Before the one step there is only the frame, and in the Gram form the patterns."""
        learned, specs = self.learned_specs(weights), self.progress_specs()
        require_arrays(weights, self.frame_specs() | learned, optional=["gains", *learned])
        if self.gram:
            specs["rows"] = ArraySpec((self.problem.patterns, self.width), np.number)
            specs["labels"] = ArraySpec((self.problem.patterns,), np.int64)
        require_arrays(progress, specs, optional=["ranges", "moments"])
        require_class_numbers(progress, "labels", self.problem.classes)

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (self.size,), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        out.fill(0)
        if self.plan.exact:
            self._add(batch, out)
        else:
            by_lanes(self._add, lambda left, right: self.merge(left, right, batch.step), batch, out)

    def _add(self, batch: Batch, out: Array) -> None:
        if self.gram:
            self._add_gram(out.reshape(self.problem.patterns, -1), batch.lanes.start)
            return
        labels, x = batch.patterns.targets, batch.source.x.reshape(-1, self.inputs)
        order = np.lexsort((batch.picks, labels)) if self.plan.exact else np.argsort(labels, kind="stable")
        picks, labels = batch.picks[order].astype(np.int64), labels[order]
        moments = self._moments(out)
        if self.plan.exact:
            byte_sums.add_sums(moments, x, picks, labels, self.large)
        elif not (self.large and byte_sums.from_fractions(moments, x, picks, labels, self.weights["origin"])):
            self._add_patterns(moments, x, picks, labels)

    def merge(self, left: Array, right: Array, step: int) -> None:
        if self.plan.exact or self.gram:
            left += right
        else:
            self._moments(left).add(self._moments(right))

    def update(self, total: Array, step: int) -> None:
        if not self.plan.exact and not np.isfinite(total).all():
            raise InputError("The features' squares overflow float64. Divide the features by a large number.")
        frame = self.weights["origin"], self.weights["units"]
        if self.gram:
            gram, held, self.progress = total.reshape(self.problem.patterns, -1), self.progress, {}
            for band in _bands(len(gram)):
                gram[: band.start, band] = gram[band, : band.start].T
            scatter: Scatter = PatternScatter(gram, held["rows"], held["labels"], self.problem.classes, frame)
        else:
            scatter = FeatureScatter(self._with_earlier(total.copy()), frame[1])
        self.weights = {**self.weights, **self.solution(scatter)}

    def cost(self) -> Cost:
        """In float32 operations: a float64 one counts as two, and one of the integer kernel as a quarter."""
        reading, side = READING_FLOPS * self.width, self.problem.patterns if self.gram else self.width
        if self.kind == "diagonal":
            return Cost(reading, READING_FLOPS * self.size, 8 * self.size, 0)
        weight = 0.25 if self.plan.exact and self.large else 1 if self.plan.exact or self.in_float32 else 2
        solves = self.problem.classes if self.kind == "per-class" and not self.gram else 1
        return Cost(reading + weight * side * self.width, 3 * solves * side**3, 8 * self.size, 0)

    def more_ranks(self) -> str:
        return (
            f"The {'features' if self.gram else 'patterns'} are dealt into {self.plan.lanes} lanes; "
            f"raise {setting('lanes')}."
        )

    def _moments(self, flat: Array) -> Moments:
        return Moments.within(flat, self.kind, self.problem.classes, self.width)

    def _add_patterns(self, moments: Moments, x: Array, picks: Array, labels: Array) -> None:
        values = PIECE_VALUES // 32 if self.kind == "diagonal" else PIECE_VALUES
        for span in spans(len(picks), self.width, values):
            rows = self.features(x.take(picks[span], axis=0))
            if not self.in_float32:  # those features' origin is zero
                rows = rows.astype(np.float64, copy=False)
                rows -= self.weights["origin"]
            moments.add_patterns(rows, labels[span])

    def _add_gram(self, gram: Array, lane: int) -> None:
        """Only the bands that cover the lower triangle."""
        own = slice(lane * self.width // self.plan.lanes, (lane + 1) * self.width // self.plan.lanes)
        rows, origin, units = self.progress["rows"][:, own], self.weights["origin"][own], self.weights["units"][own]
        for cut in spans(len(origin), len(rows), PIECE_VALUES):
            piece = measured(rows[:, cut], origin[cut])
            piece /= units[cut]
            for band in _bands(len(gram)):
                if cut.start:
                    gram[band, : band.stop] += piece[band] @ piece[: band.stop].T
                else:
                    np.matmul(piece[band], piece[: band.stop].T, out=gram[band, : band.stop])

    def _with_earlier(self, total: Array) -> Moments:
        """The pass's moments together with those of the state that it started from. They are kept for the next."""
        moments = self._moments(total)
        if self.plan.exact:
            byte_sums.to_moments(moments, self.weights["origin"] - byte_sums.middle(self.problem.dtype))
        if "moments" in self.progress:
            moments.add(self._moments(self.progress["moments"]))
        self.progress["moments"] = total
        return moments
