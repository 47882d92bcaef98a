"""How good a model's answers are."""

import numpy as np

from parallel_nn.data.dataset import Loaded
from parallel_nn.data.encoding import Encoding
from parallel_nn.models.patterns import Array
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import Assessment, ClassScores, Mistakes, TargetErrors

UNKNOWN = "unknown"
"""The answer of a model that names no class."""


def assess(data: Loaded, prediction: Array, encoding: Encoding) -> Assessment:
    truth = data.patterns.targets
    if truth.dtype.kind != "f":
        return ClassScores.of(truth.ravel(), prediction.ravel(), tuple(data.classes))
    errors = prediction.reshape(-1, truth.shape[-1]) - truth.reshape(-1, truth.shape[-1])
    each = np.sqrt(np.mean(errors**2, axis=0))
    return TargetErrors(
        patterns=len(data.patterns),
        rmse=float(np.sqrt(np.mean(each**2))),
        mean_absolute_error=float(np.abs(errors).mean()),
        rmse_per_output=dict(zip(encoding.outputs, each.tolist(), strict=False)),
    )


def record(run: Run, test: Loaded, prediction: Array) -> None:
    """Put the score of these answers into the run, with the ids of its mistakes."""
    run.assessment = scores = assess(test, prediction, run.encoding)
    run.figures["test_patterns"] = scores.patterns
    if isinstance(scores, TargetErrors):
        run.figures["test_rmse"] = scores.rmse
        return
    run.figures["test_accuracy"] = scores.accuracy
    truth = test.patterns.targets
    if not test.patterns.per_step and len(wrong := np.flatnonzero(prediction != truth)):
        ids = np.array([test.ids[number].encode(errors="surrogatepass") for number in wrong.tolist()])
        run.mistakes = Mistakes(truth[wrong], prediction[wrong], ids)
