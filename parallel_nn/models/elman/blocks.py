"""The two things that need the other neuron blocks: a layer's whole state, and sums over its neurons."""

from collections.abc import Sequence

import numpy as np

from parallel_nn import kernels
from parallel_nn.kernels.simd.memory import padded
from parallel_nn.models.elman.layout import Layout
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.patterns import Array

Terms = Sequence[tuple[Array, Array]]
"""Pairs (left, right) whose products are added. Their inner index runs over this rank's neurons of one layer."""


class Blocks:
    def __init__(self, layout: Layout, exchange: Exchange) -> None:
        self._exchange, self.single = exchange, layout.block_count == 1
        holdings = [range(1)] if self.single else exchange.holdings
        self._counts, self._place = [len(blocks) for blocks in holdings], 0 if self.single else exchange.place
        self.alone = len(holdings) == 1
        neurons = [[layout.neurons(layer, blocks) for blocks in holdings] for layer in range(len(layout.hidden))]
        self._neurons = [[slice(run.start, run.stop) for run in layer] for layer in neurons]
        self._columns = {layer: layout.block_columns(layer) for layer in layout.layers}
        self._outputs = [slice(0, layout.outputs)] * len(holdings)

    def complete(self, states: Array, layer: int) -> None:
        """Fill in the columns that other ranks computed."""
        spans = self._neurons[layer]
        own = np.ascontiguousarray(states[:, spans[self._place]])
        incoming = [np.empty((len(states), span.stop - span.start), np.float32) for span in spans]
        self._exchange.swap([own] * len(spans), incoming)
        incoming[self._place] = own
        np.concatenate(incoming, axis=1, out=states[:, : spans[-1].stop])

    def sum(self, out: Array, terms: Terms, layer: int, into: int | None) -> None:
        """out = the terms' products, summed over all neurons of `layer`, for this rank's neurons of layer `into`.

        With `into` None, every rank gets all outputs. Each block forms its own sum, and the blocks' sums are added in
        order, so the bits do not depend on who holds them.
        """
        if self.single:
            return _add_products(out, terms)
        spans = self._outputs if into is None else self._neurons[into]
        sums = np.empty((len(self._columns[layer]), len(out), padded(spans[-1].stop)), np.float32)
        for total, block in zip(sums, self._columns[layer], strict=True):
            _add_products(total, [(left[:, block], right[block]) for left, right in terms])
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


def _add_products(out: Array, terms: Terms) -> None:
    for number, (left, right) in enumerate(terms):
        if not number or len(right):
            kernels.products.product(out, left, right, number > 0)
