"""The competition of order parameters xi (n, M), under attention lambda, competition B and saturation C.

    d xi_k / dt = xi_k (lambda_k - (B + C) sum_j xi_j^2 + B xi_k^2)

Signs never change, so the work is done on u = xi^2.
"""

from dataclasses import dataclass, replace

import numpy as np

from parallel_nn.models.patterns import Array, Arrays

STEP = 0.1
MOST_STEPS = 20_000
TIE = 1e-9
"""Order parameters that differ by less than this share are equal but for rounding."""
FAINT = 1e-9
"""An order parameter this small is rounding, and a pattern that starts at zero stays there."""
NOBODY, TIED = -1, -2
FATIGUE_RATE = 0.1
"""gamma at attention 1, unless oscillation needs less."""
FATIGUE_TIMES = 30
"""How long an oscillation is followed, in units of 1 / gamma."""


@dataclass(frozen=True)
class Competition:
    attention: Array
    """lambda: (M,), or (n, M) where it differs between probes."""
    competition: float = 1.0
    saturation: float = 1.0

    def energy(self, xi: Array) -> Array:
        """U = -sum lambda_k xi_k^2 / 2 + B sum_(j != k) xi_j^2 xi_k^2 / 4 + C (sum xi_k^2)^2 / 4, which only falls."""
        u = xi**2
        total = u.sum(axis=-1)
        quartic = (self.competition + self.saturation) * total**2 - self.competition * (u**2).sum(axis=-1)
        return quartic / 4 - (self.attention * u).sum(axis=-1) / 2

    def advance(self, u: Array, step: float | Array) -> Array:
        """One step with growth above the line and decay below it. Any step keeps u >= 0, and the true fixed points."""
        total = u.sum(axis=-1, keepdims=True)
        decay = np.maximum(-self.attention, 0) + self.competition * (total - u) + self.saturation * total
        u = u * (1 + 2 * step * np.maximum(self.attention, 0)) / (1 + 2 * step * decay)
        return np.where(u < 1e-200, 0.0, u)

    def winners(self, xi: Array) -> Array:
        """Each probe's winning class, or NOBODY, or TIED.

        A class that is ahead of all others in both attention and size stays so, which decides equal attention at once.
        Only the other probes are integrated, each until it is decided.
        """
        attention = np.broadcast_to(self.attention, xi.shape)
        u = np.where(np.abs(xi) > FAINT, xi**2, 0.0)
        step = STEP / np.maximum(attention.max(axis=1, keepdims=True), 1e-100)
        winners, open_ = np.full(len(xi), TIED), np.arange(len(xi))
        for _ in range(MOST_STEPS // 10):
            current = replace(self, attention=attention[open_])
            winners[open_], decided = current._leaders(u)
            if decided.all():
                break
            open_, u = open_[~decided], u[~decided]
            current = replace(self, attention=attention[open_])
            for _ in range(10):
                u = current.advance(u, step[open_])
        return winners

    def _leaders(self, u: Array) -> tuple[Array, Array]:
        """The fastest-growing class of each probe, and whether it is certain to stay ahead.

        d/dt ln(u_k / u_j) = 2 [(lambda_k - lambda_j) + B (u_k - u_j)].
        """
        rows, alive = np.arange(len(u)), (u > 0) & (self.attention > 0)
        leader = np.where(alive, self.attention + self.competition * u, -np.inf).argmax(axis=1)
        size, attention = u[rows, leader, None], self.attention[rows, leader, None]
        rivals = alive & (np.arange(u.shape[1]) != leader[:, None])
        level = rivals & (self.attention == attention) & (u >= size * (1 - TIE))
        behind = (self.attention <= attention) & (u <= size * (1 + TIE))
        # Next to the leader's fixed point, a rival with too little attention to invade can only fade.
        resting = np.abs(self.saturation * size / np.where(attention > 0, attention, 1) - 1) < 1e-4
        fading = resting & (u < 1e-6 * size) & (self.attention < (self.competition + self.saturation) * size * 0.999)
        decided = (behind | fading | ~rivals).all(axis=1)
        return np.where(alive.any(axis=1), np.where(level.any(axis=1) | ~decided, TIED, leader), NOBODY), decided

    def course(self, xi: Array) -> Arrays:
        """The "time" (T,) and the "order_parameters" (n, T, M), until all are at rest."""
        step = STEP / max(float(self.attention.max()), 1e-3)
        frames = [np.where(np.abs(xi) > FAINT, xi**2, 0.0)]
        for _ in range(MOST_STEPS // 10):
            frames.append(self.advance(frames[-1], step))
            if (frames[-1] <= frames[-2] * (1 + 1e-5)).all() and np.abs(frames[-1] - frames[-2]).max() < 1e-7:
                break
        return _course(xi, frames, step)

    def scene(self, xi: Array, count: int) -> Array:
        """Up to `count` classes in each probe (n, count), padded with NOBODY.

        Each winner loses its attention, and the competition starts again. A winner whose order parameter starts below
        a quarter of the first one's ends the search. Tied classes are all there, so they are taken in turn.
        """
        attention, rows = np.array(np.broadcast_to(self.attention, xi.shape)), np.arange(len(xi))
        found, floor = np.full((len(xi), count), NOBODY), np.zeros(len(xi))
        for place in range(min(count, xi.shape[1])):
            winners = replace(self, attention=attention).winners(xi)
            strongest = np.where(attention > 0, attention + self.competition * xi**2, -np.inf).argmax(axis=1)
            winners = np.where(winners == TIED, strongest, winners)
            present = (winners >= 0) & (np.abs(xi[rows, winners]) >= floor)
            found[present, place] = winners[present]
            floor = floor if place else np.abs(xi[rows, winners]) / 4
            attention[rows, winners], attention[~present] = 0, 0
        return found

    def oscillation(self, xi: Array) -> Arrays:
        """Like `course`, with "attention" too, for the "classes" (n, 2) that `scene` finds, under attention that tires:

            d lambda_k / dt = gamma (lambda0_k - lambda_k - s xi_k^2)

        A lone winner is unstable if B < s, and a mixture if gamma < 2 B / (s + 2 C + B); s = 2 B and gamma are set so.
        The idea is T. Ditzinger and H. Haken's.
        """
        strength, scale = 2 * self.competition, max(float(self.attention.max()), 1e-3)
        rate = scale * min(FATIGUE_RATE, self.competition / (strength + 2 * self.saturation + self.competition))
        pair, step = self.scene(xi, 2), STEP / 2 / scale
        xi, rested = np.take_along_axis(xi, pair, axis=1) * (pair >= 0), self.attention[pair] * (pair >= 0)
        # An exact balance would last for ever, so the first class gets a slight lead.
        frames, attention, floor = [xi**2 * [1, 0.999]], [rested], 1e-12 * (pair >= 0)
        for _ in range(min(MOST_STEPS, round(FATIGUE_TIMES / rate / step))):
            frames.append(np.maximum(replace(self, attention=attention[-1]).advance(frames[-1], step), floor))
            attention.append(attention[-1] - np.expm1(-rate * step) * (rested - strength * frames[-1] - attention[-1]))
        return {**_course(xi, frames, step), "attention": np.stack(attention, axis=1), "classes": pair}


def _course(xi: Array, frames: list[Array], step: float) -> Arrays:
    signed = np.copysign(np.sqrt(np.stack(frames, axis=1)), xi[:, None])
    return {"time": step * np.arange(len(frames)), "order_parameters": signed}
