"""The two things that need the other neuron blocks: a layer's whole state, and sums over its neurons."""

from collections.abc import Sequence

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import Floats, padded
from parallel_nn.models.elman.parameters import Parameters
from parallel_nn.models.elman.passes.weights import NO_ROWS
from parallel_nn.models.exchange import Exchange

Products = Sequence[tuple[Floats, Floats]]
"""Pairs (left, right) whose products are added. Their inner index runs over this rank's neurons of one layer."""


class NeuronBlocks:
    def __init__(self, parameters: Parameters, exchange: Exchange) -> None:
        self._exchange = exchange
        self.single = parameters.block_count == 1
        """Whether each layer is one block."""
        holdings = [range(1)] if self.single else exchange.holdings
        self.alone = len(holdings) == 1
        """Whether this rank holds all blocks."""
        self._counts, self._place = [len(blocks) for blocks in holdings], 0 if self.single else exchange.place
        layers = range(len(parameters.hidden))
        neurons = [[parameters.neurons(layer, blocks) for blocks in holdings] for layer in layers]
        self._neurons = [[slice(run.start, run.stop) for run in layer] for layer in neurons]
        self._columns = {layer: parameters.block_columns(layer) for layer in parameters.layers}
        self._outputs = [slice(0, parameters.outputs)] * len(holdings)

    def complete(self, states: Floats, layer: int) -> None:
        """Fill in the columns that other ranks computed."""
        spans = self._neurons[layer]
        own = np.ascontiguousarray(states[:, spans[self._place]])
        incoming = [np.empty((len(states), span.stop - span.start), np.float32) for span in spans]
        self._exchange.swap([own] * len(spans), incoming)
        incoming[self._place] = own
        np.concatenate(incoming, axis=1, out=states[:, : spans[-1].stop])

    def sum(self, out: Floats, products: Products, layer: int, into: int | None) -> None:
        """out = the products, summed over all neurons of `layer`, for this rank's neurons of layer `into`.

        With `into` None, every rank gets all outputs. Each block forms its own sum, and the blocks' sums are added in
        order, so the bits do not depend on who holds them.
        """
        if self.single:
            return _add_products(out, products)
        spans = self._outputs if into is None else self._neurons[into]
        sums = np.empty((len(self._columns[layer]), len(out), padded(spans[-1].stop)), np.float32)
        for total, block in zip(sums, self._columns[layer], strict=True):
            _add_products(total, [(left[:, block], right[block]) for left, right in products])
        own = sums[:, :, spans[self._place]]
        if not self.alone:
            incoming = [np.empty((count, *own.shape[1:]), np.float32) for count in self._counts]
            self._exchange.swap([np.ascontiguousarray(sums[:, :, span]) for span in spans], incoming)
            incoming[self._place] = own
            own = np.concatenate(incoming)
        total = own[0].copy()
        with np.errstate(all="ignore"):  # an overflow is reported once, as divergence
            for addend in own[1:]:
                total += addend
        out[:, : own.shape[2]], out[:, own.shape[2] :] = total, 0


def _add_products(out: Floats, products: Products) -> None:
    for number, (left, right) in enumerate(products):
        if not number or len(right):
            kernels.products.product(out, out if number else NO_ROWS, left, right)
