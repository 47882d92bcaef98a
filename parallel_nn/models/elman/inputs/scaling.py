"""What is fitted to the training patterns before the first step: the scaling, and the classes' weights."""

import numpy as np

from parallel_nn.errors import InputError
from parallel_nn.kernels.simd.memory import Floats
from parallel_nn.models.elman.inputs.drift import wander
from parallel_nn.models.elman.inputs.feeding import as_steps, baseline
from parallel_nn.models.elman.inputs.shapes import are_pixels, raw_shape
from parallel_nn.models.elman.inputs.signals import fitted_signals
from parallel_nn.models.model import Problem
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.settings.elman import Resolved

SAMPLE_VALUES = 1 << 21
"""The inputs' scaling is fitted on a seeded sample of about this many values, however many patterns there are."""
SAMPLE = 4
"""Tells the sample's random numbers from all others."""
FLOAT32_RANGE = 1e37


def fitted_scaling(settings: Resolved, problem: Problem, patterns: Patterns) -> Arrays:
    """The pixels of 8-bit images share one shift and scale; any other input has its own, the same at every step."""
    inputs = raw_shape(settings, problem).inputs
    patterns = patterns.select(slice(len(patterns) - problem.validation)) if problem.validation else patterns
    sample = _sample(settings, patterns)
    pixels = are_pixels(problem) and sample.x.dtype == np.uint8
    columns = 1 if pixels else problem.shape[-1] if settings.feed == "whole" else inputs
    shift, scale = _scaling(sample.x.reshape(-1, columns), settings.scale)
    if not (np.all(np.abs(shift) < FLOAT32_RANGE) and np.all((scale > 1 / FLOAT32_RANGE) & np.isfinite(scale))):
        raise InputError("The inputs' sizes lie outside 1e-300 to 1e37, the range that the network takes. Scale them.")
    rounded = shift.astype(np.float32).astype(np.float64)
    # A shift that float32 can hold gives the same bits whether the inputs come as float32 or float64.
    shift = np.where(np.abs(shift - rounded) * scale < 0.01, rounded, shift)
    scale = scale.astype(np.float32) if scale.max() < FLOAT32_RANGE else scale
    fitted = {"input_shift": np.resize(shift, inputs), "input_scale": np.resize(scale, inputs)}
    fitted |= fitted_signals(settings, sample, fitted["input_shift"], fitted["input_scale"])
    if settings.drift:
        fitted["input_wander"] = wander(patterns.select(_sampled(settings, patterns)).gather())
    if problem.outputs:
        targets = patterns.targets.reshape(-1, problem.outputs) - baseline(settings, patterns, patterns.places)
        fitted["target_shift"], fitted["target_scale"] = _scaling(targets[~np.isnan(targets[:, 0])], "standard")
    return fitted


def _sampled(settings: Resolved, patterns: Patterns) -> Array:
    """The numbers of the patterns to fit on."""
    numbers = np.arange(len(patterns))
    count = max(64, SAMPLE_VALUES * len(numbers) * patterns.x.itemsize // patterns.nbytes)
    if count >= len(numbers):
        return numbers
    return np.random.default_rng([settings.seed, SAMPLE]).choice(numbers, count, replace=False)


def _sample(settings: Resolved, patterns: Patterns) -> Patterns:
    places = patterns.places[_sampled(settings, patterns)]
    sample = Patterns(patterns.x, None, patterns.starts, patterns.per_step, places).gather()
    return as_steps(settings, sample, np.arange(len(sample)))[0]


def _scaling(values: Array, kind: str) -> tuple[Array, Array]:
    """Each column's shift and scale."""
    low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
    with np.errstate(over="ignore"):
        if kind == "unit":
            return low, 1 / np.where(high > low, high - low, 1)
        values = values.astype(np.float64)
        mean = values.mean(axis=0)
        values -= mean
        unit = np.ldexp(1.0, np.frexp(high - low)[1])  # a power of two, so that no square underflows and no bit changes
        values /= unit
        deviation = unit * np.sqrt(np.square(values, out=values).mean(axis=0))
        return mean, 1 / np.where(high > low, deviation, np.maximum(np.abs(mean), 1))


def class_weights(settings: Resolved, problem: Problem, patterns: Patterns) -> Floats:
    given = settings.class_weights or ("1",) * problem.classes
    if given == ("balanced",):
        counts = np.bincount(patterns.targets.ravel(), minlength=problem.classes)
        return (counts.sum() / problem.classes / np.maximum(counts, 1)).astype(np.float32)
    return np.array(given, np.float32)
