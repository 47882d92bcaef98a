"""Prototypes and their adjoint vectors, from sums over lanes of patterns.

With the unit patterns as the rows of X, one-hot classes Y and the ridge r, the prototypes V are the rows of Y^T X at
unit length, and the adjoints are

    mean:  A = (V V^T + r I)^+ V
    melt:  A = Y^T (X X^T + r I)^+ X  =  Y^T X (X^T X + r I)^+

MELT takes whichever form has the smaller matrix. The pseudo-inverse lets images be duplicates or dependent.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.sizes import memory_limit
from parallel_nn.models.synergetic.features import features, unit
from parallel_nn.models.tiles import tiles
from parallel_nn.resources.memory import GB
from parallel_nn.settings.synergetic import SynergeticSettings

TILE = 64
CHUNK = 2**21
"""Values that are converted at a time."""


class Training(Model):
    name = "synergetic"

    def __init__(self, settings: SynergeticSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.size, melt = problem.features(self.name), settings.prototypes == "melt"
        if self.size < 2:
            raise InputError("The synergetic computer compares shapes, so a pattern needs more than 1 feature.")
        self.by_gram = melt and problem.patterns < self.size
        """Whether the first step collects X, and a second one forms X X^T. Both fill disjoint rows, which is exact."""
        self.exact, self.epochs = self.by_gram, 1 + self.by_gram
        if not self.by_gram and not settings.lanes:  # each lane's sums must be worth merging
            share = self.size if melt else 16 * problem.classes
            self.lanes = min(self.lanes, max(8, 1 << (problem.patterns // share).bit_length()))
        self.block = max(32, min(1024, 2**20 // self.size // 32 * 32))
        ridge = float(melt) if settings.ridge is None else settings.ridge
        self.settings = replace(settings, ridge=ridge, lanes=self.lanes)
        self.arrays: Arrays = {}

    def initial(self, patterns: Patterns) -> Arrays:
        self._check_memory()
        self._check_blanks(patterns)
        state = {"progress/labels": patterns.targets} if self.by_gram else {}
        if self.settings.features == "fourier":  # magnitudes cannot be looked at, so each class shows its first image
            classes, firsts = np.unique(patterns.targets, return_index=True)
            state["weights/pictures"] = np.zeros((self.problem.classes, self.size))
            state["weights/pictures"][classes] = features(patterns.select(firsts).flat(), self.problem.shape, "pixels")
        return state

    def _check_blanks(self, patterns: Patterns) -> None:
        """A constant row of a table only adds nothing, but a blank image is a mistake."""
        rows = patterns.x.reshape(-1, self.size)
        if len(self.problem.shape) > 1 and (blank := (rows.min(axis=1) == rows.max(axis=1))[patterns.places]).any():
            raise InputError(
                f"Image {blank.argmax() + 1} of {len(blank)} is blank, so it has no shape to compare. "
                f"Remove the blank images ({blank.sum()} in all)."
            )

    def _check_memory(self) -> None:
        side = min(self.problem.patterns, self.size) if self.settings.prototypes == "melt" else self.problem.classes
        copies = 3 if self.by_gram else 2 + self.lanes.bit_length()
        needed, limit = 8 * side * (copies * self.size + 4 * side), memory_limit(self.settings.memory)
        if needed > limit:
            raise InputError(
                f"--prototypes {self.settings.prototypes} needs {needed / GB:.3g} GB of memory for "
                f"{self.problem.patterns:,} patterns of {self.size:,} values, and the limit is {limit / GB:.3g} GB. "
                "Use --prototypes mean, a smaller --size, or a larger --memory if there is that much."
            )

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self.arrays = dict(state)

    def layout(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        count = self.problem.patterns
        if self.by_gram:
            return (count, count if step else self.size), np.float64
        return (self.problem.classes + self.size * (self.settings.prototypes == "melt"), self.size), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        """X's rows, or the lower tiles of X X^T; or else a lane's Y^T X, above its X^T X for MELT."""
        out[:] = 0
        if batch.step:
            x = self.arrays["progress/features"]
            for tile in tiles(range(len(x)), TILE, batch, min(self.lanes, len(x))):
                out[tile, : tile.stop] = x[tile] @ x[: tile.stop].T
            return
        height, classes = max(1, CHUNK // self.size), self.problem.classes
        for lane in (batch.part(number, 1) for number in batch.lanes):
            for start in range(0, len(lane.picks), height):
                patterns, numbers = lane.patterns.select(slice(start, start + height)), lane.numbers[start:][:height]
                x = features(patterns.flat(), self.problem.shape, self.settings.features)
                if self.by_gram:
                    out[numbers] = np.add(x, 0.0, out=x)  # no -0, which adding another rank's zeros would turn into 0
                    continue
                out[:classes] += self._one_hot(patterns.targets) @ x
                if len(out) > classes:
                    out[classes:] += x.T @ x

    def _one_hot(self, labels: Array) -> Array:
        return (np.arange(self.problem.classes)[:, None] == labels).astype(float)

    def update(self, total: Array, step: int) -> None:
        ridge, classes = self.settings.ridge, self.problem.classes
        if self.by_gram and not step:
            self.arrays["progress/features"] = total.copy()
            return
        if self.by_gram:
            x, members = self.arrays.pop("progress/features"), self._one_hot(self.arrays.pop("progress/labels"))
            sums, adjoints = members @ x, damped_solution(np.tril(total) + np.tril(total, -1).T, members, ridge) @ x
        elif self.settings.prototypes == "melt":
            sums, adjoints = total[:classes], damped_solution(total[classes:], total[:classes], ridge)
        else:
            sums, prototypes = total, unit(total.copy())
            adjoints = damped_solution(prototypes @ prototypes.T, np.eye(classes), ridge) @ prototypes
        self.arrays["weights/masses"] = np.linalg.norm(sums, axis=1)
        self.arrays.update({"weights/prototypes": unit(sums.copy()), "weights/adjoints": adjoints})

    def shared(self, step: int) -> list[Array]:
        if step or not self.by_gram:
            return []
        return [self.arrays.setdefault("progress/features", np.empty(self.layout(0)[0]))]

    def state(self) -> Arrays:
        return self.arrays

    def cost(self) -> Cost:
        melt, count, classes = self.settings.prototypes == "melt", self.problem.patterns, self.problem.classes
        side = min(count, self.size) if melt else classes
        transform = 5 * np.log2(self.size) * (self.settings.features == "fourier")
        flops = self.size * (8 + transform + 2 * classes + side * melt)
        solving = side**3 + 4 * classes * side * self.size
        sent = sum(8 * np.prod(self.layout(step)[0]) for step in range(self.epochs))
        totals = (flops, solving, sent, 8 * count * self.size * self.by_gram)
        pattern_flops, update_flops, partial_bytes, shared_bytes = (float(total) / self.epochs for total in totals)
        return Cost(pattern_flops, update_flops, partial_bytes, shared_bytes)


def damped_solution(gram: Array, rows: Array, ridge: float) -> Array:
    """rows (gram + ridge I)^+, for a symmetric positive semi-definite matrix."""
    if ridge > 1e-8 * np.trace(gram):
        return np.ascontiguousarray(np.linalg.solve(gram + ridge * np.eye(len(gram)), rows.T).T)
    values, vectors = np.linalg.eigh(gram)
    kept = values > values[-1] * max(len(values) * np.finfo(float).eps, 1e-13)
    return (rows @ vectors[:, kept] / (values[kept] + ridge)) @ vectors[:, kept].T
