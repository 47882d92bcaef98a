"""Haken's synergetic computer, straight from its equations."""

import numpy as np


def normalised(images):
    rows = images.reshape(len(images), -1).astype(float)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fourier(images):
    magnitudes = np.array([abs(np.fft.fft2(image - image.mean())) for image in images.astype(float)])
    magnitudes[:, 0, 0] = 0
    return normalised(np.sqrt(magnitudes))


def prototypes(x, y):
    return normalised(np.array([x[y == label].mean(axis=0) for label in np.unique(y)]))


def adjoints(vectors, ridge):
    if ridge == 0:
        return np.linalg.pinv(vectors, rcond=1e-9).T
    return np.linalg.inv(vectors @ vectors.T + ridge * np.eye(len(vectors))) @ vectors


def melt(x, y, ridge):
    each = adjoints(x, ridge)
    return np.array([each[y == label].sum(axis=0) for label in np.unique(y)])


def residual(vectors, q):
    return np.linalg.norm(q - vectors.T @ np.linalg.lstsq(vectors.T, q)[0])


def runge_kutta(xi, attention, b=1.0, c=1.0, step=0.02, steps=4000):
    def slope(xi):
        return xi * (attention - (b + c) * (xi**2).sum(axis=-1, keepdims=True) + b * xi**2)

    for _ in range(steps):
        k1 = slope(xi)
        k2 = slope(xi + step / 2 * k1)
        k3 = slope(xi + step / 2 * k2)
        xi = xi + step / 6 * (k1 + 2 * k2 + 2 * k3 + slope(xi + step * k3))
    return xi
