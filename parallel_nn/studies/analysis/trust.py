"""How far a plan can be trusted: the range beside each predicted time, and the reasons for doubt."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import Curve, Samples
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.errors import flag
from parallel_nn.studies.analysis.candidates import Candidate

LEAST_ERROR = 0.1
"""No range is narrower than the cost model's usual error, however well a study's own points agree with it."""
NOISY = 0.25
"""From this spread among the calibrations, or this error at a study's own points, a plan warns."""
DECIDING_THE_PACE = ("optimizer", "precision", "bidirectional")
"""Settings that may follow from the batch or the blocks, and change what a flop costs."""


class Trust:
    def __init__(self, candidate: Candidate, seconds: Mapping[int, float], cores_per_node: int) -> None:
        """`seconds` is the candidate's predicted curve."""
        results, series = candidate.recipe.results, candidate.recipe.series
        self._candidate, self._node, self._compute = candidate, cores_per_node, candidate.model.hardware.compute
        self._calibrations = [each.compute for each in results.calibrations[series.cut]]
        self._best, extremes = optimum.fastest(seconds), (self._with_every(min), self._with_every(max))
        self._spreads = {
            ranks: [model.seconds_on(ranks, cores_per_node) / seconds[ranks] for model in extremes]
            for ranks in seconds
            if ranks == self._best or (ranks.bit_count() == 1 and ranks < self._best)
        }
        """The fastest and the slowest calibration's time over the prediction. Counts in between are much alike."""
        errors = (results.prediction_error(series, case) for case in results.series()[series])
        self._error = max(abs(error or 0.0) for error in errors)

    def seconds_range(self, ranks: int, seconds: float) -> tuple[float, float]:
        """From the fastest calibration to the slowest, widened by the model's error at the study's own points.

        Beyond the busy cores that were seen, the upper end lets their slowdown grow on with their logarithm, as the
        slowest of so many disturbed ranks does.
        """
        fast, slow = self._spreads[max(count for count in self._spreads if count <= ranks)]
        crowding, doublings = self._compute.crowding, math.log2(min(ranks, self._node))
        stretched = (1 + (crowding - 1) * doublings / math.log2(max(2, self._compute.crowd))) / crowding
        margin = 1 + max(LEAST_ERROR, self._error)
        return seconds * min(1.0, fast) / margin, seconds * max(1.0, slow) * max(1.0, stretched) * margin

    def warnings(self) -> Iterator[str]:
        """For the recommended count."""
        fast, slow = self._spreads[self._best]
        spread = slow / fast - 1
        again = f"Add to the study with more {flag('repeats')}, on a quiet machine."
        if len(self._calibrations) == 1:
            yield f"The study has one calibration, so its noise is unknown. {again}"
        elif spread > NOISY:
            yield f"The calibration is too noisy to rely on: its rounds differ by {spread:.0%}. {again}"
        if self._error > NOISY:
            yield f"The cost model missed the study's own timings by up to {self._error:.0%}. The ranges include that."
        if (busy := min(self._best, self._node)) > self._compute.crowd:
            yield (
                f"The calibration saw {self._compute.crowd} of a node's cores busy, and is stretched here to {busy}. "
                "They share caches and memory, so run a study on such a node before you rely on this."
            )
        recipe, settings = self._candidate.recipe, self._candidate.settings
        timed = recipe.results.runs(recipe.largest)[0].settings
        if others := [name for name in DECIDING_THE_PACE if timed.get(name, settings.get(name)) != settings.get(name)]:
            now = ", ".join(f"{flag(name)} {settings[name]}" for name in others)
            yield f"This run would take {now}, unlike the study's, whose pace is used. Study it to be sure."

    def _with_every(self, extreme: Callable[[Iterable[float]], float]) -> CostModel:
        """The model with each constant of compute at its least, or its greatest, in any calibration."""
        every, model = self._calibrations, self._candidate.model

        def curve(measured: Iterable[Samples]) -> Curve:
            samples = [sample for each in measured for sample in each]
            return Curve([(amount, extreme(time for at, time in samples if at == amount)) for amount, _ in samples])

        compute = replace(
            self._compute,
            partial=curve(each.partial for each in every),
            update=curve(each.update for each in every),
            merge=curve(each.merge for each in every),
            crowding=max(1.0, extreme(each.crowding for each in every if each.crowd == self._compute.crowd)),
        )
        return replace(model, hardware=replace(model.hardware, compute=compute))
