"""Hopfield's rules and updates, element by element where that is affordable. Patterns are rows of +1 and -1."""

import numpy as np


def zd(matrix):
    return matrix - np.diag(np.diag(matrix))


def hebb(x):
    return zd(sum(np.outer(pattern, pattern) for pattern in x.astype(float))) / x.shape[1]


def centred(x):
    return hebb(x - x.mean(axis=0))


def storkey(x):
    n = x.shape[1]
    w = np.zeros((n, n))
    for p in x.astype(float):
        h = (w @ p)[:, None] - w * p  # h[i, j] leaves out neurons i and j
        w = zd(w + (np.outer(p, p) - p[:, None] * h.T - h * p) / n)
    return w


def projection(x):
    return zd(np.linalg.pinv(x.astype(float), rcond=1e-9) @ x)


def perceptron(x, margin=10, epochs=500):
    x, n = x.astype(np.int64), x.shape[1]
    scaled = np.zeros((n, n), np.int64)
    for _ in range(epochs):
        r = x * (x * (x @ scaled) < margin * n)
        scaled += zd(r.T @ x + x.T @ r)
    return scaled / n


RULES = {"hebb": hebb, "centred": centred, "storkey": storkey, "projection": projection, "perceptron": perceptron}


def extreme_fields(w, x):
    """Each neuron's lowest field where it is on, and its highest where it is off."""
    fields = x @ w
    on = [min(fields[x[:, i] > 0, i], default=np.inf) for i in range(len(w))]
    off = [max(fields[x[:, i] < 0, i], default=-np.inf) for i in range(len(w))]
    return np.array(on), np.array(off)


def energy(w, thresholds, s):
    return -s @ w @ s / 2 + thresholds @ s


def asynchronous(w, thresholds, probe, order, tolerance=1e-5):
    s, moved = probe.astype(float), True
    while moved:
        moved = False
        for i in order:
            if s[i] * (w[i] @ s - thresholds[i]) < -tolerance:
                s[i], moved = -s[i], True
    return s


def synchronous(field, probe, tolerance=1e-5):
    """The last state, and whether it is part of a cycle."""
    states = [probe.astype(float)]
    while True:
        h = field(states[-1])
        states.append(np.where(abs(h) > tolerance, np.sign(h), states[-1]))
        for back in (2, 3):
            if len(states) >= back and (states[-1] == states[-back]).all():
                return states[-1], back == 3


def dense_field(x, s):
    weights = np.exp(x @ s - max(x @ s))
    return weights @ x / weights.sum()


def banded_step(z, s):
    """Jana's bands, found by walking down the boundaries."""
    bounds = [abs(z.min()) + abs(z.max())]
    while bounds[-1] / 2 > 2:
        bounds.append(bounds[-1] / 2)
    following = s.copy()
    for i, field in enumerate(z):
        for k in range(len(bounds) - 1):
            if bounds[k + 1] < abs(field) <= bounds[k]:
                following[i] = np.sign(field) * (-1) ** k
    return following
