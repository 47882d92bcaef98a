"""How good a model's answers are."""

import numpy as np

from parallel_nn.data.dataset import Loaded
from parallel_nn.data.encoding import Encoding
from parallel_nn.data.forecasts.origins import Origins
from parallel_nn.errors import setting
from parallel_nn.models.patterns import Array
from parallel_nn.storage.runs import Run
from parallel_nn.storage.scores import Assessment, ClassScores, ForecastErrors, Mistakes, TargetErrors

UNKNOWN = "unknown"
"""The answer of a model that names no class."""


def assess(data: Loaded, prediction: Array, encoding: Encoding) -> Assessment:
    if data.origins:
        return _forecast_errors(data.origins, data.origins.forecasts(prediction), encoding)
    truth = data.patterns.targets
    if truth.dtype.kind != "f":
        return ClassScores.of(truth.ravel(), prediction.ravel(), tuple(data.classes))
    errors = prediction.reshape(-1, truth.shape[-1]) - truth.reshape(-1, truth.shape[-1])
    return _target_errors(errors, len(data.patterns), encoding)


def warnings(scores: Assessment | None) -> list[str]:
    if not isinstance(scores, ForecastErrors) or not scores.loses_to_baseline:
        return []
    return [
        f"On the rows that were tested, the network loses to simply repeating {scores.baseline}: its RMSE is "
        f"{scores.rmse:.4g}, against {scores.baseline_rmse:.4g}. Use that instead, or give the network more to go "
        f"on: more rows, {setting('known')} inputs or a {setting('horizon')}."
    ]


def _forecast_errors(origins: Origins, forecasts: Array, encoding: Encoding) -> ForecastErrors:
    truth, rule = origins.truth, origins.best_baseline()
    is_scored, ours, theirs = ~np.isnan(truth[..., 0]), forecasts - truth, origins.baselines[rule] - truth

    def per_step(errors: Array) -> list[float | None]:
        return [
            _rms(step[rows]) if rows.any() else None
            for step, rows in zip(errors.swapaxes(0, 1), is_scored.T, strict=True)
        ]

    whole, baseline_rmse = _target_errors(ours[is_scored], int(is_scored.sum()), encoding), _rms(theirs[is_scored])
    sizes = (abs(truth) + abs(forecasts))[is_scored]
    return ForecastErrors(
        **vars(whole),
        smape=float(np.mean(200 * abs(ours[is_scored]) / np.where(sizes > 0, sizes, 1))),
        baseline=str(rule),
        baseline_rmse=baseline_rmse,
        rmse_per_step=per_step(ours),
        baseline_rmse_per_step=per_step(theirs),
        loses_to_baseline=_rms(ours[is_scored]) > baseline_rmse,
    )


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _target_errors(errors: Array, patterns: int, encoding: Encoding) -> TargetErrors:
    each = np.sqrt(np.mean(errors**2, axis=0))
    return TargetErrors(
        patterns=patterns,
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
        if isinstance(scores, ForecastErrors):
            figures = scores.figures()
            run.figures |= {f"test_{name}": figures[name] for name in ("smape", "rmse_per_step")}
            run.figures |= {name: value for name, value in figures.items() if "baseline" in name}
        return
    run.figures["test_accuracy"] = scores.accuracy
    truth = test.patterns.targets
    if not test.patterns.per_step and len(wrong := np.flatnonzero(prediction != truth)):
        ids = np.array([test.ids[number].encode(errors="surrogatepass") for number in wrong.tolist()])
        run.mistakes = Mistakes(truth[wrong], prediction[wrong], ids)
