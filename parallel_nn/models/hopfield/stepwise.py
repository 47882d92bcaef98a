"""The rules that learn from their own fields: Storkey's and the perceptron rule.

Both give W = zd(A^T X + X^T A), where row mu of A is the partner of pattern mu. So neither needs an N x N matrix while
the patterns are few.
"""

import numpy as np

from parallel_nn.models.hopfield.couplings import is_factored, zero_diagonal
from parallel_nn.models.hopfield.passes import PartialSpec, Pass, Workspace
from parallel_nn.models.hopfield.thresholds import TILE, finish_alone
from parallel_nn.models.model import Batch
from parallel_nn.models.patterns import Array
from parallel_nn.resources import threads


class Storkey(Pass):
    """For each pattern x in turn, with h = W x and c = 1 + 2 / N:  W <- c W + zd(a x^T + x a^T),  a = (x / 2 - h) / N.

    A step takes a run of patterns. The ranks form their fields under the weights of all earlier runs, which is nearly
    all the work, and the master adds what the run's patterns do to each other.
    """

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        self.run = min(128, space.neurons)  # c^run must stay small, or the terms cancel
        self.steps = -(-space.count // self.run)
        self.factored = is_factored("storkey", space.count, space.neurons)

    def _patterns(self, step: int) -> range:
        return range(self.space.count)[step * self.run : (step + 1) * self.run]

    def _learned(self) -> Array:
        name, rows = ("partners", self.space.count) if self.factored else ("matrix", self.space.neurons)
        return self.space.array(name, (rows, self.space.neurons), np.float64)

    def partial_spec(self, step: int) -> PartialSpec:
        return (len(self._patterns(step)), self.space.neurons), np.float64

    def partial(self, batch: Batch, out: Array, step: int) -> None:
        out[:] = 0
        patterns = self._patterns(step)
        tiles = self.space.tiles(patterns, 16, batch) if step else []
        if tiles:
            couplings = self.space.couplings()
            for tile in tiles:
                out[tile.start - patterns.start :][:16] = couplings.fields(self.space.bipolar(tile))

    def update(self, total: Array, step: int) -> None:
        patterns, neurons = self._patterns(step), self.space.neurons
        x, growth = self.space.bipolar(slice(patterns.start, patterns.stop)).astype(float), 1 + 2 / neurons
        partners, own, gram = np.empty_like(x), np.zeros(neurons), x @ x.T
        for k, pattern in enumerate(x):  # partner k is kept divided by c^(k+1), so no earlier one needs rescaling
            field = total[k] + gram[k, :k] @ partners[:k] + (partners[:k] @ pattern) @ x[:k] - own * pattern
            partners[k] = (pattern / 2 / growth**k - field) / (neurons * growth)
            own += 2 * partners[k] * pattern
        learned = self._learned()
        if self.factored:
            learned[patterns.start : patterns.stop] = partners
        else:
            half = partners.T @ x
            learned += zero_diagonal(half + half.T)
        learned *= growth ** len(x)

    def shared(self, step: int) -> list[Array]:
        return [self._learned()]

    def flops(self) -> float:
        return 2.0 * self.space.neurons * min(4 * self.space.count, self.space.neurons)


class Perceptron(Pass):
    """The symmetric batch perceptron: R = X where X * (X W) < margin, else 0; W += zd(R^T X + X^T R) / N, until R = 0.

    The partners are the sum of all R. They are whole numbers, so every field is exact on any rank and CPU.
    """

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        self.steps = space.settings.epochs

    def _partners(self) -> Array:
        return self.space.array("partners", (self.space.count, self.space.neurons), np.int32)

    def partial_spec(self, step: int) -> PartialSpec:
        return (self.space.count, self.space.neurons), np.int8

    def partial(self, batch: Batch, out: Array, step: int) -> None:
        space = self.space
        self._partners()  # zeros before the first step
        couplings = space.couplings()
        out[:] = 0

        def mark_violations(tile: slice) -> None:
            x = space.bipolar(tile)
            out[tile] = x * (x * couplings.fields(x) < space.settings.margin * space.neurons)

        threads.each(mark_violations, space.tiles(range(space.count), TILE, batch))

    def update(self, total: Array, step: int) -> None:
        space = self.space
        self._partners()[:] += total
        space.weights["violations"] = np.array([np.count_nonzero(total)])
        space.finished = not total.any() or step == self.steps - 1
        if space.finished:
            finish_alone(space)

    def shared(self, step: int) -> list[Array]:
        return [self._partners()]

    def flops(self) -> float:
        return 2.0 * self.steps * self.space.neurons * min(4 * self.space.count, self.space.neurons)
