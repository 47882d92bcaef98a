"""What a trained Hopfield network tells its user about itself."""

from collections.abc import Iterator

import numpy as np

from parallel_nn.errors import setting
from parallel_nn.models.hopfield.memories import TOLERANCE
from parallel_nn.models.hopfield.training import Training
from parallel_nn.models.hopfield.trial import NOISE
from parallel_nn.models.model import Review
from parallel_nn.models.patterns import Array, Arrays

LEAST_RECALL = 0.9
"""A memory that restores fewer of the noisy probes gets a warning."""


def review(model: Training, weights: Arrays, steady: Array, restored: Array) -> Review:
    """From which of the patterns checked were stable, and which of the noisy probes came back."""
    settings, stable, recalled = model.chosen, float(steady.mean()), float(restored.mean())
    figures: dict[str, str | float] = {
        "rule": settings.rule,
        "thresholds": settings.thresholds,
        "neurons": model.neurons,
    }
    figures.update(stable_fraction=stable, recall_fraction=recalled)
    if len(steady) < model.problem.patterns:
        figures["stable_sample"] = len(steady)
    notes = [*_choices(model)]
    if "margins" in weights:
        failing = int(np.count_nonzero(weights["margins"] <= TOLERANCE))
        figures.update(thresholds_can_stabilise=not failing, inseparable_neurons=failing)
        notes.append(
            f"No thresholds can make all patterns strictly stable under these weights: at {failing} of "
            f"{model.neurons} neurons the fields of the on and off pixels overlap."
            if failing
            else "These thresholds make all patterns strictly stable."
        )
    if violations := int(weights.get("violations", [0])[0]):
        notes.append(
            f"After {settings.epochs} epochs {violations:,} pixels still lacked their margin. "
            f"Raise {setting('epochs')}."
        )
    if stable < 1 or recalled < LEAST_RECALL:
        advice = (
            "Some patterns are only a few pixels apart" if settings.rule == "dense" else f"Try {setting('rule')} dense"
        )
        if settings.rule not in ("dense", "projection"):
            advice = f"The default, {setting('rule')} auto, holds more"
        notes.append(
            f"This memory loses patterns: {1 - stable:.1%} of them are not stable, and {1 - recalled:.1%} of the "
            f"probes with {NOISE:.0%} of their pixels flipped did not come back. {advice}."
        )
    return Review(figures, tuple(notes))


def _choices(model: Training) -> Iterator[str]:
    rule = model.chosen.rule
    if model.given.rule == "auto":
        meaning = " Its recall is in effect a nearest-neighbour look-up." if rule == "dense" else ""
        yield f"Chose the {rule} rule for {model.problem.patterns:,} patterns of {model.neurons:,} neurons.{meaning}"
    if model.given.partition != model.chosen.partition:
        yield f"The {rule} rule has no matrix to split by neurons, so the ranks split the patterns."
