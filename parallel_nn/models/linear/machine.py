"""What the linear rules share: the Φ map in front of them, and the choice of a class from their scores."""

import math
from typing import Never

import numpy as np

from parallel_nn import kernels
from parallel_nn.errors import setting
from parallel_nn.kernels.simd.memory import matrix
from parallel_nn.models.checking import ArraySpec, Specs
from parallel_nn.models.classical.discriminant import Discriminant
from parallel_nn.models.classical.features import centre, measured, sample
from parallel_nn.models.classical.ranges import Ranges
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.tiles import spans
from parallel_nn.resources.memory import require_memory
from parallel_nn.settings.linear import LinearSettings

TILE_ROWS = 512
"""Patterns that repay laying out the random directions for the register tile."""


def monomials(values: Array, degree: int) -> Array:
    """Every product of 1 to `degree` columns, by degree and then in dictionary order."""
    count, inputs = values.shape
    terms = np.empty((count, math.comb(inputs + degree, degree) - 1))
    terms[:, :inputs] = values
    starts, end = list(range(inputs)), inputs  # of the last degree's terms that begin with each column
    for _ in range(degree - 1):
        place = end
        for j in range(inputs):
            lower, starts[j] = terms[:, starts[j] : end], place
            place += lower.shape[1]
            np.multiply(lower, values[:, j, None], out=terms[:, starts[j] : place])
        end = place
    return terms


class LinearMachine(Discriminant):
    name = "linear"
    settings: LinearSettings[Never]

    def __init__(self, settings: LinearSettings[None], problem: Problem) -> None:
        super().__init__(settings, problem)
        self.in_ranges, self.scale_free = settings.rescale, settings.phi == "random"
        if settings.phi == "polynomial":
            self.width = math.comb(self.inputs + settings.degree, settings.degree) - 1
        elif settings.phi == "random":
            self.width = settings.phi_features

    def frame(self, patterns: Patterns, ranges: Ranges | None) -> Arrays:
        if self.settings.phi == "none":
            return super().frame(patterns, ranges)
        held = self.width * (4 * self.least_scored + 8 * self.problem.classes)
        way_out = f"Lower {setting('degree')} or {setting('phi_features')}."
        require_memory(8 * min(held, 1e30), f"This {setting('phi')} map", way_out)
        rescale = self.settings.rescale
        origin = centre(patterns) if rescale or self.settings.phi == "random" else np.zeros(self.inputs)
        units = ranges.units() / 2 if ranges and rescale else np.ones(self.inputs)
        frame = {"origin": np.zeros(self.width), "units": np.ones(self.width), "phi_origin": origin, "phi_units": units}
        if self.settings.phi == "random":
            spread = np.sqrt((measured(sample(patterns), origin) / units).var(axis=0).sum()) or 1.0
            random = np.random.default_rng(self.settings.seed)
            frame["phi_directions"] = random.standard_normal((self.inputs, self.width), np.float32)
            frame["phi_directions"] /= spread * self.settings.phi_width
            frame["phi_phases"] = random.uniform(0, 2 * np.pi, self.width).astype(np.float32)
        return frame

    def frame_specs(self) -> Specs:
        specs = super().frame_specs()
        if self.settings.phi != "none":
            specs["phi_origin"] = specs["phi_units"] = ArraySpec((self.inputs,))
        if self.settings.phi == "random":
            specs["phi_directions"] = ArraySpec((self.inputs, self.width), np.float32)
            specs["phi_phases"] = ArraySpec((self.width,), np.float32)
        return specs

    def expand(self, rows: Array) -> Array:
        """Φ(z) for z = (x - origin) / units: monomials, or sqrt(2 / width) cos(z directions + phases).

        With directions from N(0, 1 / w²), products of the latter approach the Gaussian kernel exp(-|z - z'|² / 2w²).
        """
        if self.settings.phi == "none":
            return rows
        values = measured(rows, self.weights["phi_origin"])
        values /= self.weights["phi_units"]
        if self.settings.phi == "polynomial":
            return monomials(values, self.settings.degree)
        directions, phases = self.weights["phi_directions"], self.weights["phi_phases"]
        if self.in_float32 and len(rows) >= TILE_ROWS:
            angles, spaced = matrix(len(rows), self.width), matrix(*directions.shape)
            spaced[:] = directions
            for span in spans(len(rows), self.width):
                kernels.products.product(angles[span], phases[None], values[span].astype(np.float32), spaced)
        else:
            angles = values.astype(np.float32) @ directions
            angles += phases
        return np.multiply(np.cos(angles, out=angles), math.sqrt(2 / self.width), out=angles)

    def decide(self, scores: Array) -> Array:
        """In a cascade the first positive stage wins, and the last class takes what is left."""
        if self.settings.multiclass == "argmax":
            return scores.argmax(axis=-1)
        passed = scores > 0
        passed[..., -1] = True
        return passed.argmax(axis=-1)
