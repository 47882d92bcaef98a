"""The scaling that is fitted to the training patterns, and the first weights."""

import math
from typing import Any

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.models.elman.feeding import Feed
from parallel_nn.models.elman.layout import learns_context
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns

SAMPLE_VALUES = 1 << 21
"""The inputs' scaling is fitted on a seeded sample of about this many values, however many patterns there are."""
_WEIGHTS, _SAMPLE = 3, 4


def fitted_scaling(settings: Any, problem: Problem, patterns: Patterns) -> Arrays:
    """The pixels of 8-bit images share one shift and scale; any other input has its own, the same at every step."""
    feed, places = Feed(settings, problem), patterns.places
    count = max(64, SAMPLE_VALUES * len(places) * patterns.x.itemsize // patterns.nbytes)
    if count < len(places):
        places = np.random.default_rng([settings.seed, _SAMPLE]).choice(places, count, replace=False)
    sample = Patterns(patterns.x, None, patterns.starts, rows=places).gather()
    rows = feed.rows(sample, np.arange(len(sample)))[0]
    pixels = rows.dtype == np.uint8 and len(problem.shape) > 1 and not problem.mean_length and problem.shape[1] >= 8
    columns = 1 if pixels else problem.shape[-1] if settings.feed == "whole" else feed.inputs
    shift, scale = _scaling(rows.reshape(-1, columns), settings.scale)
    rounded = shift.astype(np.float32).astype(np.float64)
    # A shift that float32 can hold gives the same bits whether the inputs come as float32 or float64.
    shift = np.where(np.abs(shift - rounded) * scale < 0.01, rounded, shift)
    if not (np.all(np.abs(shift) < 1e37) and np.all((scale > 1e-37) & (scale < 1e37))):
        raise InputError("The inputs' sizes lie outside 1e-37 to 1e37, the range of the network's float32. Scale them.")
    fitted = {"input_shift": np.resize(shift, feed.inputs), "input_scale": np.resize(scale, feed.inputs).astype("f4")}
    if problem.outputs:
        targets = patterns.targets.reshape(-1, problem.outputs) - feed.baseline(patterns, patterns.places)
        fitted["target_shift"], fitted["target_scale"] = _scaling(targets, "standard")
    return fitted


def _scaling(values: Array, kind: str) -> tuple[Array, Array]:
    low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
    if kind == "unit":
        return low, 1 / np.where(high > low, high - low, 1)
    values = values.astype(np.float64)
    mean = values.mean(axis=0)
    values -= mean
    deviation = np.sqrt(np.square(values, out=values).mean(axis=0))
    return mean, 1 / np.where(high > low, deviation, np.maximum(np.abs(mean), 1))


def class_weights(settings: Any, problem: Problem, patterns: Patterns) -> Array:
    given = settings.class_weights or ("1",) * problem.classes
    if given == ("balanced",):
        counts = np.bincount(patterns.targets, minlength=problem.classes)
        return (len(patterns) / problem.classes / np.maximum(counts, 1)).astype(np.float32)
    return np.array(given, np.float32)


def first_weights(settings: Any, problem: Problem, inputs: int) -> Arrays:
    """Inputs and the read-out start small and random, and the recurrent weights as 0.9 times a rotation."""
    generator = np.random.default_rng([settings.seed, _WEIGHTS])
    gain = 4.0 if settings.activation == "logistic" else 1.0  # the logistic function's slope is a quarter of tanh's

    def uniform(rows: int, columns: int, bound: float) -> Array:
        values = generator.random((rows, columns), np.float32)
        values -= 0.5
        values *= 2 * bound
        return values

    weights = {}
    for layer, units in enumerate(settings.hidden):
        into = weights[f"input_{layer}"] = uniform(inputs, units, gain / math.sqrt(max(inputs, 16)))
        turn = _rotation(generator, units) if learns_context(settings, problem) else np.zeros((units, units))
        around = weights[f"recurrent_{layer}"] = (0.9 * gain * turn).astype(np.float32)
        # Logistic units, and inputs from 0 to 1, rest near a half. The bias makes up for that.
        halves = [around] * (gain > 1) + [into] * (gain > 1 if layer else settings.scale == "unit")
        weights[f"bias_{layer}"] = np.zeros(units, np.float32) - sum(0.5 * part.sum(axis=0) for part in halves)
        inputs = units
    outputs = problem.outputs or problem.classes
    random, zeros = uniform(inputs, outputs, 1 / math.sqrt(inputs)), np.zeros((inputs, outputs), np.float32)
    if settings.readout == "both":
        weights |= {"readout_last": zeros, "readout_mean": random}
    else:
        weights[f"readout_{settings.readout}"] = random
    return weights | {"readout_bias": np.zeros(outputs, np.float32)}


def _rotation(generator: np.random.Generator, size: int) -> Array:
    """A random orthogonal matrix, rounded so coarsely that LAPACK's last bits, which depend on the CPU, are lost."""
    q, r = np.linalg.qr(generator.normal(size=(size, size)))
    return np.round(q * np.sign(r.diagonal()) * 2**14) / 2**14 + 0.0
