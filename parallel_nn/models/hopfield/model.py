"""The trained Hopfield network: recall, classification by the recalled pattern, and its own review."""

import math
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.corruption import corrupted
from parallel_nn.models.hopfield import bits, trial, verdict
from parallel_nn.models.hopfield.couplings import couplings, is_factored
from parallel_nn.models.hopfield.dynamics import Descent, are_stable
from parallel_nn.models.hopfield.memories import Dense, Memory, Pairwise
from parallel_nn.models.hopfield.passes import are_blank
from parallel_nn.models.hopfield.training import Training
from parallel_nn.models.model import Recaller, Review, Spread
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.recall import RecallSettings

STORED, INVERTED, SPURIOUS, CYCLE = range(4)
CHECKING_FLOPS = 1e11
"""Where checking all patterns for stability would take more than this, an evenly spaced sample is checked."""
_BUILDING = threading.Lock()


class Hopfield(Training, Recaller):
    outcomes = ("stored", "inverted", "spurious", "cycle")

    @property
    def probe_flops(self) -> float:
        """The work of recalling one probe, roughly."""
        if self.chosen.rule == "dense":
            return self.neurons * (100 + self.problem.patterns / 2)
        return self.neurons * (100 + 16 * min(self.problem.patterns, self.neurons))

    def load(self, weights: Mapping[str, Array]) -> None:
        if self.on_trial:
            self.chosen = replace(self.chosen, rule="projection" if "basis" in weights else "dense")
        unused = is_factored(self.chosen.rule, self.problem.patterns, self.neurons)
        self.weights = {name: weights[name] for name in weights if not (unused and name == "matrix")}
        self.__dict__.pop("_memory", None)
        self._take_rows(slice(0, self.neurons))  # lets go of what training held

    @property
    def memory(self) -> Memory:
        with _BUILDING:  # or every thread of a recall would build a copy
            return self._memory

    @cached_property
    def _memory(self) -> Memory:
        packed = self.weights["patterns"]
        if self.chosen.rule == "dense":
            return Dense(packed, self.neurons)
        thresholds = self.weights.get("thresholds", np.zeros(self.neurons))
        return Pairwise(packed, couplings(self.chosen.rule, self.weights, self.neurons), thresholds)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_memory"}

    def weight_matrix(self) -> Array:
        """W, (N, N) in float64."""
        if not isinstance(self.memory, Pairwise):
            raise InputError("The dense rule keeps the patterns and has no weight matrix. Choose another rule.")
        return self.memory.couplings.matrix()

    def energy(self, patterns: Patterns) -> Array:
        return self.memory.energy(bits.unpack(bits.pack(patterns)[0], self.neurons))

    def recall(self, patterns: Patterns, first: int, settings: RecallSettings, details: bool = False) -> Arrays:
        """Corrupt a chunk of probes as the settings say, and let them settle.

        "x": the final states, bipolar; "outcome": numbers into `outcomes`; "match": the nearest stored pattern, and
        "prediction" its class; "sweeps"; "blank"; the probe's "extremes"; with noise "exact": whether the uncorrupted
        probe came back. With `details`, also "original", "probe" and "energy".
        """
        originals, probes, extremes = self._probes(patterns, first, settings)
        descent = self._descend(probes, first, settings)
        match, overlap = self.memory.nearest(descent.states)
        kinds = [descent.restless, overlap == self.neurons, overlap == -self.neurons]
        blank, labels = are_blank(extremes, self.problem.shape), self.weights.get("labels")
        found = {
            "x": self._shaped(descent.states),
            "outcome": np.select(kinds, [CYCLE, STORED, INVERTED], SPURIOUS).astype(np.int8),
            "match": match,
            "prediction": np.where(blank, -1, -1 if labels is None else labels[match]),
            "sweeps": descent.sweeps,
            "blank": blank,
            "extremes": extremes,
        }
        if settings.corrupts:
            found["exact"] = (descent.states == originals).all(axis=1) & ~descent.restless
        if details:
            found.update(original=self._shaped(originals), probe=self._shaped(probes))
            found["energy"] = self.memory.energy_of_recalled(descent.states, match, overlap == self.neurons)
        return found

    def trajectory(self, patterns: Patterns, settings: RecallSettings, per_sweep: int = 1) -> Arrays:
        """The "time" in sweeps (T,), the bipolar "states" (n, T, ...) and their "energy" (n, T), from the probes on."""
        descent = self._descend(self._probes(patterns, 0, settings)[1], 0, settings, per_sweep)
        return {
            "time": np.array(descent.times),
            "states": np.stack([self._shaped(frame) for frame in descent.frames], axis=1),
            "energy": np.stack([self.memory.energy(frame) for frame in descent.frames], axis=1),
        }

    def like_input(self, found: Arrays) -> Arrays:
        """The joined results of `recall`, with the stored patterns' two extreme values for -1 and +1.

        Bipolar probes keep bipolar results.
        """
        extremes, levels = found.pop("extremes"), self.weights["levels"]
        if levels[0] < levels[1] and not ((np.abs(extremes) == 1).all() and extremes.min() == -1):
            found.update({name: bits.at_levels(found[name], levels) for name in {"x", "probe", "original"} & {*found}})
        return found

    def stored(self, numbers: Array | slice = slice(None)) -> Array:
        """Stored patterns, bipolar and in their shape."""
        return self._shaped(bits.unpack(self.weights["patterns"][numbers], self.neurons))

    def _shaped(self, states: Array) -> Array:
        return states.reshape(len(states), *self.problem.shape)

    def _probes(self, patterns: Patterns, first: int, settings: RecallSettings) -> tuple[Array, Array, Array]:
        """The bipolar probes before and after their corruption, and their extreme values as they came."""
        if math.prod(patterns.shape) != self.neurons:
            raise InputError(
                f"The probes have the shape {patterns.shape}, but the stored patterns have {self.problem.shape}. "
                "Give probes of that shape."
            )
        packed, extremes = bits.pack(patterns)
        probes = originals = bits.unpack(packed, self.neurons)
        if settings.corrupts:
            probes = corrupted(originals, self.problem.shape, first + np.arange(len(packed)), settings)
        return originals, probes, extremes

    def _descend(self, probes: Array, first: int, settings: RecallSettings, record: int = 0) -> Descent:
        descent = Descent(self.memory, probes, first + np.arange(len(probes)), settings, record)
        descent.run(self.chosen.thresholds)
        return descent

    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        """The class of the stored pattern that is nearest to the recalled state."""
        if "labels" not in self.weights:
            raise InputError("These patterns were stored without labels, so there are no classes. Use recall.")
        return {"prediction": self.recall(patterns, first, RecallSettings())["prediction"]}

    def review(self, patterns: Patterns, spread: Spread) -> Review:
        """The share of the patterns that are stable, and of a sample that comes back exactly from 10% flips."""
        count = self.problem.patterns
        probes = trial.sample(count, self.neurons)
        checked = min(count, max(512, int(CHECKING_FLOPS / (self.probe_flops / 4))))
        numbers = np.concatenate([probes, np.arange(checked) * count // checked])
        found = spread(partial(self._review, len(probes)), Patterns(numbers[:, None]), min(64, self.chunk))["passed"]
        return verdict.review(self, self.weights, found[len(probes) :], found[: len(probes)])

    def _review(self, probes: int, chunk: Patterns, first: int) -> Arrays:
        """Chunks among the first `probes` places test recall, and later ones stability."""
        numbers, thresholds = chunk.flat()[:, 0], self.chosen.thresholds
        if first < probes:
            return {"passed": trial.restored(self.memory, numbers, first, self.chosen.seed, thresholds)}
        return {"passed": are_stable(self.memory, self.stored(numbers).reshape(len(numbers), -1), thresholds)}
