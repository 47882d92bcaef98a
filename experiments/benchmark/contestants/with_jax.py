"""A jitted lax.scan with the input product hoisted and buffers donated. With two host devices it uses shard_map."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from experiments.benchmark.contestants.serving import ONE_CALLS, Turn, serve
from experiments.benchmark.shapes import GATES, Shape

MESH = jax.sharding.Mesh(jax.devices(), ("patterns",))
WHOLE, SPLIT = PartitionSpec(), PartitionSpec("patterns")
UNITS = {"tanh": jnp.tanh, "relu": jax.nn.relu, "logistic": jax.nn.sigmoid}


def on_devices(function: Any, inputs: Any, outputs: Any) -> Any:
    if MESH.size == 1:
        return function
    return jax.shard_map(function, mesh=MESH, in_specs=inputs, out_specs=outputs, check_vma=False)


def everywhere(arrays: Any) -> Any:
    return jax.device_put(arrays, NamedSharding(MESH, WHOLE))


def states_of(layer: Any, inputs: Any, shape: Shape) -> Any:
    """(steps, patterns, hidden), from inputs laid out alike."""
    into, recurrent, bias = layer
    into, recurrent = into.astype(shape.precision), recurrent.astype(shape.precision)

    def times(left: Any, right: Any) -> Any:
        return jnp.matmul(left.astype(right.dtype), right, preferred_element_type=jnp.float32)

    def step(carried: Any, drive: Any) -> tuple[Any, Any]:
        context, memory = carried if shape.rule == "bptt" else jax.lax.stop_gradient(carried)
        kept = times(context, recurrent)
        if shape.cell == "elman":
            state = UNITS[shape.activation](drive + kept)
        elif shape.cell == "gru":
            (reset, update, new), olds = jnp.split(drive, 3, axis=1), jnp.split(kept, 3, axis=1)
            new = jnp.tanh(new + jax.nn.sigmoid(reset + olds[0]) * olds[2])
            state = new + jax.nn.sigmoid(update + olds[1]) * (context - new)
        else:
            admit, forget, new, emit = jnp.split(drive + kept, 4, axis=1)
            memory = jax.nn.sigmoid(forget) * memory + jax.nn.sigmoid(admit) * jnp.tanh(new)
            state = jax.nn.sigmoid(emit) * jnp.tanh(memory)
        return (state, memory), state

    rest = jnp.zeros((inputs.shape[1], len(recurrent)))
    return jax.lax.scan(step, (rest, rest if shape.cell == "lstm" else None), times(inputs, into) + bias)[1]


def adam(weights: Any, first: Any, second: Any, gradient: Any, count: Any, rate: Any) -> Any:
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
    size = rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    moved = jax.tree.map(lambda w, m, v: w - size * m / (jnp.sqrt(v) + 1e-8), weights, first, second)
    return moved, first, second, count + 1


def prepare(shape: Shape, work: str) -> Turn:
    rng, hidden = np.random.default_rng(0), shape.hidden
    host = shape.peer_data()
    # An odd batch cannot be halved, so two devices are let off one pattern.
    spared = shape.batch % MESH.size
    data = everywhere(host) if work == "train" else None
    if shape.short:
        data = jax.device_put([array[spared : shape.batch] for array in host], NamedSharding(MESH, SPLIT))

    def random(*size: int) -> np.ndarray:
        return rng.uniform(-1, 1, size).astype(np.float32) / np.float32(hidden**0.5)

    belows = [shape.inputs] + [hidden] * (shape.layers - 1)
    sums = GATES[shape.cell] * hidden
    layers = [(random(below, sums), random(hidden, sums), random(sums)) for below in belows]
    weights = (layers, random(hidden, shape.classes), random(shape.classes))
    zeros = jax.tree.map(np.zeros_like, weights)
    state = everywhere((weights, zeros, jax.tree.map(np.copy, zeros), np.float32(1)))

    def outputs(weights: Any, x: Any, lengths: Any) -> Any:
        states = x.swapaxes(0, 1)
        for layer in weights[0]:
            states = states_of(layer, states, shape)
        return (states[lengths - 1, jnp.arange(len(x))] if shape.mixed else states[-1]) @ weights[1] + weights[2]

    def loss(weights: Any, x: Any, y: Any, lengths: Any) -> Any:
        out = outputs(weights, x, lengths)
        return ((out - y) ** 2).mean() if y.ndim > 1 else -jax.nn.log_softmax(out)[jnp.arange(len(y)), y].mean()

    @partial(jax.jit, donate_argnums=0)
    @partial(on_devices, inputs=(WHOLE, SPLIT if shape.short else WHOLE, SPLIT), outputs=WHOLE)
    def step(state: Any, data: Any, batch: Any) -> Any:
        gradient = jax.grad(loss)(state[0], *(data if shape.short else [array[batch] for array in data]))
        return adam(*state[:3], jax.lax.pmean(gradient, "patterns") if MESH.size > 1 else gradient, state[3], 1e-3)

    def epoch() -> None:
        nonlocal state
        order = rng.permutation(shape.patterns).reshape(-1, shape.batch)[:, spared:]
        for batch in [None] * shape.batches if shape.short else order:
            state = step(state, data, batch)
            if MESH.size > 1:
                state[3].block_until_ready()  # queued collectives can deadlock XLA's CPU runtime
        jax.block_until_ready(state)

    classify = jax.jit(on_devices(lambda *given: outputs(*given).argmax(1), (WHOLE, SPLIT, SPLIT), SPLIT))

    def predict() -> None:
        spans = (
            [slice(i, i + 256) for i in range(0, shape.patterns, 256)] if work == "predict" else [slice(1)] * ONE_CALLS
        )
        for span in spans:
            np.asarray(classify(state[0], host[0][span], host[2][span]))

    return epoch if work == "train" else predict


if __name__ == "__main__":
    serve(prepare)
