"""Forecasts with the default settings, on public and made-up series: python experiments/forecasts/run.py FOLDER"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parallel_nn.cluster.running import Placement
from parallel_nn.data.forecasts.fitting import origins_from
from parallel_nn.data.forecasts.series import first_untrained
from parallel_nn.data.loading import load_series, load_training
from parallel_nn.jobs import forecasting
from parallel_nn.jobs.training import train
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.storage.runs import Run

SEEDS, SHARE = 3, 0.9
WEATHER = "temp,hum,windspeed,workingday,rain"


class Case(NamedTuple):
    name: str
    path: Path
    options: dict[str, Any]


def public(folder: Path) -> Iterator[Case]:
    bikes = {"target": "bikers", "known": WEATHER, "horizon": 24, "holdout": 1440}
    yield Case("bicycle rentals", folder / "bikeshare.csv.gz", bikes)
    yield Case("M1 yearly", folder / "m1-yearly.csv.gz", {"sequence": "series", "horizon": 6, "holdout": 6})
    for name, file, holdout, horizons in (
        ("sunspots", "sunspots.csv", 88, (None, 1, 11)),
        ("airline", "Airline.csv", 24, (None, 1, 12)),
        ("CO2", "co2.csv", 416, (None, 52)),
        ("lynx", "Lynx.csv", 30, (None, 5)),
    ):
        yield from (Case(name, folder / file, {"horizon": horizon, "holdout": holdout}) for horizon in horizons)


def made_up(folder: Path, seed: int = 0) -> Iterator[Case]:
    random, t = np.random.default_rng(seed), np.arange(1200)
    noise, week = random.normal(size=(8, len(t))), np.array([0, 1, 2, 2, 3, 7, 5])[t % 7]
    offers = (random.random(len(t)) < 0.15) * 1
    days = pd.date_range("2020-01-01", periods=len(t))
    for name, values, horizon, known in (
        ("trend", 0.5 * t[:300] + 3 * noise[0, :300], 12, None),
        (
            "growth with a season",
            np.exp(0.02 * t[:240] + 0.2 * np.sin(t[:240] * np.pi / 6) + 0.03 * noise[1, :240]),
            12,
            None,
        ),
        ("week and year", 50 + week + 10 * np.sin(t * 2 * np.pi / 365) + noise[2], 14, None),
        ("periods of 9 and 31", np.sin(t * 2 * np.pi / 9) + np.sin(t * 2 * np.pi / 31) + 0.2 * noise[3], 14, None),
        ("a fifth missing", np.where(random.random(len(t)) < 0.2, np.nan, 20 + week + noise[4]), 7, None),
        ("mostly zeros", random.poisson(0.05 + 0.1 * week), 7, None),
        ("random walk", noise[5, :500].cumsum(), 10, None),
        ("offers known ahead", 30 + week + 12 * offers + noise[6], 7, "offer"),
    ):
        path = folder / f"{name}.csv"
        pd.DataFrame({"day": days, "offer": offers})[: len(values)].assign(value=values).to_csv(path, index=False)
        yield Case(name, path, {"target": "value", "known": known, "horizon": horizon, "holdout": 0.2})
    months, series = pd.date_range("2015-01-01", periods=60, freq="MS"), []
    for number, length in enumerate(random.integers(9, 61, 80)):
        level = random.normal(0, 3) + random.normal(0.01, 0.01) * t[:60] + random.normal(0, 0.03, 60).cumsum()
        values = np.exp(level + random.uniform(0, 0.3) * np.sin(t[:60] * np.pi / 6) + random.normal(0, 0.03, 60))
        series.append(pd.DataFrame({"shop": number, "month": months, "value": values / values[-7]})[-length:])
    pd.concat(series).to_csv(folder / "shops.csv", index=False)
    yield Case("80 short series", folder / "shops.csv", {"sequence": "shop", "horizon": 6, "holdout": 6})


def trained(case: Case, seed: int, **settings: Any) -> Run:
    data = load_training(str(case.path), DataSettings.pick(case.options), "forecast", seed)
    return train("elman", ElmanSettings(task="forecast", seed=seed, **settings), data, placement=Placement(1))


def held_by_intervals(case: Case, run: Run, folder: Path) -> np.ndarray:
    """Whether its interval holds each test value. The intervals' widths come from the training rows alone."""
    series, recipe = load_series(str(case.path), run.encoding), forecasting.recipe_of(run)
    panel, firsts, horizon = series.panel, first_untrained(series, recipe), recipe.horizon or 1
    rows = panel.sources[(np.arange(len(panel.sources)) < firsts[panel.owners]) & (panel.sources >= 0)]
    lines = pd.read_csv(case.path, header=None, dtype=str)
    lines.iloc[[0, *(rows + 1)]].to_csv(folder / "start.csv", header=False, index=False)
    start = load_series(str(folder / "start.csv"), run.encoding)
    widths = forecasting.widths(forecasting.trial(run, start, lambda note: None), horizon, SHARE, print)
    ahead = forecasting.outlook(run, series, origins_from(panel, firsts, recipe, horizon), horizon)
    truth, (lower, upper) = ahead.truth, forecasting.bounds(ahead, widths)
    return ((lower <= truth) & (truth <= upper))[~np.isnan(truth)]


def main(data: Path) -> None:
    print("| Series | Horizon | RMSE | Range | Baseline | sMAPE | In the interval |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        for cases in (public(data), made_up(Path(name))):
            held = []
            for case in cases:
                runs = [trained(case, seed) for seed in range(SEEDS)]
                rmse, smape = (np.array([run.figures[key] for run in runs]) for key in ("test_rmse", "test_smape"))
                held.append(held_by_intervals(case, runs[0], Path(name)))
                print(
                    f"| {case.name} | {case.options['horizon'] or '-'} | {rmse.mean():.3g} | {rmse.min():.3g} to "
                    f"{rmse.max():.3g} | {runs[0].figures['baseline_rmse']:.3g} | {smape.mean():.1f} | "
                    f"{held[-1].mean():.0%} of {len(held[-1]):,} |"
                )
            print(f"| all of these | | | | | | {np.concatenate(held).mean():.1%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
