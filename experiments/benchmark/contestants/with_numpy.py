"""Hand-written NumPy with Adam, for one tanh layer. The work "sgemm" is one large product instead."""

import numpy as np

from experiments.benchmark.contestants.serving import Turn, serve
from experiments.benchmark.shapes import Shape


def gradient(weights: list[np.ndarray], x: np.ndarray, y: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    into, recurrent, bias, out, out_bias = weights
    count, steps, inputs = x.shape
    x, patterns = x.swapaxes(0, 1).reshape(-1, inputs), np.arange(count)
    states = (x @ into + bias).reshape(steps, count, -1)
    for t in range(steps):
        if t:
            states[t] += states[t - 1] @ recurrent
        np.tanh(states[t], out=states[t])
    last = states[lengths - 1, patterns]
    scores = last @ out + out_bias
    errors = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True) * count
    errors[patterns, y] -= 1 / count
    deltas, slopes, back = np.zeros_like(states), 1 - states * states, np.ascontiguousarray(recurrent.T)
    deltas[lengths - 1, patterns] = errors @ out.T
    for t in reversed(range(steps)):
        deltas[t] *= slopes[t]
        if t:
            deltas[t - 1] += deltas[t] @ back
    deltas, states = deltas.reshape(len(x), -1), states.reshape(len(x), -1)
    return [x.T @ deltas, states[:-count].T @ deltas[count:], deltas.sum(axis=0), last.T @ errors, errors.sum(axis=0)]


def prepare(shape: Shape, work: str) -> Turn:
    rng, hidden = np.random.default_rng(0), shape.hidden
    if work == "sgemm":
        left, right, out = rng.standard_normal((3, hidden, hidden), np.float32)

        def product() -> None:
            np.matmul(left, right, out=out)

        return product
    x, y, lengths = shape.peer_data()
    sizes = [(shape.inputs, hidden), (hidden, hidden), (hidden,), (hidden, shape.classes), (shape.classes,)]
    weights = [(rng.uniform(-1, 1, size) / hidden**0.5).astype(np.float32) for size in sizes]
    first, second = ([np.zeros(size, np.float32) for size in sizes] for _ in range(2))

    def epoch() -> None:
        for count, batch in enumerate(rng.permutation(len(x)).reshape(-1, shape.batch), 1):
            rate = 1e-3 * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count)
            gradients = gradient(weights, x[batch], y[batch], lengths[batch])
            for w, m, v, g in zip(weights, first, second, gradients, strict=True):
                m *= 0.9
                m += 0.1 * g
                v *= 0.999
                v += 0.001 * np.square(g, out=g)
                w -= rate * m / (np.sqrt(v, out=g) + 1e-8)

    return epoch


serve(prepare)
