"""Recall: how a chunk of probes moves until it rests."""

import numpy as np

from parallel_nn.errors import InputError, setting
from parallel_nn.models import corruption
from parallel_nn.models.hopfield.memories import TOLERANCE, Memory, Pairwise
from parallel_nn.models.hopfield.thresholds import banded
from parallel_nn.models.patterns import Array
from parallel_nn.settings.recall import RecallSettings

HOT_SWEEPS = 20
BANDED_SWEEPS = 40
MOST_SWEEPS = 1024
"""Only rounding could keep a state moving this long."""


class Descent:
    """The course of a chunk of probes.

    states: the current states, int8 (n, N).
    numbers: each probe's number, which keys its random choices.
    sweeps: how many sweeps changed each probe.
    restless: which probes ended in a cycle.
    frames: if `record` is not 0, the states at the start and after each sweep; after each of `record` equal parts of
        an asynchronous sweep.
    times: the sweeps done at each frame.
    """

    def __init__(self, memory: Memory, probes: Array, numbers: Array, settings: RecallSettings, record: int) -> None:
        self.memory, self.numbers, self.settings = memory, numbers, settings
        self.states = probes.copy()
        self.sweeps = np.zeros(len(probes), np.int32)
        self.restless = np.zeros(len(probes), bool)
        self.record, self.frames, self.times = record, [probes], [0.0]

    def run(self, thresholds: str | None) -> None:
        settings, memory = self.settings, self.memory
        if thresholds == "banded" and isinstance(memory, Pairwise):
            if settings.temperature:
                raise InputError(
                    f"Banded thresholds have an update of their own, with no {setting('temperature')}. Leave it out."
                )
            self._banded(memory)
        elif settings.sweeps and not settings.temperature:
            raise InputError(
                f"Without {setting('temperature')} a recall goes on until it rests. Leave out {setting('sweeps')}."
            )
        elif settings.update == "asynchronous" and isinstance(memory, Pairwise):
            self._asynchronous(memory)
        else:
            self._synchronous()

    def _record(self, order: Array | None = None) -> None:
        """A sweep visits each neuron once, so a state within it is the new one up to some place in the order."""
        if not self.record:
            return
        parts = [np.arange(self.memory.neurons)] if order is None else np.array_split(order, self.record)
        for visited in parts:
            self.frames.append(self.frames[-1].copy())
            self.frames[-1][:, visited] = self.states[:, visited]
            self.times.append(self.times[-1] + 1 / len(parts))

    def _hot_sweeps(self) -> range:
        return range((self.settings.sweeps or HOT_SWEEPS) if self.settings.temperature else 0)

    def _heat(self, sweep: int) -> Array:
        """Noise n such that sign(h + n) is +1 with Glauber's probability 1 / (1 + exp(-2 h / T))."""
        chance = corruption.uniforms(self.numbers, self.memory.neurons, self.settings.seed, corruption.HEAT, sweep)
        return self.settings.temperature / 2 * np.log(chance / (1 - chance))

    def _asynchronous(self, memory: Pairwise) -> None:
        """Every sweep of every probe visits the neurons in one order, drawn from the seed."""
        order = np.random.default_rng(self.settings.seed).permutation(memory.neurons)
        moving, done = np.arange(len(self.states)), 0
        for sweep in self._hot_sweeps():
            self.sweeps += memory.sweep(self.states, moving, order, 1, self._heat(sweep))
            self._record(order)
        while len(moving) and done < MOST_SWEEPS:
            # The kernel's groups wait for their slowest probe, so the few slow ones are regrouped now and then.
            sweeps = 1 if self.record else max(3, done // 2)
            last = memory.sweep(self.states, moving, order, sweeps)
            self.sweeps[moving] += last
            moving, done = moving[last == sweeps], done + sweeps
            if last.any():
                self._record(order)
        self.restless[moving] = True

    def _synchronous(self) -> None:
        """With symmetric weights this ends in a fixed point or in a cycle of two states."""
        for sweep in self._hot_sweeps():
            self._move(slice(None), _signs(self.memory.fields(self.states) + self._heat(sweep), self.states))
        moving, earlier = np.arange(len(self.states)), np.zeros_like(self.states)
        for _ in range(MOST_SWEEPS):
            states = self.states[moving]
            following = _signs(self.memory.fields(states), states)
            changed, returned = self._move(moving, following), (following == earlier).all(axis=1)
            self.restless[moving[returned]] = True
            moving, earlier = moving[changed & ~returned], states[changed & ~returned]
            if not len(moving):
                break
        self.restless[moving] = True

    def _banded(self, memory: Pairwise) -> None:
        """Synchronous steps, in each of which a random quarter of the neurons rest. They need never settle."""
        neurons, seed = memory.neurons, self.settings.seed
        for sweep in range(self.settings.sweeps or BANDED_SWEEPS):
            resting = corruption.chosen(self.numbers, neurons, neurons // 4, seed, corruption.RESTING, sweep)
            self._move(slice(None), np.where(resting, self.states, _by_bands(memory, self.states)))
        self.restless = ~are_stable(memory, self.states, "banded")

    def _move(self, probes: Array | slice, following: Array) -> Array:
        """Give some probes their next states, and tell which of them changed."""
        changed = (following != self.states[probes]).any(axis=1)
        self.states[probes] = following
        self.sweeps[probes] += changed
        if changed.any():
            self._record()
        return changed


def _signs(fields: Array, states: Array) -> Array:
    opposed = (fields * states < -TOLERANCE).view(np.int8)
    return states * (1 - 2 * opposed)


def _by_bands(memory: Pairwise, states: Array) -> Array:
    return banded(memory.couplings.fields(states) * np.float32(memory.neurons * memory.couplings.gain), states)


def are_stable(memory: Memory, states: Array, thresholds: str | None) -> Array:
    """Which states no update would change."""
    if thresholds == "banded" and isinstance(memory, Pairwise):
        return (_by_bands(memory, states) == states).all(axis=1)
    return (_signs(memory.fields(states), states) == states).all(axis=1)
