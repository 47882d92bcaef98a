"""Learning as a list of passes over the patterns, and the step with which every rule begins."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Never

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError
from parallel_nn.models.hopfield import bits
from parallel_nn.models.hopfield.couplings import Couplings, couplings
from parallel_nn.models.model import Batch, Problem
from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.models.tiles import tiles
from parallel_nn.settings.hopfield import HopfieldSettings

PartialSpec = tuple[tuple[int, ...], DTypeLike]


@dataclass
class Workspace:
    """What a rank holds while it learns."""

    settings: HopfieldSettings[Never]
    problem: Problem
    rows: slice
    """The neurons whose rows of the matrix this rank holds."""
    weights: Arrays = field(default_factory=dict)
    progress: Arrays = field(default_factory=dict)
    share: tuple[range, Array] | None = None
    """This rank's lanes and the bits of their patterns."""
    finished: bool = False

    def __post_init__(self) -> None:
        self.count, self.neurons = self.problem.patterns, math.prod(self.problem.shape)

    def array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike, *, kept: bool = True) -> Array:
        """An array of the weights, or of the progress if it is not kept, which starts as zeros."""
        arrays = self.weights if kept else self.progress
        if name not in arrays:
            arrays[name] = np.zeros(shape, dtype)
        return arrays[name]

    @property
    def packed(self) -> Array:
        """All patterns' bits. A slave has them only if a later pass needs them."""
        return self.array("patterns", (self.count, bits.words(self.neurons)), np.uint64)

    def bipolar(self, patterns: slice) -> Array:
        return bits.unpack(self.packed[patterns], self.neurons)

    def couplings(self) -> Couplings:
        return couplings(self.settings.rule, self.weights, self.neurons, np.float64, self.rows)

    def tiles(self, work: range, size: int, batch: Batch) -> list[slice]:
        return tiles(work, size, batch, min(self.settings.lanes, self.count))


class Pass(ABC):
    """A run of steps, whose partial results merge exactly. The methods are `Model`'s, with steps counted from 0."""

    steps = 1

    def __init__(self, space: Workspace) -> None:
        self.space = space

    @abstractmethod
    def partial_spec(self, step: int) -> PartialSpec: ...

    @abstractmethod
    def partial(self, batch: Batch, out: Array, step: int) -> None: ...

    def merge(self, left: Array, right: Array) -> None:
        left += right

    @abstractmethod
    def update(self, total: Array, step: int) -> None: ...

    def shared(self, step: int) -> list[Array]:
        return []

    @abstractmethod
    def flops(self) -> float:
        """The work of all steps for one pattern, where 16 bits of a popcount go as one multiply-add."""


class Packing:
    """The step before the passes. Each rank makes its patterns bipolar, and the master gathers their bits."""

    def __init__(self, space: Workspace, needed_by_slaves: bool) -> None:
        self.space, self.needed_by_slaves = space, needed_by_slaves
        self.packed_bytes = 8 * space.count * bits.words(space.neurons)

    def rows(self, batch: Batch) -> Arrays:
        packed, extremes = bits.pack(batch.in_order())
        self.space.share = batch.lanes, packed
        return {"packed": packed, "extremes": extremes}

    def keep(self, packed: Array, extremes: Array) -> None:
        blank = np.flatnonzero(are_blank(extremes, self.space.problem.shape))
        if len(blank):
            raise InputError(
                f"Image {blank[0] + 1} of {len(packed)} is blank: every pixel is {extremes[blank[0], 0]:g}, so there "
                f"is nothing to store. Remove the blank images ({len(blank)} in all)."
            )
        self.space.weights |= {"patterns": packed, "levels": np.array([extremes.min(), extremes.max()])}

    def shared(self) -> list[Array]:
        return [self.space.packed] if self.needed_by_slaves else []

    def flops(self) -> float:
        return 8.0 * self.space.neurons


def are_blank(extremes: Array, shape: tuple[int, ...]) -> Array:
    """Which patterns are images of one colour. All +1 or all -1 is a bipolar pattern like any other."""
    return (extremes[:, 0] == extremes[:, 1]) & (np.abs(extremes[:, 0]) != 1) & (len(shape) > 1)
