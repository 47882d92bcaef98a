"""A whole JAX script that learns Fashion-MNIST with optax. Compiling is not in its training seconds."""

import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.benchmark.contestants import fashion
from experiments.benchmark.contestants.with_jax import MESH, SPLIT, WHOLE, everywhere, on_devices, states_of
from experiments.benchmark.shapes import Shape

RECIPE, (IMAGES, LABELS, TEST_IMAGES, TEST_LABELS) = fashion.given()
SHAPE = Shape(
    "fashion", fashion.SIDE, fashion.SIDE, fashion.HIDDEN, fashion.CLASSES, RECIPE.batch, precision=RECIPE.precision
)
RATES = jnp.asarray(RECIPE.rates())
RULES = {
    "adam": optax.adamw(RATES.__getitem__, weight_decay=RECIPE.decay),
    "muon": optax.contrib.muon(RATES.__getitem__, beta=0.9, weight_decay=RECIPE.decay, consistent_rms=0.2),
}
OPTIMISER = optax.chain(optax.clip_by_global_norm(1), optax.partition(RULES, [RECIPE.optimizer, "adam"]))


def outputs(weights: Any, images: Any) -> Any:
    layer, readout = weights
    states = states_of((layer[: fashion.SIDE], layer[fashion.SIDE : -1], layer[-1]), images.swapaxes(0, 1), SHAPE)
    return jnp.hstack([states[-1], states.mean(axis=0), states.max(axis=0)]) @ readout[:-1] + readout[-1]


def loss(weights: Any, images: Any, labels: Any) -> Any:
    targets = optax.smooth_labels(jax.nn.one_hot(labels, fashion.CLASSES), fashion.SMOOTHING)
    return optax.softmax_cross_entropy(outputs(weights, images), targets).mean()


@partial(jax.jit, donate_argnums=0)
@partial(on_devices, inputs=(WHOLE, WHOLE, SPLIT), outputs=WHOLE)
def step(state: Any, data: Any, batch: Any) -> Any:
    weights, moments = state
    gradient = jax.grad(loss)(weights, data[0][batch], data[1][batch])
    gradient = jax.lax.pmean(gradient, "patterns") if MESH.size > 1 else gradient
    changes, moments = OPTIMISER.update(gradient, moments, weights)
    return optax.apply_updates(weights, changes), moments


def trained(batches: list[np.ndarray]) -> Any:
    weights = RECIPE.first_weights()
    state = everywhere((weights, OPTIMISER.init(weights)))
    for batch in batches:
        state = step(state, data, batch)
        if MESH.size > 1:
            state[0][0].block_until_ready()  # queued collectives can deadlock XLA's CPU runtime
    return jax.device_get(state[0])


data, batches = everywhere((IMAGES, LABELS)), RECIPE.batches()
trained(batches[:2])
began = time.perf_counter()
learned = trained(batches)
seconds, classify = time.perf_counter() - began, jax.jit(outputs)
answers = [np.asarray(classify(learned, images)).argmax(1) for images in np.split(TEST_IMAGES, 40)]
fashion.report(seconds, np.concatenate(answers), TEST_LABELS)
