"""Prototypes and their adjoint vectors, from sums over lanes of patterns.

With the unit patterns as the rows of X, one-hot classes Y and the ridge r, the prototypes V are the rows of Y^T X at
unit length, and the adjoints are

    mean:  A = (V V^T + r I)^+ V  =  V (V^T V + r I)^+
    melt:  A = Y^T (X X^T + r I)^+ X  =  Y^T X (X^T X + r I)^+

MELT takes whichever form has the smaller matrix. The pseudo-inverse lets images be duplicates or dependent.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Never

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError
from parallel_nn.models.checking import ArraySpec, Specs, require_arrays, require_class_numbers
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import ONE_PASS_LANES, Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.models.sizes import SCORES_AT_ONCE, memory_limit
from parallel_nn.models.synergetic.features import features, unit
from parallel_nn.models.tiles import tiles
from parallel_nn.resources.memory import GB
from parallel_nn.settings.synergetic import SynergeticSettings

TILE = 64
CONVERTED_VALUES = 2**21
"""Values that are converted at a time."""
MANY_CLASSES = 1024
"""Beyond this, no array of classes by classes or by patterns is made where a smaller one will do."""


class Training(Model):
    name = "synergetic"

    settings: SynergeticSettings[Never]

    def __init__(self, settings: SynergeticSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        self.size, melt, count = problem.features(self.name), settings.prototypes == "melt", problem.patterns
        if self.size < 2:
            raise InputError("The synergetic computer compares shapes, so a pattern needs more than 1 feature.")
        self.by_gram = melt and count < self.size
        """Whether the first step collects X, and a second one forms X X^T. Both fill disjoint rows, which is exact."""
        self.crowded = problem.classes > max(self.size, MANY_CLASSES)
        """Whether V^T V, features by features, stands in for V V^T, which would grow with the classes squared."""
        least_share = self.size if melt else 16 * problem.classes  # each lane's sums must be worth merging
        worthwhile = ONE_PASS_LANES if self.by_gram else max(8, 1 << (count // least_share).bit_length())
        lanes = settings.lanes or min(ONE_PASS_LANES, worthwhile)
        ridge = float(melt) if settings.ridge is None else settings.ridge
        self.settings = replace(self.settings, ridge=ridge, lanes=lanes)
        self.plan = Plan(patterns=count, batch=count, lanes=lanes, epochs=1 + self.by_gram, exact=self.by_gram)
        self.chunk = max(32, min(1024, SCORES_AT_ONCE // max(self.size, problem.classes) // 32 * 32))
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

    def _side(self) -> int:
        """The rows of the matrix that is inverted."""
        if self.settings.prototypes == "melt":
            return min(self.problem.patterns, self.size)
        return self.size if self.crowded else self.problem.classes

    def _check_memory(self) -> None:
        side = self._side()
        copies = 3 if self.by_gram else 2 + self.plan.lanes.bit_length()
        height = side + self.problem.classes * self.crowded
        needed, limit = 8 * (copies * height * self.size + 4 * side**2), memory_limit(self.settings.memory)
        if needed > limit:
            raise InputError(
                f"--prototypes {self.settings.prototypes} needs {needed / GB:.3g} GB of memory for "
                f"{self.problem.patterns:,} patterns of {self.size:,} values, and the limit is {limit / GB:.3g} GB. "
                "Use --prototypes mean, a smaller --size, or a larger --memory if there is that much."
            )

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self.arrays = dict(state)

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        count = self.problem.patterns
        if self.by_gram:
            return (count, count if step else self.size), np.float64
        return (self.problem.classes + self.size * (self.settings.prototypes == "melt"), self.size), np.float64

    def partial(self, batch: Batch, out: Array) -> None:
        """X's rows, or the lower tiles of X X^T; or else a lane's Y^T X, above its X^T X for MELT."""
        out[:] = 0
        if batch.step:
            x = self.arrays["progress/features"]
            for tile in tiles(range(len(x)), TILE, batch, min(self.plan.lanes, len(x))):
                out[tile, : tile.stop] = x[tile] @ x[: tile.stop].T
            return
        height, classes = max(1, CONVERTED_VALUES // self.size), self.problem.classes
        for lane in (batch.part(number, 1) for number in batch.lanes):
            for start in range(0, len(lane.picks), height):
                patterns, numbers = lane.patterns.select(slice(start, start + height)), lane.numbers[start:][:height]
                x = features(patterns.flat(), self.problem.shape, self.settings.features)
                if self.by_gram:
                    out[numbers] = np.add(x, 0.0, out=x)  # no -0, which adding another rank's zeros would turn into 0
                    continue
                if classes > MANY_CLASSES:
                    np.add.at(out, patterns.targets, x)
                else:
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
        elif self.crowded:
            sums, prototypes = total, unit(total.copy())
            adjoints = damped_solution(prototypes.T @ prototypes, prototypes, ridge)
        else:
            sums, prototypes = total, unit(total.copy())
            adjoints = damped_solution(prototypes @ prototypes.T, np.eye(classes), ridge) @ prototypes
        self.arrays["weights/masses"] = np.linalg.norm(sums, axis=1)
        self.arrays.update({"weights/prototypes": unit(sums.copy()), "weights/adjoints": adjoints})

    def shared(self, step: int) -> list[Array]:
        if step or not self.by_gram:
            return []
        return [self.arrays.setdefault("progress/features", np.empty(self.partial_spec(0)[0]))]

    def state(self) -> Arrays:
        return self.arrays

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        require_arrays(weights, self._weight_specs())
        require_arrays(progress, {})

    def check_unfinished(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        require_arrays(weights, self._weight_specs(), optional=["prototypes", "adjoints", "masses"])
        count = self.problem.patterns
        held = {"labels": ArraySpec((count,), np.int64), "features": ArraySpec((count, self.size))}
        require_arrays(progress, held if self.by_gram else {}, optional=["features"])
        require_class_numbers(progress, "labels", self.problem.classes)

    def _weight_specs(self) -> Specs:
        tables = ["prototypes", "adjoints", *["pictures"] * (self.settings.features == "fourier")]
        classes = self.problem.classes
        return {"masses": ArraySpec((classes,)), **dict.fromkeys(tables, ArraySpec((classes, self.size)))}

    def cost(self) -> Cost:
        melt, count, classes = self.settings.prototypes == "melt", self.problem.patterns, self.problem.classes
        side = self._side()
        transform = 5 * np.log2(self.size) * (self.settings.features == "fourier")
        flops = self.size * (8 + transform + 2 * classes * (classes <= MANY_CLASSES) + side * melt)
        solving = side**3 + 4 * classes * side * self.size
        sent = sum(8 * np.prod(self.partial_spec(step)[0]) for step in range(self.plan.epochs))
        totals = (flops, solving, sent, 8 * count * self.size * self.by_gram)
        pattern_flops, update_flops, partial_bytes, shared_bytes = (float(total) / self.plan.epochs for total in totals)
        return Cost(pattern_flops, update_flops, partial_bytes, shared_bytes)


def damped_solution(gram: Array, rows: Array, ridge: float) -> Array:
    """rows (gram + ridge I)^+, for a symmetric positive semi-definite matrix."""
    if ridge > 1e-8 * np.trace(gram):
        return np.ascontiguousarray(np.linalg.solve(gram + ridge * np.eye(len(gram)), rows.T).T)
    values, vectors = np.linalg.eigh(gram)
    kept = values > values[-1] * max(len(values) * np.finfo(float).eps, 1e-13)
    return (rows @ vectors[:, kept] / (values[kept] + ridge)) @ vectors[:, kept].T
