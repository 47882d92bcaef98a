"""How good a model's answers are."""

from typing import Any

import numpy as np

from parallel_nn.data.dataset import Loaded
from parallel_nn.data.encoding import Encoding
from parallel_nn.models.patterns import Array, Arrays

UNKNOWN = "unknown"
"""The answer of a model that names no class."""
MISTAKES, MISTAKE_BYTES = 24, 1 << 21


def assess(data: Loaded, prediction: Array, encoding: Encoding) -> dict[str, Any]:
    truth = data.patterns.targets
    if truth.dtype.kind == "f":
        errors = prediction.reshape(-1, truth.shape[-1]) - truth.reshape(-1, truth.shape[-1])
        each = np.sqrt(np.mean(errors**2, axis=0))
        return {
            "patterns": len(data.patterns),
            "rmse": float(np.sqrt(np.mean(each**2))),
            "mean_absolute_error": float(np.abs(errors).mean()),
            "rmse_per_output": dict(zip(encoding.outputs, each.tolist(), strict=False)),
        }
    return _classification(truth, prediction, list(data.classes))


def mistakes(data: Loaded, prediction: Array, encoding: Encoding) -> Arrays:
    """A few misclassified images, evenly spaced among all of them, for a report to show."""
    patterns = data.patterns
    if encoding.kind != "images" or patterns.targets.dtype.kind == "f" or patterns.starts is not None:
        return {}
    wrong = np.flatnonzero(prediction != patterns.targets)
    count = min(len(wrong), MISTAKES, MISTAKE_BYTES // patterns.x[0].size)
    if not count:
        return {}
    shown = wrong[np.arange(count) * len(wrong) // count]
    x = patterns.select(shown).gather().x.astype(np.float32)
    levels = (x - x.min()) * (255 / (np.ptp(x) or 1))
    return {"x": levels.astype(np.uint8), "truth": patterns.targets[shown], "prediction": prediction[shown]}


def _classification(truth: Array, prediction: Array, classes: list[Any]) -> dict[str, Any]:
    """Rows of the confusion matrix are true classes. Answers of "unknown" count as wrong, and have no column."""
    count, answered = len(classes), prediction >= 0
    confusion = np.bincount(truth[answered] * count + prediction[answered], minlength=count**2).reshape(count, count)
    support, claimed, right = np.bincount(truth, minlength=count), confusion.sum(axis=0), confusion.diagonal()
    return {
        "patterns": len(truth),
        "accuracy": float(right.sum() / len(truth)),
        "unknown": int((~answered).sum()),
        "classes": classes,
        "confusion": confusion.tolist(),
        "per_class": [
            {
                "class": label,
                "patterns": int(support[k]),
                "precision": _ratio(right[k], claimed[k]),
                "recall": _ratio(right[k], support[k]),
                "f1": _ratio(2 * right[k], claimed[k] + support[k]),
            }
            for k, label in enumerate(classes)
        ],
    }


def _ratio(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
