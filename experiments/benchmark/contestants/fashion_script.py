"""A whole JAX script that learns Fashion-MNIST by our recipe: FOLDER EPOCHS CACHE. It prints its test accuracy."""

import gzip
import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.benchmark.contestants.with_jax import MESH, SPLIT, WHOLE, adam, everywhere, on_devices, states_of

FOLDER, EPOCHS, BATCH, HIDDEN = Path(sys.argv[1]), int(sys.argv[2]), 128, 128
STEPS = 60_000 // BATCH
jax.config.update("jax_compilation_cache_dir", sys.argv[3])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def read(part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = (gzip.decompress((FOLDER / f"{part}-{kind}-ubyte.gz").read_bytes()) for kind in KINDS)
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)


def outputs(weights: Any, images: Any) -> Any:
    states = states_of(weights[:3], (images.swapaxes(0, 1) - MEAN) / DEVIATION)
    return states[-1] @ weights[3] + states.mean(axis=0) @ weights[4] + weights[5]


def loss(weights: Any, images: Any, labels: Any) -> Any:
    return -jax.nn.log_softmax(outputs(weights, images))[jnp.arange(len(labels)), labels].mean()


@partial(jax.jit, donate_argnums=0)
@partial(on_devices, inputs=(WHOLE, WHOLE, SPLIT), outputs=WHOLE)
def step(state: Any, data: Any, batch: Any) -> Any:
    gradient = jax.grad(loss)(state[0], data[0][batch], data[1][batch])
    gradient = jax.lax.pmean(gradient, "patterns") if MESH.size > 1 else gradient
    scale = jnp.minimum(1, 1 / jnp.sqrt(sum((part**2).sum() for part in gradient)))
    rate = 0.0015 * (1 + jnp.cos(jnp.pi * (state[3] - 1) / (EPOCHS * STEPS)))
    return adam(*state[:3], [part * scale for part in gradient], state[3], rate, decay=0.1)


KINDS = ("images-idx3", "labels-idx1")
train, test, rng = read("train"), read("t10k"), np.random.default_rng(0)
MEAN, DEVIATION = np.float32(train[0][::25].mean()), np.float32(train[0][::25].std())
first = [rng.uniform(-1, 1, (28, HIDDEN)) / 28**0.5, 0.9 * np.linalg.qr(rng.normal(size=(HIDDEN, HIDDEN)))[0]]
first += [np.zeros(HIDDEN), np.zeros((HIDDEN, 10)), rng.uniform(-1, 1, (HIDDEN, 10)) / HIDDEN**0.5, np.zeros(10)]
state = everywhere((*([(w * keep).astype(np.float32) for w in first] for keep in (1, 0, 0)), np.float32(1)))
data = everywhere(train)
for _ in range(EPOCHS):
    for batch in rng.permutation(60_000)[: STEPS * BATCH].reshape(STEPS, BATCH):
        state = step(state, data, batch)
        if MESH.size > 1:
            state[3].block_until_ready()
classify, learned = jax.jit(outputs), jax.device_get(state[0])
answers = np.concatenate([np.asarray(classify(learned, images)).argmax(1) for images in np.split(test[0], 40)])
print((answers == test[1]).mean())
