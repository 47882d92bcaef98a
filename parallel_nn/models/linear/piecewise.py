"""Piecewise-linear boundaries, g_k(z) = max_j (m_kj·z - |m_kj|² / 2): the class of the nearest prototype m wins.

Each class's prototypes are found by k-means, whose sums are additive over patterns. A cascade of such tests picks the
same class as the highest score does, so there is one decision for both.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn import kernels
from parallel_nn.errors import setting
from parallel_nn.kernels.simd.memory import aligned, padded
from parallel_nn.models.checking import ArraySpec, Specs, require_class_numbers, unread
from parallel_nn.models.classical.discriminant import NEVER, READING_FLOPS, chunk_for, lanes_of
from parallel_nn.models.classical.features import class_runs, measured
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.linear.machine import LinearMachine
from parallel_nn.models.model import Batch, Cost, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.models.tiles import by_lanes, spans, together_for
from parallel_nn.resources import threads
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.linear import LinearSettings

COPIES = 8
"""Arrays as large as the prototypes that a step holds at once."""
SEEDING_SHARE = 32
"""Patterns a prototype among which the first prototypes are drawn."""
THREAD_BYTES = 2**21
"""Bytes that a thread sums at a time; 255 times as many still fit an int32."""


class ByClass(NamedTuple):
    """A batch's patterns in the order of their classes, which every epoch needs again."""

    given: Array
    picks: Array
    labels: Array


def spread_out(rows: Array, count: int, random: np.random.Generator) -> Array:
    """Up to `count` rows, each drawn with odds by its squared distance from those before it (k-means++)."""
    if len(rows) <= count:
        return rows
    chosen, distances = [int(random.integers(len(rows)))], np.full(len(rows), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.vecdot(gaps := rows - rows[chosen[-1]], gaps))
        odds = distances.cumsum()
        if not odds[-1]:
            break
        chosen.append(int(odds.searchsorted(random.random() * odds[-1], side="right")))
    return rows[chosen]


class Piecewise(LinearMachine):
    """The weights "prototypes" (pieces, width) are in units, measured from the origin, and sorted by "owners"."""

    predicts_unfinished = True
    _sorted: ByClass | None = None

    def __init__(self, settings: LinearSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        lanes, epochs = settings.lanes or lanes_of(problem.patterns, 256 * problem.classes), settings.epochs or 10
        self.settings = replace(self.settings, lanes=lanes, epochs=epochs)
        self.in_bytes = problem.dtype == "uint8" and settings.phi == "none"
        """Bytes need no centring, and their sums are exact."""
        self.scale_free |= settings.phi == "none"
        self.most_pieces = min(settings.pieces * problem.classes, problem.patterns)
        self.chunk = chunk_for(self.most_pieces)
        self.plan = Plan(
            patterns=problem.patterns,
            batch=problem.patterns,
            lanes=lanes,
            epochs=epochs,
            exact=self.in_bytes,
            elementwise=True,
            together=1 if self.in_bytes else together_for(8 * self.most_pieces * (self.width + 1)),
            kernel_modules=("pieces",) if self.in_bytes else (),
        )

    def initial(self, patterns: Patterns) -> Arrays:
        way_out = f"Lower {setting('pieces')}, or use fewer features."
        require_memory(COPIES * 8 * self.most_pieces * self.width, "Placing the prototypes", way_out)
        self.set_frame(patterns)
        labels, pieces = patterns.targets, self.settings.pieces
        random = np.random.default_rng([self.settings.seed, 1])
        order, prototypes, owners = np.argsort(labels, kind="stable"), [], []
        for k, run in class_runs(labels[order]):
            members = random.permutation(order[run])[: SEEDING_SHARE * pieces]
            rows = measured(self.features(patterns.select(members).flat()), self.weights["origin"])
            prototypes.append(spread_out(rows / self.weights["units"], pieces, random))
            owners += [k] * len(prototypes[-1])
        self.weights["owners"] = np.array(owners)
        self._place(np.concatenate(prototypes))
        return self.state()

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        return (self.most_pieces, self.width + 1), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        """For each prototype, the sum and the number of its class's patterns that lie nearest to it."""
        out.fill(0)
        if self.in_bytes:
            self._add_bytes(batch, out)
        else:
            by_lanes(self._add, np.ndarray.__iadd__, batch, out)

    def _add(self, lane: Batch, out: Array) -> None:
        labels, x, weights = lane.patterns.targets, lane.source.x.reshape(-1, self.inputs), self.weights
        order, pieces = np.argsort(labels, kind="stable"), dict(class_runs(weights["owners"]))
        for k, run in class_runs(labels[order]):
            picks, own = lane.picks[order[run]], pieces[k]
            coefficients, intercepts = weights["coefficients"][:, own], weights["intercepts"][own]
            for span in spans(len(picks), max(self.width, 2)):
                rows = measured(self.features(x.take(picks[span], axis=0)), weights["origin"])
                members = (rows @ coefficients + intercepts).argmax(axis=1) == np.arange(len(intercepts))[:, None]
                out[own, :-1] += members.astype(float) @ rows
                out[own, -1] += members.sum(axis=1)

    def _add_bytes(self, batch: Batch, out: Array) -> None:
        """These sums are of the bytes themselves, and not measured from the origin."""
        if self._sorted is None or not np.array_equal(self._sorted.given, batch.picks):
            labels = batch.patterns.targets
            order = np.lexsort((batch.picks, labels))
            self._sorted = ByClass(batch.picks, batch.picks[order], labels[order])
        (_, picks, labels), coefficients = self._sorted, self.weights["coefficients"]
        x, pieces = batch.source.x.reshape(-1, self.inputs), coefficients.shape[1]
        weights = aligned((pieces + kernels.pieces.FOUR - 1, padded(self.width)))
        weights[:pieces, : self.width] = coefficients.T
        intercepts = self.weights["intercepts"] - self.weights["origin"] @ coefficients
        edges = np.searchsorted(self.weights["owners"], np.arange(self.problem.classes + 1))

        def sums_of(span: slice) -> tuple[slice, Array]:
            """Of the pieces of those classes that the span has."""
            classes = labels[span]
            own = slice(edges[classes[0]], edges[classes[-1] + 1])
            sums, rest = np.zeros((own.stop - own.start, self.width + 1), np.int32), slice(own.start, None)
            kernels.pieces.add_to_nearest(
                sums, x, picks[span], classes, weights[rest], intercepts[rest], edges - own.start
            )
            return own, sums

        for own, sums in threads.each(sums_of, spans(len(picks), self.width, THREAD_BYTES)):
            out[own] += sums

    def update(self, total: Array, step: int) -> None:
        before = self.weights["prototypes"]
        sums, counts = total[: len(before), :-1], total[: len(before), -1:]
        if self.in_bytes:
            sums = sums - counts * self.weights["origin"]
        after = np.where(counts > 0, sums / np.maximum(counts, 1) / self.weights["units"], before)
        self._moved = int((after != before).any(axis=1).sum())
        self.finished = self._moved == 0
        self._place(after)

    def start(self, state: Arrays, exchange: Exchange) -> None:
        super().start({name: values.copy() for name, values in state.items()}, exchange)

    def shared(self, step: int) -> list[Array]:
        return [self.weights["coefficients"], self.weights["intercepts"]]

    def history(self) -> dict[str, float]:
        return {"moved_prototypes": self._moved}

    def cost(self) -> Cost:
        values = self.most_pieces * (self.width + 1)
        flops = (READING_FLOPS * self.width + 8 * values / self.problem.classes) / (10 if self.in_bytes else 1)
        return Cost(flops, 4 * values, 8 * values, 8 * values)

    def learned_specs(self, weights: Mapping[str, Array]) -> Specs:
        pieces = min(unread(weights)["owners"].size, self.most_pieces) if "owners" in weights else 0
        return {
            "owners": ArraySpec((max(pieces, 1),), np.integer),
            "prototypes": ArraySpec((pieces, self.width)),
            "coefficients": ArraySpec((self.width, pieces)),
            "intercepts": ArraySpec((pieces,)),
        }

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        super().check(weights, progress)
        require_class_numbers(weights, "owners", self.problem.classes)
        if (np.diff(weights["owners"]) < 0).any():
            raise ValueError("its pieces are not in the order of their classes")

    def scores(self, features: Array) -> Array:
        classes, starts = np.unique(self.weights["owners"], return_index=True)
        scores = np.full((len(features), self.problem.classes), NEVER)
        scores[:, classes] = np.maximum.reduceat(super().scores(features), starts, axis=1)
        return scores

    def decide(self, scores: Array) -> Array:
        return scores.argmax(axis=-1)

    def _place(self, prototypes: Array) -> None:
        coefficients = np.ascontiguousarray((prototypes / self.weights["units"]).T)
        intercepts = -0.5 * np.square(prototypes).sum(axis=1)
        self.weights = {
            **self.weights,
            "prototypes": prototypes,
            "coefficients": coefficients,
            "intercepts": intercepts,
        }
