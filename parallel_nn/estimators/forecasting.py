"""What `ElmanRegressor` can do with task="forecast"."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from parallel_nn.cluster.events import Note
from parallel_nn.data.forecasts import fitting, patterns
from parallel_nn.data.forecasts.clock import as_dates
from parallel_nn.data.forecasts.series import Series, later_series, training_tails
from parallel_nn.data.in_memory import series_like
from parallel_nn.errors import InputError
from parallel_nn.estimators.estimator import Estimator
from parallel_nn.estimators.keywords import spelling_keywords
from parallel_nn.jobs import assessing, forecasting
from parallel_nn.jobs.forecasting import Forecast, recipe_of
from parallel_nn.models.patterns import Array
from parallel_nn.storage.runs import Run

SERIES_KEYWORDS = ("horizon", "target", "known", "keep", "sequence", "time", "ignore")


class ExportInputs(NamedTuple):
    """The forecast is reference + scale * prediction[:, -horizon:], with the exported network's prediction for x."""

    x: Array
    reference: Array
    scale: Array


def forecasts(regressor: Any) -> bool:
    return bool(regressor.task == "forecast")


class Forecasting(Estimator):
    _bare: bool
    """Whether answers have no axis for the targets."""

    @available_if(forecasts)
    @spelling_keywords
    def forecast(
        self, steps: int | None = None, history: Any = None, *, interval: float | None = None, as_frame: bool = False
    ) -> Any:
        """The rows that follow the last target of `history`, or of the training series. By default, a horizon of them.

        Inputs that are known ahead come from the later rows of `history`. `interval`, such as 0.9, adds bounds that
        hold that share of the true values. The result is a data frame with the times as its index; or an array, if
        the model is of one series that came as an array or had no horizon, and no interval is asked for.
        """
        series = self._history(history)
        result = forecasting.forecast(self.run_, series, steps, interval, self._note)
        if as_frame or interval or (recipe_of(self.run_).horizon and self.run_.encoding.schema):
            return _as_frame(result, self.run_)
        return result.values[:, 0] if self._bare else result.values

    @available_if(forecasts)
    @spelling_keywords
    def assess(self, X: Any) -> dict[str, Any]:
        """The errors of forecasts over X, beside the baseline's, as `parallel-nn assess --json` gives them.

        X is best the rows that follow the training series. If it has no times, its first window is only looked back on.
        """
        check_is_fitted(self)
        loaded = fitting.apply(series_like(X, self.run_.encoding, self._later()), self.run_.encoding, "required")
        answers = self._answers_for(loaded.patterns, "prediction")["prediction"]
        scores = assessing.assess(loaded, answers, self.run_.encoding)
        for note in (*loaded.notes, *assessing.warnings(scores)):
            self._note(note)
        return scores.figures()

    @available_if(forecasts)
    @spelling_keywords
    def export_inputs(self, history: Any = None) -> ExportInputs:
        """What the exported network needs to forecast from the end of each series."""
        series, recipe = self._history(history), recipe_of(self.run_)
        origins = forecasting.last_origins(self.run_, series, recipe.horizon or 1, self._note)
        panel = series.panel.excerpts(origins, recipe.reach, recipe.horizon or 1, series.clock)
        origins = panel.starts[1:] - (recipe.horizon or 1)
        x, described = patterns.cut(panel, origins, recipe).x, patterns.describe(panel, origins, recipe)
        if described.reference is None:
            return ExportInputs(x, np.zeros(1), np.ones(1))
        return ExportInputs(x, described.reference, described.scale)

    def _next_rows(self, X: Any) -> tuple[Array, Array]:
        """The forecast one step ahead, and the truth, for each row of X after its first window."""
        check_is_fitted(self)
        data = series_like(X, self.run_.encoding, self._later(), dated_by_index=False)
        loaded = fitting.apply(data, self.run_.encoding, "ignored")
        assert loaded.origins
        answers = self._answers_for(loaded.patterns, "prediction")["prediction"]
        return loaded.origins.forecasts(answers)[:, 0], loaded.origins.truth[:, 0]

    def _holds_windows(self, X: Any) -> bool:
        """Whether X is ready windows (patterns, steps, columns), which a model without a horizon takes too."""
        check_is_fitted(self)
        return not recipe_of(self.run_).horizon and np.ndim(X) == 3

    def _require_task(self) -> None:
        if not forecasts(self) and (given := [name for name in SERIES_KEYWORDS if getattr(self, name) is not None]):
            raise InputError(f"`{given[0]}` is for task='forecast'. Give that, or leave it out.")

    def _history(self, history: Any) -> Series:
        check_is_fitted(self)
        encoding = self.run_.encoding
        if history is None:
            return training_tails(encoding)
        if hasattr(history, "columns") and recipe_of(self.run_).known:  # the future rows alone need no target
            lacking = set(encoding.outputs) - set(map(str, history.columns))
            history = history.assign(**dict.fromkeys(lacking, np.nan))
        return later_series(series_like(history, encoding, self._later()), encoding)

    def _note(self, text: str) -> None:
        self._listen(Note(text))


def _as_frame(result: Forecast, run: Run) -> Any:
    import pandas as pd

    schema, targets = run.encoding.schema, list(run.encoding.outputs)
    index: Any = pd.Index(result.steps, name="step")
    if result.clock and result.times is not None:
        if result.clock.seconds:
            times: Any = pd.DatetimeIndex(as_dates(result.times), tz="UTC" if result.clock.in_utc else None)
        else:
            times = result.times if (result.times % 1).any() else result.times.astype(np.int64)
        index = pd.Index(times, name=" ".join(schema.time if schema else ()) or "time")
    if result.series and schema:
        names = ["/".join(schema.sequence), index.name]
        index = pd.MultiIndex.from_arrays([result.series, index], names=names)
    frame = pd.DataFrame(result.values, index, targets)
    for bound, values in (("lower", result.lower), ("upper", result.upper)):
        if values is not None:
            frame[[bound] if len(targets) == 1 else [f"{bound}_{name}" for name in targets]] = values
    return frame
