"""A group of patterns on its way up through this rank's layers, and its errors on their way down."""

from collections.abc import Callable, Sequence

import numpy as np

from parallel_nn.kernels.simd.memory import Floats, Numbers, aligned, padded
from parallel_nn.models.elman.inputs.feeding import Fed, Feed, source
from parallel_nn.models.elman.inputs.groups import Group
from parallel_nn.models.elman.parameters import Parameters
from parallel_nn.models.elman.passes.layers import Context, Inputs, Layer
from parallel_nn.models.elman.passes.neuron_blocks import NeuronBlocks
from parallel_nn.models.elman.passes.readout import Readout
from parallel_nn.models.elman.passes.weights import NO_ROWS, DirectionWeights, ReadoutWeights
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Arrays
from parallel_nn.settings.elman import Resolved


class Network:
    """The weights that one rank holds. `lanes` is the most that a group will have, or 0 if it will not learn."""

    def __init__(
        self,
        settings: Resolved,
        problem: Problem,
        parameters: Parameters,
        flat: Floats,
        stored: Arrays,
        exchange: Exchange,
        lanes: int,
    ) -> None:
        self.settings, self.problem, self.parameters, self.exchange = settings, problem, parameters, exchange
        self.flat, self.blocks = flat, NeuronBlocks(parameters, exchange)
        self.fitted = {name: stored[name] for name in sorted(stored.keys() - parameters.named(flat).keys())}
        """The stored arrays that training leaves as they are."""
        self.feed = Feed(settings, problem, self.fitted)
        learns = lanes > 0
        self.layers = {
            number: [
                DirectionWeights(
                    place,
                    flat,
                    lanes,
                    rounded=learns and settings.precision == "bfloat16",
                    passes_down=learns and number > 0,
                    passes_back=learns and settings.rule == "bptt" and settings.truncate != 1,
                    whole=self.blocks.single,
                )
                for place in places
            ]
            for number, places in parameters.layers.items()
        }
        self.readout = ReadoutWeights(parameters.readout, flat, lanes) if parameters.readout else None

    def refresh(self) -> None:
        """Follow a change of the weights."""
        for directions in self.layers.values():
            for weights in directions:
                weights.refresh()
        if self.readout:
            self.readout.refresh()


class Pass:
    """The buffers of one group. In a pipeline, the stages before and after this rank's make the same calls."""

    def __init__(self, network: Network) -> None:
        parameters, per_step = network.parameters, network.problem.per_step
        self._exchange, self.group, self._version = network.exchange, Group(), 0
        pools = parameters.readout.spans if parameters.readout and not per_step else {}
        self.layers = [
            Layer(
                number, weights, network.settings, parameters, network.blocks, pools if number == parameters.top else {}
            )
            for number, weights in network.layers.items()
        ]
        self.readout = Readout(network.readout, self.layers[-1], per_step) if network.readout else None
        self._below = network.layers[self.layers[0].number][0].place.heights["input"]

    def forward(
        self, fed: Fed, masks: Callable[[int], Floats] | None = None, contexts: Sequence[Context] | None = None
    ) -> None:
        """Run up to the read-out's features. `masks` gives a layer's dropout, `contexts` replace the resting ones."""
        group, exchange = self.group, self._exchange
        self._fit(fed)
        inputs = Inputs(group.source, group.source_rows, group.listed_source)
        if self.layers[0].number:
            below = aligned((group.size, self._below))
            exchange.receive(exchange.place - 1, below)
            inputs = Inputs(source(below), group.counting, group.listed)
        for layer in self.layers:
            readout = self.readout if layer is self.layers[-1] else None
            for direction in layer.directions:
                direction.forward(
                    inputs, readout.pooled if readout else NO_ROWS, contexts[layer.number] if contexts else None
                )
            mask = masks(layer.number) if masks else None
            if readout:
                return readout.read(mask)
            inputs = Inputs(source(layer.outputs(mask)), group.counting, group.listed)
        exchange.send(exchange.place + 1, np.ascontiguousarray(inputs.source.singles[:, : layer.width]))

    def _fit(self, fed: Fed) -> None:
        self.group.take(fed)
        if self.group.version != self._version:
            self._version = self.group.version
            for layer in self.layers:
                layer.fit(self.group)
            if self.readout:
                self.readout.fit(self.group)

    def backward(self) -> None:
        """From the errors in the read-out's values to every layer's deltas."""
        exchange, top = self._exchange, self.layers[-1]
        if self.readout:
            self.readout.backward()
        else:
            errors = np.empty(top.errors().shape, np.float32)
            exchange.receive(exchange.place + 1, errors)
            top.errors()[...] = errors
            top.backward()
        for place in range(len(self.layers) - 1, 0, -1):
            for direction in self.layers[place].directions:
                direction.pass_down(self.layers[place - 1].errors())
            self.layers[place - 1].backward()
        if self.layers[0].number:
            errors = aligned((self.group.size, padded(self._below)))
            for direction in self.layers[0].directions:
                direction.pass_down(errors)
            exchange.send(exchange.place - 1, errors)

    def sum_lanes(self, flat: Floats, edges: Numbers) -> None:
        """Write the layers' part of a flat gradient. `edges` are the lanes' among the group's patterns."""
        row_edges = self.group.offsets[edges]
        for layer in self.layers:
            for direction in layer.directions:
                direction.gradient(flat, row_edges)
