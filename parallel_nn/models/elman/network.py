"""A group of patterns on its way up through this rank's layers, and its errors on their way down."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parallel_nn.kernels.simd.memory import aligned, padded
from parallel_nn.models.elman.blocks import Blocks
from parallel_nn.models.elman.feeding import Feed, Group
from parallel_nn.models.elman.layers import Layer, Readout, Weights
from parallel_nn.models.elman.layout import Layout
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns

CACHE_BYTES = 2_000_000


def group_size(settings: Any, steps: float) -> int:
    """Patterns to take through time together: enough to repay fetching the weights, few enough to stay in cache."""
    states = 8 * steps * sum(settings.hidden)
    return int(min(512, max(64 if max(settings.hidden) > 256 else 16, CACHE_BYTES // states)))


class Network:
    """The weights that one rank holds. `lanes` is the most that a group will have, or 0 if it will not learn."""

    def __init__(
        self,
        settings: Any,
        problem: Problem,
        layout: Layout,
        flat: Array,
        state: Arrays,
        exchange: Exchange,
        lanes: int,
    ) -> None:
        self.settings, self.problem, self.layout, self.exchange = settings, problem, layout, exchange
        self.feed, self.blocks = Feed(settings, problem), Blocks(layout, exchange)
        self.flat = flat
        self.fitted = {name: state[name] for name in sorted(state.keys() - layout.named(self.flat).keys())}
        """The stored arrays that training leaves as they are."""
        through_time = lanes > 0 and settings.rule == "bptt" and settings.truncate != 1
        self.layers = {
            number: Weights(place, self.flat, lanes, (lanes > 0 and number > 0, through_time))
            for number, place in layout.layers.items()
        }
        self.readout = Weights(layout.readout, self.flat, lanes, (lanes > 0, lanes > 0)) if layout.readout else None

    def refresh(self) -> None:
        for weights in (*self.layers.values(), self.readout):
            if weights:
                weights.refresh()


def flattened(layout: Layout, arrays: Arrays, prefix: str = "") -> Array:
    """A flat buffer with those of the arrays whose names are the prefix and a weight's; zero where there is none."""
    flat = aligned((layout.size,))
    for name, view in layout.named(flat).items():
        if prefix + name in arrays:
            view[...] = arrays[prefix + name]
    return flat


class Pass:
    """The buffers of one group. In a pipeline, the stages before and after this rank's make the same calls."""

    def __init__(self, network: Network) -> None:
        layout, blocks, self._exchange = network.layout, network.blocks, network.exchange
        self.group = Group(network.feed, network.fitted)
        self.layers = [Layer(n, weights, layout, blocks, network.settings) for n, weights in network.layers.items()]
        self.readout: Readout | None = None
        if network.readout:
            self.readout = Readout(network.readout, self.layers[-1], layout.outputs, blocks, network.problem.per_step)

    def forward(
        self,
        patterns: Patterns,
        picks: Array,
        masks: Callable[[int], Array] | None = None,
        contexts: Sequence[Array] | None = None,
    ) -> None:
        """Run up to the pooled states. `masks` gives a layer's dropout, and `contexts` replace the resting ones."""
        group, exchange, below = self.group, self._exchange, None
        group.take(patterns, picks)
        if self.layers[0].number:
            below = aligned((group.size, self.layers[0].weights.place.inputs))
            exchange.receive(exchange.place - 1, below)
        for layer in self.layers:
            layer.fit(group)
            context = contexts[layer.number] if contexts else None
            if below is None:
                layer.forward(group.source, group.source_rows, context)
            else:
                layer.forward(layer.weights.as_source(below), group.counting[: group.size], context)
            mask = masks(layer.number) if masks else None
            if self.readout and layer is self.layers[-1]:
                return self.readout.read(group, mask)
            if mask is not None:
                layer.drop(mask)
            below = layer.outputs
        exchange.send(exchange.place + 1, np.ascontiguousarray(layer.outputs[:, : layer.units]))

    def backward(self) -> None:
        """From the errors in the read-out's values to every layer's deltas."""
        exchange, top, bottom = self._exchange, self.layers[-1], self.layers[0]
        if self.readout:
            top.backward(*self.readout.pass_down())
        else:
            errors = np.empty(top.errors.shape, np.float32)
            exchange.receive(exchange.place + 1, errors)
            top.errors[...] = errors
            top.backward()
        for number in range(len(self.layers) - 1, 0, -1):
            self.layers[number].pass_down(self.layers[number - 1].errors)
            self.layers[number - 1].backward()
        if bottom.number:
            errors = aligned((self.group.size, padded(bottom.weights.place.inputs)))
            bottom.pass_down(errors)
            exchange.send(exchange.place - 1, errors)
