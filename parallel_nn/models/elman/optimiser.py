"""From the summed gradient to new weights."""

import math

import numpy as np

from parallel_nn import kernels
from parallel_nn.models.elman.layout import TALLIES
from parallel_nn.models.elman.network import Network, flattened
from parallel_nn.models.patterns import Array, Arrays

BETA_2, EPSILON = 0.999, 1e-8


class Optimiser:
    """Adam, or SGD with momentum, on the weights that one rank holds; with clipping and decoupled weight decay."""

    def __init__(self, network: Network, progress: Arrays) -> None:
        self._network, self._settings = network, network.settings
        names = ("first", "second") if network.settings.optimizer == "adam" else ("first",)
        self._moments = {name: flattened(network.layout, progress, f"{name}.") for name in names}
        self._rows = [flat[None] for flat in (network.flat, *self._moments.values())]
        self._updates = int(progress["updates"][0]) if "updates" in progress else 0
        self._views: tuple[Array, list[tuple[Array, Array, Array]], Array | None] | None = None
        self._squares = np.zeros(len(network.exchange.holdings[network.exchange.place]))

    def measure(self, total: Array) -> tuple[float, list[float]]:
        """The whole gradient's norm and the batch's tallies, which are the same on all ranks that hold a part."""
        network, exchange = self._network, self._network.exchange
        if self._views is None or self._views[0] is not total:
            self._views = total, *self._pieces(total)
        _, pieces, tally_columns = self._views
        tallies = [0.0] * TALLIES
        if tally_columns is not None:
            if network.layout.readout and network.layout.readout.has_bias:
                tallies = tally_columns[-1].tolist()
            tally_columns.fill(0)
        self._squares.fill(0)
        for piece in pieces:
            kernels.descent.squares(*piece)
        squares = self._squares.tolist()
        if len(exchange.holdings) > 1:
            reports = [np.empty(TALLIES + len(held)) for held in exchange.holdings]
            reports[exchange.place][:] = tallies + squares
            exchange.swap([reports[exchange.place]] * len(reports), reports)
            tallies = np.sum([report[:TALLIES] for report in reports], axis=0).tolist()
            squares = [square for report in reports for square in report[TALLIES:].tolist()]
        return math.sqrt(math.fsum(squares)), tallies

    def step(self, total: Array, norm: float, weight: float, progress: float) -> None:
        """Descend along total / weight. `progress` runs from 0 to 1 over the training."""
        s, self._updates = self._settings, self._updates + 1
        scale = min(1 / weight, s.clip / norm) if s.clip and norm else 1 / weight
        rate = s.learning_rate * (0.5 + 0.5 * math.cos(math.pi * progress) if s.schedule == "cosine" else 1.0)
        shrink, (weights, *moments) = 1 - rate * s.weight_decay, self._rows
        if s.optimizer == "sgd":
            return kernels.descent.momentum(weights, total[None], *moments, (scale, rate, shrink, s.momentum))
        unbiasing = math.sqrt(1 - BETA_2**self._updates)
        rate *= unbiasing / (1 - s.momentum**self._updates)
        constants = scale, rate, shrink, s.momentum, BETA_2, EPSILON * unbiasing
        kernels.descent.adam(weights, total[None], *moments, constants)

    def state(self) -> Arrays:
        layout = self._network.layout
        named = {f"{kind}.{name}": v for kind, flat in self._moments.items() for name, v in layout.named(flat).items()}
        return named | {"updates": np.array([self._updates])}

    def _pieces(self, total: Array) -> tuple[list[tuple[Array, Array, Array]], Array | None]:
        """The arguments with which the kernel adds up each of this rank's parts' squares; and the tallies' columns."""
        layout, by_layers, pieces = self._network.layout, self._settings.partition == "layers", []
        for place, (number, matrix) in enumerate(layout.layers.items()):
            edges = [0, *(columns.stop for columns in layout.block_columns(number))]
            if layout.block_count == 1:
                edges[1] = matrix.of(total).shape[1]  # the padding is zero, and whole vectors are quicker
            pieces.append((matrix.of(total), np.array(edges), self._squares[place if by_layers else 0 :]))
        if not layout.readout:
            return pieces, None
        for block, rows in enumerate(layout.block_columns(layout.top), len(self._squares) - len(layout.blocks)):
            own = [piece[rows] for piece in layout.readout.pieces(total) if len(piece[rows])]
            pieces += [(piece, np.array([0, piece.shape[1]]), self._squares[block:]) for piece in own]
        return pieces, layout.readout.of(total)[:, layout.outputs : layout.outputs + TALLIES]
