"""From the summed gradient to new weights."""

import math
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.recurrent.records import MUON_PHASES, RIGHT, MuonRoom, Stride
from parallel_nn.kernels.simd.memory import LINE, WIDTH, Floats, Numbers, aligned, odd_pitch, padded
from parallel_nn.models.crew import Crew
from parallel_nn.models.elman.parameters import Matrix, Parameters
from parallel_nn.models.elman.passes.network import Network
from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.settings.elman import Resolved

BETA_2, EPSILON = 0.999, 1e-8
ADAM_SIZE = 0.2
"""The root mean square of a typical step of Adam, in learning rates. Muon's steps are given the same."""
PLATEAU = 0.2
"""The share of a training for which the linear schedule holds its rate."""
TALLIES = RIGHT + 1
LEAST_SHARED_ROWS = 16
"""A rank that forms fewer rows of a product spends more time on fetching its operand than it saves the others."""


def learning_rate(settings: Resolved, step: int, steps: int) -> float:
    """The rate of a step, numbered from 0, among the `steps` that learn."""
    progress = step / steps
    if settings.schedule == "cosine":
        share = 0.5 + 0.5 * math.cos(math.pi * progress)
    else:
        share = min(1.0, (1 - progress) / (1 - PLATEAU)) if settings.schedule == "linear" else 1.0
    return settings.learning_rate * share * min(1.0, (step + 1) / (settings.warmup + 1))


class Rule(Protocol):
    """An optimiser at work on one stretch of the flat buffers."""

    def step(self, gradient: Floats, stride: Stride, updates: int) -> None:
        """Take step number `updates`, from 1, along a whole flat gradient."""


class Momentum:
    def __init__(self, span: slice, weights: Floats, velocity: Floats) -> None:
        self._span, self._weights, self._velocity = span, weights[None, span], velocity[None, span]

    def step(self, gradient: Floats, stride: Stride, updates: int) -> None:
        kernels.descent.momentum(self._weights, gradient[None, self._span], self._velocity, stride)


class Adam:
    def __init__(self, span: slice, weights: Floats, first: Floats, second: Floats) -> None:
        self._span, self._weights = span, weights[None, span]
        self._moments = first[None, span], second[None, span]

    def step(self, gradient: Floats, stride: Stride, updates: int) -> None:
        unbiasing = math.sqrt(1 - BETA_2**updates)
        stride = Stride(
            stride.scale, stride.rate * (unbiasing / (1 - stride.keep**updates)), stride.shrink, stride.keep
        )
        kernels.descent.adam(
            self._weights, gradient[None, self._span], *self._moments, stride, BETA_2, EPSILON * unbiasing
        )


class Muon:
    """For the stacked inputs, recurrent weights and biases of a layer in one direction."""

    def __init__(self, place: Matrix, weights: Floats, momentum: Floats, rounded: bool, crew: Crew) -> None:
        self._place, self._weights, self._momentum = place, place.of(weights), place.of(momentum)
        self._rounded, self._crew = rounded, crew
        # An orthogonal matrix has a root mean square of 1 / sqrt(its longer side).
        self._size = ADAM_SIZE * math.sqrt(max(place.rows, place.gates * place.units))
        buffers = [
            crew.shared(aligned((rows + 1, odd_pitch(columns))))[:rows, : padded(columns)]
            for rows, columns in _muon_shapes(place)
        ]
        self._room = MuonRoom(*buffers)
        self._counts = crew.shared(aligned((min(crew.size, muon_sharers(place)), LINE // 8), np.int64))

    def step(self, gradient: Floats, stride: Stride, updates: int) -> None:
        stride, member = Stride(stride.scale, stride.rate * self._size, stride.shrink, stride.keep), self._crew.place
        if member >= len(self._counts):
            return
        fixed = self._weights, self._place.of(gradient), self._momentum, self._room, stride, self._rounded
        phase = 0
        while (phase := kernels.muon.step(*fixed, self._counts, member, phase)) < MUON_PHASES:
            self._crew.wait(self._counts)


def muon_sharers(place: Matrix) -> int:
    """The most ranks that can share Muon's products."""
    return max(1, min(place.rows, place.columns) // LEAST_SHARED_ROWS)


def _muon_shapes(place: Matrix) -> list[tuple[int, int]]:
    """Of the members of a `MuonRoom`."""
    is_wide = place.rows < place.columns
    short, long = (place.rows, padded(place.columns)) if is_wide else (place.columns, place.rows)
    return [(long, short)] * 3 + [(short, short)] * 4 + [(short * is_wide, long), (1, place.rows)]


def shared_bytes(settings: Resolved, parameters: Parameters) -> int:
    """What a crew holds in common: the weights, both moments, and Muon's buffers with a cache line for each sharer."""
    values = 3 * parameters.size
    for place in chain(*parameters.layers.values()) if settings.optimizer == "muon" else ():
        values += sum((rows + 1) * odd_pitch(columns) for rows, columns in _muon_shapes(place))
        values += muon_sharers(place) * WIDTH
    return 4 * values


class Squared(NamedTuple):
    """A piece of the gradient whose squares go to the totals of its parts, which lie between column `edges`."""

    values: Floats
    edges: Numbers
    totals: Array


class Optimiser:
    """Clips the gradient, and steps the weights that one rank holds, with decoupled weight decay."""

    def __init__(self, network: Network, progress: Arrays, crew: Crew) -> None:
        """The members of a crew have the weights in common, and each steps its share of them."""
        self._network, self._settings = network, network.settings
        parameters, weights, optimizer = network.parameters, network.flat, network.settings.optimizer
        names = ("first",) if optimizer == "sgd" else ("first", "second")
        self._moments = {name: crew.shared(parameters.flattened(progress, f"{name}.")) for name in names}
        self._updates = int(progress["updates"][0]) if "updates" in progress else 0
        first, start = self._moments["first"], 0
        self._rules: list[Rule] = []
        if optimizer == "muon":  # it takes the layers, and leaves the read-out to Adam
            places, rounded = list(chain(*parameters.layers.values())), network.settings.precision == "bfloat16"
            self._rules += [Muon(place, weights, first, rounded, crew) for place in places]
            start = places[-1].end
        vectors = (parameters.size - start) // WIDTH
        own = slice(*(start + vectors * place // crew.size * WIDTH for place in (crew.place, crew.place + 1)))
        self._rules.append(
            Momentum(own, weights, first) if optimizer == "sgd" else Adam(own, weights, first, self._moments["second"])
        )
        self._squares = np.zeros(len(network.exchange.holdings[network.exchange.place]))
        self._measured: Floats | None = None

    def measure(self, total: Floats) -> tuple[float, list[float]]:
        """The whole gradient's norm and the batch's tallies, which are the same on all ranks that hold a part."""
        exchange = self._network.exchange
        if self._measured is not total:
            self._measured, self._pieces = total, self._squared_pieces(total)
        # All neuron blocks tally the same answers, so only the holder of the read-out's bias reports them.
        reports_tallies = self._network.parameters.table["readout_bias"].matrix is not None
        tallies = total[-WIDTH:][:TALLIES].tolist() if reports_tallies else [0.0] * TALLIES
        self._squares.fill(0)
        for piece in self._pieces:
            kernels.descent.squares(piece.values, piece.edges, piece.totals)
        squares = self._squares.tolist()
        if len(exchange.holdings) > 1:
            reports = [np.empty(TALLIES + len(held)) for held in exchange.holdings]
            reports[exchange.place][:] = tallies + squares
            exchange.swap([reports[exchange.place]] * len(reports), reports)
            tallies = np.sum([report[:TALLIES] for report in reports], axis=0).tolist()
            squares = [square for report in reports for square in report[TALLIES:].tolist()]
        return math.sqrt(math.fsum(squares)), tallies

    def step(self, total: Floats, norm: float, weight: float, rate: float) -> None:
        """Descend along total / weight, where the total has that norm."""
        settings, self._updates = self._settings, self._updates + 1
        scale = min(1 / weight, settings.clip / norm) if settings.clip and norm else 1 / weight
        stride = Stride(scale, rate, 1 - rate * settings.weight_decay, settings.momentum)
        for rule in self._rules:
            rule.step(total, stride, self._updates)

    def state(self) -> Arrays:
        parameters, state = self._network.parameters, {"updates": np.array([self._updates])}
        for kind, flat in self._moments.items():
            for name, values in parameters.named(flat).items():
                if (
                    kind == "first"
                    or self._settings.optimizer == "adam"
                    or parameters.table[name].matrix is parameters.readout
                ):
                    state[f"{kind}.{name}"] = values
        return state

    def _squared_pieces(self, total: Floats) -> list[Squared]:
        """Each part's squares are summed apart, in an order that does not depend on which rank holds it."""
        parameters, pieces = self._network.parameters, []
        by_layers, whole = self._settings.partition == "layers", parameters.block_count == 1
        for part, (number, places) in enumerate(parameters.layers.items()):
            for values in (place.of(total) for place in places):
                # The padding is zero, and whole vectors are quicker.
                ends = [values.shape[1]] if whole else [columns.stop for columns in parameters.block_columns(number)]
                pieces.append(Squared(values, np.array([0, *ends]), self._squares[part if by_layers else 0 :]))
        if parameters.readout:
            neurons = [slice(None)] if whole else parameters.block_columns(parameters.top)
            for part, rows in enumerate(neurons, len(self._squares) - len(neurons)):
                own = (parameters.readout.piece(total, role)[rows] for role in parameters.readout.heights)
                pieces += [
                    Squared(each, np.array([0, each.shape[1]]), self._squares[part:]) for each in own if len(each)
                ]
        return pieces
