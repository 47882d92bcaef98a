"""The first weights."""

import math

import numpy as np

from parallel_nn.kernels.simd.memory import Floats
from parallel_nn.models.elman.parameters import POOLS, direction_names, layer_sizes, learns_context
from parallel_nn.models.elman.passes.cells import CELLS
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays
from parallel_nn.settings.elman import Resolved

WEIGHTS = 3
"""Tells these random numbers from all others."""
LEAST_FAN_IN = 16
"""Few inputs would otherwise get weights so large that the units saturate."""
ROTATION_STEP = 2**-14
FORGET_GATE = 1
"""The LSTM's forget gate. With a bias of 1 it starts by keeping most of the state."""


def first_weights(settings: Resolved, problem: Problem) -> Arrays:
    """Inputs and the read-out start small and random, and the recurrent weights as a shrunken rotation."""
    generator = np.random.default_rng([settings.seed, WEIGHTS])
    weights = {}
    for layer, (below, _) in enumerate(layer_sizes(settings, problem)):
        for name in direction_names(settings, layer):
            gates = [_gate(settings, problem, generator, layer, below) for _ in range(CELLS[settings.cell].gates)]
            for role, arrays in zip(("input", "recurrent", "bias"), zip(*gates, strict=True), strict=True):
                weights[f"{role}_{name}"] = np.stack(arrays, axis=-2) if len(gates) > 1 else arrays[0]
            if CELLS[settings.cell].has_recurrent_bias:
                weights[f"recurrent_bias_{name}"] = np.zeros_like(weights[f"bias_{name}"])
            if settings.cell == "lstm":
                weights[f"bias_{name}"][FORGET_GATE] = 1
    features = settings.hidden[-1] * (1 + settings.bidirectional)
    return weights | first_readout(settings, generator, features, problem.outputs or problem.classes)


def first_readout(settings: Resolved, generator: np.random.Generator, features: int, outputs: int) -> Arrays:
    """One pool's weights are random, which is enough for errors to reach the layers: the mean's, if it is read."""
    pools = POOLS[settings.readout]
    weights = {f"readout_{pool}": np.zeros((features, outputs), np.float32) for pool in pools}
    weights[f"readout_{'mean' if 'mean' in pools else pools[0]}"] = _uniform(
        generator, features, outputs, 1 / math.sqrt(features)
    )
    return weights | {"readout_bias": np.zeros(outputs, np.float32)}


def _gate(
    settings: Resolved, problem: Problem, generator: np.random.Generator, layer: int, inputs: int
) -> tuple[Floats, Floats, Floats]:
    """The input weights, recurrent weights and bias of one weighted sum of each of a layer's units."""
    units, is_logistic = settings.hidden[layer], settings.activation == "logistic"
    gain = 4.0 if is_logistic else 1.0  # the logistic function's slope is a quarter of tanh's
    into = _uniform(generator, inputs, units, gain / math.sqrt(max(inputs, LEAST_FAN_IN)))
    turn = _rotation(generator, units) if learns_context(settings, problem) else np.zeros((units, units))
    around = (settings.radius * gain * turn).astype(np.float32)
    # Logistic units, and inputs from 0 to 1, rest near a half. The bias makes up for that.
    inputs_are_halves = is_logistic if layer else settings.scale == "unit"
    halves = [around] * is_logistic + [into] * inputs_are_halves
    return into, around, np.zeros(units, np.float32) - sum(0.5 * part.sum(axis=0) for part in halves)


def _uniform(generator: np.random.Generator, rows: int, columns: int, bound: float) -> Floats:
    values = generator.random((rows, columns), np.float32)
    values -= 0.5
    values *= 2 * bound
    return values


def _rotation(generator: np.random.Generator, size: int) -> Array:
    """A random orthogonal matrix, rounded so coarsely that LAPACK's last bits, which depend on the CPU, are lost."""
    q, r = np.linalg.qr(generator.normal(size=(size, size)))
    return np.round(q * np.sign(r.diagonal()) / ROTATION_STEP) * ROTATION_STEP + 0.0
