"""Prototypes and their adjoint vectors, from sums over lanes of patterns.

With the unit patterns as the rows of X, one-hot classes Y and the ridge r, the prototypes V are the rows of Y^T X at
unit length, and the adjoints are

    mean:  A = (V V^T + r I)^+ V  =  V (V^T V + r I)^+
    melt:  A = Y^T (X X^T + r I)^+ X  =  Y^T X (X^T X + r I)^+

MELT takes whichever form has the smaller matrix. The pseudo-inverse lets images be duplicates or dependent.

Large 8-bit data is multiplied in float32 or as bytes, as long as the ridge is far above float32's rounding.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Never

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn import kernels
from parallel_nn.errors import InputError, setting
from parallel_nn.kernels.simd.memory import aligned, matrix
from parallel_nn.models.checking import ArraySpec, Specs, require_arrays, require_class_numbers, unread
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import GATHERED_SHARE, ONE_PASS_LANES, Batch, Cost, Model, Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.models.sizes import SCORES_AT_ONCE, memory_limit
from parallel_nn.models.synergetic.features import features, require_no_blank
from parallel_nn.models.synergetic.finishing import adjoints_of, damped_solution, prototypes_of, unfolded
from parallel_nn.models.synergetic.long_rows import ByteRows, LongRows
from parallel_nn.models.synergetic.quick import LARGE, quick_features
from parallel_nn.models.tiles import by_lanes, spans, tiles, together_for
from parallel_nn.resources import threads
from parallel_nn.resources.memory import GB
from parallel_nn.settings.synergetic import SynergeticSettings

TILE = 256
"""Rows of X X^T that a rank forms together."""
QUICK_ROWS = 128
"""Rows in float32 that stay in the second-level cache, and are as deep as a register tile goes."""
QUICK_RIDGE = 1e-6
"""The least ridge for each pattern that drowns the rounding of float32."""
CONVERTED_VALUES = 2**21
"""Values that are converted at a time."""
GATHERED_VALUES = 2**18
"""What a thread takes of X at a time."""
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
        """Whether the first step gathers X, and a second one forms X X^T. Ranks fill disjoint rows, which is exact."""
        self.crowded = problem.classes > max(self.size, MANY_CLASSES)
        """Whether V^T V, features by features, stands in for V V^T, which would grow with the classes squared."""
        ridge = float(melt) if settings.ridge is None else settings.ridge
        large = problem.dtype == "uint8" and count * self.size >= LARGE
        damped = large and melt and ridge >= QUICK_RIDGE * count
        self.quick = quick_features(problem.shape, settings.features) if damped else None
        self.width = self.quick.width if self.quick else self.size
        self.adds_bytes = large and not melt and settings.features == "pixels"
        lanes = settings.lanes or self._lanes_worth_merging()
        self.settings = replace(self.settings, ridge=ridge, lanes=lanes)
        self.plan = Plan(
            patterns=count,
            batch=count,
            lanes=lanes,
            epochs=1 + self.by_gram,
            exact=self.by_gram,
            elementwise=True,
            gathers=self.by_gram,
            together=1 if self.by_gram else together_for(8 * math.prod(self.partial_spec(0)[0])),
            kernel_modules=self._kernel_modules(),
        )
        self.chunk = max(32, min(1024, SCORES_AT_ONCE // max(self.size, problem.classes) // 32 * 32))
        self.arrays: Arrays = {}

    def _lanes_worth_merging(self) -> int:
        if self.by_gram:
            return ONE_PASS_LANES
        is_melt = self.settings.prototypes == "melt"
        least_share = (8 if self.quick else 1) * self.size if is_melt else 16 * self.problem.classes
        fewest = 1 if self.adds_bytes else 8
        return min(ONE_PASS_LANES, max(fewest, 1 << (self.problem.patterns // least_share).bit_length()))

    def _kernel_modules(self) -> tuple[str, ...]:
        if not (self.quick or self.adds_bytes):
            return ()
        return "unit_rows", "byte_rows" if self.by_gram and self.row_type == np.uint8 else "squares"

    @property
    def row_type(self) -> type[np.number]:
        """In which X is gathered."""
        if not self.quick:
            return np.float64
        return np.uint8 if self.settings.features == "pixels" else np.float32

    def initial(self, patterns: Patterns) -> Arrays:
        self._check_memory()
        require_no_blank(patterns)
        state = {"progress/labels": patterns.targets} if self.by_gram else {}
        if self.settings.features == "fourier":  # magnitudes cannot be looked at, so each class shows its first image
            classes, firsts = np.unique(patterns.targets, return_index=True)
            pictures = state["weights/pictures"] = np.zeros((self.problem.classes, self.size))
            if self.quick:
                kernels.unit_rows.add_pixels(
                    pictures, patterns.x.reshape(-1, self.size), patterns.places[firsts], classes
                )
            else:
                pictures[classes] = features(patterns.select(firsts).flat(), self.problem.shape, "pixels")
        return state

    def _side(self) -> int:
        """The rows of the matrix that is inverted."""
        if self.settings.prototypes == "melt":
            return min(self.problem.patterns, self.size)
        return self.size if self.crowded else self.problem.classes

    def _check_memory(self) -> None:
        side = self._side()
        copies = 3 if self.by_gram else 1 + self.plan.together + self.plan.lanes.bit_length()
        height = side + self.problem.classes * self.crowded
        needed, limit = 8 * (copies * height * self.size + 4 * side**2), memory_limit(self.settings.memory)
        if needed > limit:
            raise InputError(
                f"--prototypes {self.settings.prototypes} needs {needed / GB:.3g} GB of memory for "
                f"{self.problem.patterns:,} patterns of {self.size:,} values, and the limit is {limit / GB:.3g} GB. "
                f"Use {setting('prototypes')} mean, a smaller {setting('size')}, or a larger {setting('memory')} if "
                "there is that much."
            )

    def start(self, state: Arrays, exchange: Exchange) -> None:
        self.arrays = dict(state)
        vars(self).pop("_gathered", None)
        held = self.arrays.get("progress/features")
        if self.quick and held is not None and held.dtype == np.float64:  # from a checkpoint of format 1
            self.arrays["progress/features"] = self.quick.fold(held)

    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        count, dtype = self.problem.patterns, np.float32 if self.quick else np.float64
        if self.by_gram:
            return ((count, count), np.float64) if step else ((count, self.width), self.row_type)
        return (self.problem.classes + self.width * (self.settings.prototypes == "melt"), self.width), dtype

    def rows(self, batch: Batch) -> Arrays:
        """The rows of X, none of which depends on its neighbours."""
        patterns, shape = batch.in_order(), self.problem.shape
        if self.row_type == np.uint8:
            x, spare = patterns.flat(), self.width - self.size
            return {"progress/features": np.pad(x, [(0, 0), (0, spare)]) if spare else x}
        x = aligned((len(patterns), self.width), self.row_type, cleared=False)

        def fill(span: slice) -> None:
            if self.quick:
                self.quick.fill(x[span], patterns.x, patterns.places[span])
            else:
                x[span] = features(patterns.select(span).flat(), shape, self.settings.features)

        threads.each(fill, spans(len(x), self.size, GATHERED_VALUES, least=1))
        return {"progress/features": x}

    def keep(self, rows: Arrays) -> None:
        self.arrays |= rows

    @cached_property
    def _gathered(self) -> LongRows:
        x = self.arrays["progress/features"]
        return ByteRows(x, self.size) if x.dtype == np.uint8 else LongRows(x)

    def partial(self, batch: Batch, out: Array) -> None:
        """The lower tiles of X X^T; or else the lanes' Y^T X, above their X^T X for MELT."""
        out[:] = 0
        if self.by_gram:
            x, lanes = self._gathered, min(self.plan.lanes, len(out))

            def form(tile: slice) -> None:
                out[tile, : tile.stop] += x.gram(tile)

            threads.each(form, tiles(range(len(out)), TILE, batch, lanes)[::-1])
        else:
            by_lanes(self._add_bytes if self.plan.kernel_modules else self._add, np.ndarray.__iadd__, batch, out)

    def _features(self, lane: Batch) -> Iterator[tuple[slice, Array]]:
        """Runs of a lane's patterns, with their rows of X."""
        if self.quick:
            room = matrix(min(QUICK_ROWS, len(lane.picks)), self.width)
            for span in spans(len(lane.picks), 1, QUICK_ROWS):
                yield span, self.quick.fill(room, lane.source.x, lane.picks[span])
            return
        for span in spans(len(lane.picks), self.size, CONVERTED_VALUES, least=1):
            yield span, features(lane.patterns.select(span).flat(), self.problem.shape, self.settings.features)

    def _add(self, lane: Batch, out: Array) -> None:
        classes, labels = self.problem.classes, lane.patterns.targets
        for span, x in self._features(lane):
            if classes > MANY_CLASSES:
                np.add.at(out, labels[span], x)
            else:
                out[:classes] += self._one_hot(labels[span]) @ x
            if len(out) > classes:
                out[classes:] += x.T @ x

    def _add_bytes(self, lane: Batch, out: Array) -> None:
        classes, labels = self.problem.classes, lane.patterns.targets
        if self.adds_bytes:
            kernels.unit_rows.add_pixels(out, lane.source.x.reshape(-1, self.size), lane.picks, labels)
            return
        for span, x in self._features(lane):
            kernels.unit_rows.add_rows(out[:classes], x, labels[span])
            kernels.squares.add_lower(out[classes:], x)

    def _one_hot(self, labels: Array) -> Array:
        return (np.arange(self.problem.classes)[:, None] == labels).astype(float)

    def update(self, total: Array, step: int) -> None:
        ridge, classes = self.settings.ridge, self.problem.classes
        if self.by_gram:
            labels = self.arrays.pop("progress/labels")
            coefficients = damped_solution(total, self._one_hot(labels), ridge)
            sums, adjoints = self._gathered.sums_and_combinations(labels, coefficients)
            del self._gathered, self.arrays["progress/features"]
        elif self.settings.prototypes == "melt":
            sums, adjoints = total[:classes], damped_solution(total[classes:], total[:classes], ridge)
        else:
            sums, adjoints = total, None
        prototypes, masses = prototypes_of(sums, self.quick)
        adjoints = adjoints_of(prototypes, ridge, self.crowded) if adjoints is None else unfolded(adjoints, self.quick)
        self.arrays |= {"weights/prototypes": prototypes, "weights/adjoints": adjoints, "weights/masses": masses}

    def shared(self, step: int) -> list[Array]:
        if step or not self.by_gram:
            return []
        return [self.arrays.setdefault("progress/features", np.empty(*self.partial_spec(0)))]

    def state(self) -> Arrays:
        return self.arrays

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        require_arrays(weights, self._weight_specs())
        require_arrays(progress, {})

    def check_unfinished(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        require_arrays(weights, self._weight_specs(), optional=["prototypes", "adjoints", "masses"])
        count = self.problem.patterns
        held = {"labels": ArraySpec((count,), np.int64), "features": ArraySpec((count, self.size))}
        if self.quick and "features" in progress and (kind := unread(progress)["features"].dtype) != np.float64:
            held["features"] = ArraySpec((count, self.width), np.float32 if kind == np.float32 else self.row_type)
        require_arrays(progress, held if self.by_gram else {}, optional=["features"])
        require_class_numbers(progress, "labels", self.problem.classes)

    def _weight_specs(self) -> Specs:
        tables = ["prototypes", "adjoints", *["pictures"] * (self.settings.features == "fourier")]
        classes = self.problem.classes
        return {"masses": ArraySpec((classes,)), **dict.fromkeys(tables, ArraySpec((classes, self.size)))}

    def cost(self) -> Cost:
        melt, classes = self.settings.prototypes == "melt", self.problem.classes
        side = self._side()
        transform = 5 * np.log2(self.size) * (self.settings.features == "fourier")
        flops = (
            self.size
            * (8 + transform + 2 * classes * (classes <= MANY_CLASSES) + side * melt)
            / (2 if self.quick else 1)
        )
        solving = side**3 + 4 * classes * side * self.size
        specs = map(self.partial_spec, range(self.plan.epochs))
        sent = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in specs]
        gathered = sent[0] * self.by_gram
        totals = (flops, solving, sum(sent) - (1 - GATHERED_SHARE) * gathered, gathered)
        pattern_flops, update_flops, partial_bytes, shared_bytes = (float(total) / self.plan.epochs for total in totals)
        return Cost(pattern_flops, update_flops, partial_bytes, shared_bytes)
