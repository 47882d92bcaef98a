"""The trained synergetic computer: recognition, attention and rejection."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from parallel_nn import kernels
from parallel_nn.errors import InputError
from parallel_nn.kernels.simd.memory import aligned, matrix, padded
from parallel_nn.models.corruption import corrupted
from parallel_nn.models.model import Recaller, Review, Spread
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.sizes import FAINT
from parallel_nn.models.synergetic.dynamics import NOBODY, TIED, Competition
from parallel_nn.models.synergetic.features import centred_features, lengths_of
from parallel_nn.models.synergetic.finishing import damped_solution
from parallel_nn.models.synergetic.quick import LARGE, QuickPixels, quick_features
from parallel_nn.models.synergetic.training import Training
from parallel_nn.models.tiles import spans
from parallel_nn.settings.recall import AttentionSettings, RecallSettings

STORED, INVERTED, _, _, TIE, UNKNOWN = range(6)
MOST_REVIEWED = 2048


class InverseGram:
    """(V V^T)^+ for the prototypes V: as it is, or `factored` as F F^T with F = V (V^T V)^+, which is V's size."""

    def __init__(self, prototypes: Array, factored: bool) -> None:
        self._factored = factored
        if factored:
            self._matrix = damped_solution(prototypes.T @ prototypes, prototypes, 0.0)
        else:
            self._matrix = damped_solution(prototypes @ prototypes.T, np.eye(len(prototypes)), 0.0)

    def times(self, rows: Array) -> Array:
        product = rows @ self._matrix
        return product @ self._matrix.T if self._factored else product

    def diagonal(self) -> Array:
        return np.vecdot(self._matrix, self._matrix) if self._factored else self._matrix.diagonal()


class Screen:
    """The largest order parameter in float32, where its lead is more than rounding could give."""

    def __init__(self, quick: QuickPixels, adjoints: Array) -> None:
        self._quick, self._classes = quick, len(adjoints)
        self._adjoints = aligned((quick.width, padded(len(adjoints))))
        self._adjoints[:, : len(adjoints)] = quick.fold(adjoints).T
        self._doubt = max(2 * quick.error * float(lengths_of(adjoints).max()), 1e-8)

    def winners(self, patterns: Patterns) -> Array:
        """Each 8-bit pattern's class, or NOBODY where that is in doubt."""
        picks, width = np.ascontiguousarray(patterns.places, np.int64), self._quick.width
        xi, cuts = aligned((len(picks), self._adjoints.shape[1])), list(spans(len(picks), width, least=16))
        room = matrix(len(picks[cuts[0]]), width)
        for cut in cuts:
            kernels.products.product(xi[cut], xi[:0], self._quick.fill(room, patterns.x, picks[cut]), self._adjoints)
        sizes = np.abs(xi[:, : self._classes].T, order="C")
        near = sizes >= sizes.max(axis=0) - self._doubt
        return np.where(near.sum(axis=0) == 1, near.argmax(axis=0), NOBODY)


class Synergetic(Training, Recaller):
    outcomes = ("stored", "inverted", "spurious", "cycle", "tie", "unknown")

    def load(self, weights: Mapping[str, Array]) -> None:
        self.arrays, self.weights = {}, dict(weights)
        for name in ("_inverse_gram", "_screen"):
            vars(self).pop(name, None)
        self.attend(AttentionSettings(), ())

    @cached_property
    def _inverse_gram(self) -> InverseGram:
        return InverseGram(self.weights["prototypes"], factored=self.crowded)

    @cached_property
    def _screen(self) -> Screen | None:
        quick = quick_features(self.problem.shape, self.settings.features)
        return Screen(quick, self.weights["adjoints"]) if quick else None

    def attend(self, settings: AttentionSettings, class_names: Sequence[object]) -> None:
        """Take the attention and the rejection level for all later predictions and recalls."""
        attention = np.ones(self.problem.classes)
        for entry in settings.attention:
            number, value = _attention(entry, [str(name) for name in class_names][: len(attention)])
            attention[number] = value
        self.competition = Competition(attention, settings.competition, settings.saturation)
        self.reject = settings.reject

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        found = self._recognise(self._rows(patterns))
        return {name: found[name] for name in ("prediction", "order_parameters", "residual")}

    def predicting(self, wanted: Collection[str]) -> Callable[[Patterns, int], Arrays]:
        """Under equal attention and without rejection, the largest order parameter is all that a class needs."""
        attention = self.competition.attention
        plain = self.reject is None and attention.min() == attention.max() > 0 and len(attention) > 1
        large = self.problem.patterns * self.size >= LARGE
        return self._classify if plain and large and set(wanted) == {"prediction"} else self.predict

    def _classify(self, patterns: Patterns, first: int) -> Arrays:
        if (
            patterns.x.dtype != np.uint8
            or patterns.shape != self.problem.shape
            or not len(patterns)
            or not self._screen
        ):
            return self.predict(patterns)
        winners = self._screen.winners(patterns)
        if len(doubtful := np.flatnonzero(winners == NOBODY)):
            xi = self._products(patterns.select(doubtful).flat(), ["adjoints"])[0][0]
            winners[doubtful] = np.maximum(self.competition.winners(xi), NOBODY)
        return {"prediction": winners}

    def _rows(self, patterns: Patterns) -> Array:
        if math.prod(patterns.shape) != self.size:
            raise InputError(
                f"The probes have the shape {patterns.shape}, but the prototypes have {self.problem.shape}. "
                "Give probes of that shape."
            )
        return patterns.flat()

    def _recognise(self, x: Array) -> Arrays:
        (xi, overlaps), blank = self._products(x, ["adjoints", "prototypes"])
        residual = self._projection(overlaps)[1]
        winners = self.competition.winners(xi)
        if self.reject is not None:
            winners[residual > self.reject] = NOBODY
        kinds = [winners == NOBODY, winners == TIED, xi[np.arange(len(xi)), np.maximum(winners, 0)] < 0]
        return {
            "prediction": np.maximum(winners, -1),
            "outcome": np.select(kinds, [UNKNOWN, TIE, INVERTED], STORED).astype(np.int8),
            "order_parameters": xi,
            "residual": residual,
            "blank": blank,
        }

    def _products(self, x: Array, names: Sequence[str]) -> tuple[Array, Array]:
        """Those weights times the patterns' unit vectors, (names, patterns, classes), and which patterns are blank."""
        products, lengths = np.empty((len(names), len(x), self.problem.classes)), np.empty((len(x), 1))
        for span in spans(len(x), self.size, least=32):
            rows, lengths[span] = centred_features(x[span], self.problem.shape, self.settings.features)
            for product, name in zip(products, names, strict=True):
                product[span] = rows @ self.weights[name].T
        return products / np.where(lengths > 0, lengths, 1), lengths[:, 0] == 0

    def _projection(self, overlaps: Array) -> tuple[Array, Array]:
        """From V q: c and |w| in q = V^T c + w, where no prototype explains any of w. A blank pattern has |w| = 1."""
        coefficients = self._inverse_gram.times(overlaps)
        return coefficients, np.sqrt(np.clip(1 - (coefficients * overlaps).sum(axis=1), 0, 1))

    def recall(self, patterns: Patterns, first: int, settings: RecallSettings, details: bool = False) -> Arrays:
        """What `predict` gives for a chunk of probes, corrupted as the settings say, and more.

        "x": the winner's picture in the probe's range of values, or the probe itself without a winner; "outcome":
        numbers into `outcomes`; "blank"; with noise "exact": whether the uncorrupted probe has the same winner;
        "scene": the classes found; in an oscillation, its "switches" and the first class's share of the time,
        "dominance". With `details`, also "original", "probe" and the final "energy".
        """
        originals, shape = self._rows(patterns).astype(float), (len(patterns), *self.problem.shape)
        probes = corrupted(originals, self.problem.shape, first + np.arange(len(patterns)), settings)
        found = self._recognise(probes)
        winners, xi = found["prediction"], found["order_parameters"]
        found["x"] = self._pictures(probes, winners, found["outcome"] == INVERTED).reshape(shape)
        if settings.corrupts:
            found["exact"] = (winners >= 0) & (winners == self._recognise(originals)["prediction"])
        if settings.oscillate:
            sizes = np.abs(self.competition.oscillation(xi)["order_parameters"])
            ahead = sizes[..., 0] >= sizes[..., 1]
            found.update(switches=np.count_nonzero(np.diff(ahead), axis=1), dominance=ahead.mean(axis=1))
        if settings.scene or settings.oscillate:
            scene = self.competition.scene(xi, min(settings.scene or 2, self.problem.classes))
            found["scene"] = np.where((found["outcome"] == UNKNOWN)[:, None], NOBODY, scene)
        if details:
            found.update(original=originals.reshape(shape), probe=probes.reshape(shape))
            rest = np.sqrt(np.maximum(self.competition.attention, 0) / self.competition.saturation)
            found["energy"] = self.competition.energy(rest * (winners[:, None] == np.arange(len(rest))))
        return found

    def stored(self, numbers: Array | slice = slice(None)) -> Array:
        """Some classes' prototypes in the patterns' shape; with Fourier features, their first images."""
        return self.weights.get("pictures", self.weights["prototypes"])[numbers].reshape(-1, *self.problem.shape)

    def _pictures(self, probes: Array, winners: Array, inverted: Array) -> Array:
        """The winners' pictures, stretched to each probe's range. They are float32, unless that would lose them."""
        pictures = self.stored(winners).reshape(probes.shape)
        pictures[inverted] *= -1
        pictures -= pictures.min(axis=1, keepdims=True)
        lowest, widths = probes.min(axis=1, keepdims=True), np.ptp(probes, axis=1, keepdims=True)
        pictures *= widths / np.maximum(pictures.max(axis=1, keepdims=True), 1e-300)
        pictures = np.where(winners[:, None] >= 0, pictures + lowest, probes)
        return pictures if ((widths > 0) & (widths < FAINT)).any() else pictures.astype(np.float32)

    def review(self, patterns: Patterns, spread: Spread) -> Review:
        """A level for --reject, from the residuals that training patterns would have had if they had been left out."""
        size = min(len(patterns), MOST_REVIEWED)
        sample = patterns.select(np.arange(size) * len(patterns) // size)
        residuals = spread(self._left_out, sample, self.chunk)["residual"]
        residuals = residuals[np.isfinite(residuals)]
        if not len(residuals):
            return Review()
        level = math.ceil(1000 * float(np.quantile(residuals, 0.95))) / 1000
        note = f"--reject {level:g} should keep about 95% of new patterns of these classes."
        return Review({"suggested_reject": level}, (note,))

    def _left_out(self, patterns: Patterns, first: int) -> Arrays:
        """Each pattern's residual with itself taken out of its class's sum; NaN if nothing is left of that.

        What the other prototypes cannot explain of the pattern and of the sum lies in one plane, as (along, residual)
        and (mass, 0). The new residual is the pattern's distance from the line through their difference.
        """
        labels = patterns.targets
        coefficients, residual = self._projection(self._products(patterns.flat(), ["prototypes"])[0][0])
        apart = 1 / np.sqrt(np.maximum(self._inverse_gram.diagonal()[labels], 1e-12))
        along, mass = coefficients[np.arange(len(labels)), labels] * apart, self.weights["masses"][labels] * apart
        rest = np.hypot(mass - along, residual)
        return {"residual": np.minimum(residual * mass / np.where(rest > 1e-5, rest, np.nan), 1)}


def _attention(entry: str, names: list[str]) -> tuple[int, float]:
    name, equals, text = entry.rpartition("=")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not equals or not abs(value) <= 1e6:
        raise InputError(f"--attention takes CLASS=VALUE with a number up to a million in size, not {entry!r}.")
    if name not in names:
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise InputError(f"--attention names the class {name!r}, which this model lacks. Its classes are {listed}.")
    return names.index(name), value
