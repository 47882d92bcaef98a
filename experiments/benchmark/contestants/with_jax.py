"""A jitted lax.scan with the input product hoisted and buffers donated. With two host devices it uses shard_map."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from experiments.benchmark.contestants.serving import ONE_CALLS, Turn, serve
from experiments.benchmark.shapes import Shape

MESH = jax.sharding.Mesh(jax.devices(), ("patterns",))
WHOLE, SPLIT = PartitionSpec(), PartitionSpec("patterns")
UNITS = {"tanh": jnp.tanh, "relu": jax.nn.relu, "logistic": jax.nn.sigmoid}


def on_devices(function: Any, inputs: Any, outputs: Any) -> Any:
    if MESH.size == 1:
        return function
    return jax.shard_map(function, mesh=MESH, in_specs=inputs, out_specs=outputs, check_vma=False)


def everywhere(arrays: Any) -> Any:
    return jax.device_put(arrays, NamedSharding(MESH, WHOLE))


def states_of(layer: Any, inputs: Any, activation: str = "tanh", rule: str = "bptt") -> Any:
    """(steps, patterns, hidden), from inputs laid out alike."""
    into, recurrent, bias = layer

    def step(context: Any, drive: Any) -> tuple[Any, Any]:
        state = UNITS[activation](drive + (context if rule == "bptt" else jax.lax.stop_gradient(context)) @ recurrent)
        return state, state

    return jax.lax.scan(step, jnp.zeros((inputs.shape[1], len(bias))), inputs @ into + bias)[1]


def adam(weights: Any, first: Any, second: Any, gradient: Any, count: Any, rate: Any, decay: float = 0) -> Any:
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
    size = rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    moved = jax.tree.map(
        lambda w, m, v: w * (1 - rate * decay) - size * m / (jnp.sqrt(v) + 1e-8), weights, first, second
    )
    return moved, first, second, count + 1


def prepare(shape: Shape, work: str) -> Turn:
    rng, hidden = np.random.default_rng(0), shape.hidden
    host = shape.peer_data()
    data = everywhere(host) if work == "train" else None

    def random(*size: int) -> np.ndarray:
        return rng.uniform(-1, 1, size).astype(np.float32) / np.float32(hidden**0.5)

    belows = [shape.inputs] + [hidden] * (shape.layers - 1)
    layers = [(random(below, hidden), random(hidden, hidden), random(hidden)) for below in belows]
    weights = (layers, random(hidden, shape.classes), random(shape.classes))
    zeros = jax.tree.map(np.zeros_like, weights)
    state = everywhere((weights, zeros, jax.tree.map(np.copy, zeros), np.float32(1)))

    def outputs(weights: Any, x: Any, lengths: Any) -> Any:
        states = x.swapaxes(0, 1)
        for layer in weights[0]:
            states = states_of(layer, states, shape.activation, shape.rule)
        return (states[lengths - 1, jnp.arange(len(x))] if shape.mixed else states[-1]) @ weights[1] + weights[2]

    def loss(weights: Any, x: Any, y: Any, lengths: Any) -> Any:
        out = outputs(weights, x, lengths)
        return ((out - y) ** 2).mean() if y.ndim > 1 else -jax.nn.log_softmax(out)[jnp.arange(len(y)), y].mean()

    @partial(jax.jit, donate_argnums=0)
    @partial(on_devices, inputs=(WHOLE, WHOLE, SPLIT), outputs=WHOLE)
    def step(state: Any, data: Any, batch: Any) -> Any:
        gradient = jax.grad(loss)(state[0], *(array[batch] for array in data))
        return adam(*state[:3], jax.lax.pmean(gradient, "patterns") if MESH.size > 1 else gradient, state[3], 1e-3)

    def epoch() -> None:
        nonlocal state
        # An odd batch cannot be halved, so two devices are let off one pattern.
        for batch in rng.permutation(shape.patterns).reshape(-1, shape.batch)[:, shape.batch % MESH.size :]:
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
