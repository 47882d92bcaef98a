import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import parallel_nn
from parallel_nn import ElmanRegressor
from parallel_nn.cli.app import run_command
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.data.loading import load_series
from parallel_nn.errors import InputError
from parallel_nn.jobs import forecasting
from parallel_nn.reports import forecasts
from parallel_nn.settings.data import DataSettings
from parallel_nn.storage.runs import read_run

WEEK = np.array([0, 1, 2, 2, 3, 7, 5])
ROLES = {"target": "sales", "known": "offer,sky", "keep": "visits", "sequence": "shop", "horizon": 7}
OPTIONS = [word for name, value in ROLES.items() for word in (f"--{name}", value)]


def shops(days=(200, 160, 30), seed=0):
    """Sales of shops of very different sizes, with a week, offers, and noise of half a unit. They end on one day."""
    random, frames = np.random.default_rng(seed), []
    for number, count in enumerate(days):
        day = pd.date_range(end="2024-06-30", periods=count)
        offer = (random.random(count) < 0.2) * 1
        sales = 100**number * (20 + WEEK[day.day_of_week] + 8 * offer + random.normal(0, 0.5, count))
        others = {
            "offer": offer,
            "sky": random.choice(["sun", "rain"], count),
            "visits": random.integers(99, size=count),
        }
        frames.append(pd.DataFrame({"shop": f"s{number}", "day": day, "sales": sales.round(3), **others}))
    return pd.concat(frames, ignore_index=True)


def blanked(frame, days=7):
    return frame.assign(sales=frame.sales.where(frame.day <= frame.day.max() - pd.Timedelta(days=days)))


def forecaster(**keywords):
    return ElmanRegressor(task="forecast", n_ranks=1, **keywords)


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def called(*words, status=0):
        assert run_command([*map(str, words), "--json"]) == status, capsys.readouterr().err
        out, called.said = capsys.readouterr()
        return json.loads(out) if not status else called.said + out

    return called


def train(call, frame, *options, name="run"):
    frame.to_csv(f"{name}.csv", index=False)
    return call("train", "elman", f"{name}.csv", "--task", "forecast", "--out", f"{name}.h5", *options)


def test_known_inputs_and_seasons_beat_a_baseline_that_is_scored_on_the_same_rows(call):
    frame = shops([300])
    figures = train(call, frame, *OPTIONS, "--holdout", 59)
    misses = frame.sales.diff(7)[-59:].to_numpy()
    assert (figures["baseline"], figures["test_patterns"]) == ("the value 7 steps before", 59)
    assert figures["baseline_rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert figures["baseline_rmse_per_step"] == pytest.approx([np.sqrt(np.mean(misses[k::7] ** 2)) for k in range(7)])
    assert figures["test_rmse"] < figures["baseline_rmse"] / 2 and not figures["loses_to_baseline"]
    frame[-59:].to_csv("rest.csv", index=False)
    scores = call("assess", "run.h5", "rest.csv")
    assert (scores["rmse"], scores["baseline_rmse"]) == pytest.approx((figures["test_rmse"], figures["baseline_rmse"]))
    assert call("predict", "run.h5", "rest.csv")["id"][::58] == ["s0@2024-05-03", "s0@2024-06-30"]


def test_a_network_that_loses_to_the_baseline_says_so(call):
    frame = pd.DataFrame({"v": np.tile(np.random.default_rng(0).normal(size=5), 30)})
    assert train(call, frame, "--holdout", 20, "--epochs", 1)["loses_to_baseline"]
    assert "loses to simply repeating the value 5 steps before" in call.said
    assert call("forecast", "run.h5", "run.csv")["times"] is None and "loses to" in call.said
    call("report", "run.h5", "--out", "page.html")
    assert re.search(r'class="warning">\s*The network loses to', Path("page.html").read_text())


def test_each_series_is_forecast_at_its_own_size_with_its_times(call):
    frame = shops()
    train(call, blanked(frame).sample(frac=1, random_state=0), *OPTIONS)
    result = call("forecast", "run.h5", "run.csv", "--interval", 0.9, "--out", "next.csv")
    rows = pd.read_csv("next.csv", parse_dates=["time"]).merge(
        frame, left_on=["series", "time"], right_on=["shop", "day"]
    )
    assert len(rows) == 21 and result["times"][:7] == [f"2024-06-{day}" for day in range(24, 31)]
    np.testing.assert_allclose(rows.prediction, rows.sales, rtol=0.2)
    assert (rows.lower < rows.prediction).all() and (rows.prediction < rows.upper).all()
    assert np.ravel(result["lower"]) == pytest.approx(rows.lower) and "a second network" in call.said


def test_a_forecast_says_which_inputs_it_lacks(call):
    frame = blanked(shops([100]), 5)
    train(call, frame, *OPTIONS, "--epochs", 1)
    said = call("forecast", "run.h5", "run.csv", status=2)
    assert re.search(r"'offer', 'sky' must be known ahead.*step 6 of 7 .*2024-07-01.*--steps 5", said)
    assert "'visits' up to now" in call("forecast", "run.h5", "run.csv", "--steps", 8, status=2)
    frame.loc[96, "offer"] = np.nan
    frame.to_csv("run.csv", index=False)
    assert re.search(r"'offer' must.*step 2 of 5", call("forecast", "run.h5", "run.csv", "--steps", 5, status=2))


@pytest.mark.parametrize("roles", [ROLES, {"target": "sales"}])
def test_nothing_after_an_origin_changes_its_forecast_but_the_known_inputs(call, roles):
    frame, random = shops([120, 90, 30] if roles is ROLES else [120]), np.random.default_rng(1)
    frame.loc[random.choice(len(frame), 9), "sales"] = np.nan
    options = [*(word for name, value in roles.items() for word in (f"--{name}", value)), "--epochs", 2]
    options += ["--holdout", 21, "--validation", 0.2]

    def changed_from(day):
        other, later = frame.copy(), frame.day >= day
        other.loc[later, ["sales", "visits"]] = random.integers(10**6, size=(later.sum(), 2))
        return other

    first = train(call, frame, *options)
    assert train(call, changed_from("2024-06-10"), *options, name="other")["weights_sha256"] == first["weights_sha256"]
    run = read_run(Path("run.h5"))
    assert read_run(Path("other.h5")).encoding == run.encoding
    for day in random.choice(frame.day[-15:], 5):
        found = []
        for each in (frame, changed_from(day)):
            each.to_csv("later.csv", index=False)
            series = load_series("later.csv", run.encoding)
            origins = np.flatnonzero(frame.day == day)
            scored = forecasting.patterns.describe(series.panel, origins, run.encoding.forecast)
            x = forecasting.patterns.cut(series.panel, origins, run.encoding.forecast).x
            found.append([forecasting.outlook(run, series, origins, 7).values, x, scored.scale, scored.reference])
        np.testing.assert_equal(*found)


def test_validation_takes_the_end_of_each_series():
    frame, settings = shops([100, 50]), DataSettings.pick(ROLES)
    split = from_arrays(frame, None, "forecast", settings=settings, validation=0.2)
    aside = frame.groupby("shop").sales.transform(lambda sales: np.arange(len(sales)) >= 0.8 * len(sales)) > 0
    np.testing.assert_array_equal(split.validating.origins.truth[:, 0, 0], frame.sales[aside])
    other = frame.assign(sales=frame.sales.mask(aside, -1e3 * frame.sales))
    changed = from_arrays(other, None, "forecast", settings=settings, validation=0.2)
    for part in ("x", "y"):
        np.testing.assert_array_equal(*(getattr(each.train, part)[: -split.validation] for each in (split, changed)))


def test_the_bits_are_the_same_on_any_ranks(call):
    options = [*OPTIONS, "--epochs", 2, "--holdout", 7, "--overwrite"]
    results = [train(call, shops(), *options, "-n", ranks) for ranks in (1, 2, 3)]
    assert [each["ranks"] for each in results] == [1, 2, 3]
    assert len({(each["weights_sha256"], each["test_rmse"]) for each in results}) == 1


def test_intervals_hold_their_share_of_later_values():
    walks = np.random.default_rng(0).normal(size=(300, 45)).cumsum(axis=1) * np.geomspace(1, 1e6, 300)[:, None]
    history = list(walks[:, :40])
    result = forecaster(horizon=5, epochs=2).fit(history).forecast(history=history, interval=0.8)
    truth = walks[:, 40:].ravel()
    assert 0.75 < np.mean((result.lower <= truth) & (truth <= result.upper)) < 0.85
    widths = (result.upper - result.lower).to_numpy().reshape(300, 5)
    assert 1.8 < np.median(widths[:, 4] / widths[:, 0]) < 2.8  # the root of 5


def test_python_takes_and_gives_data_frames_and_the_command_lines_bits(call):
    frame = blanked(shops())
    fitted = forecaster(**ROLES, epochs=2).fit(frame.set_index("day"))
    assert train(call, frame, *OPTIONS, "--epochs", 2)["weights_sha256"] == fitted.figures_["weights_sha256"]
    result = fitted.forecast(history=frame)
    assert result.index.names == ["shop", "day"] and result.index[-1] == ("s2", pd.Timestamp("2024-06-30"))
    future = frame[frame.sales.isna()].drop(columns="sales")
    pd.testing.assert_frame_equal(fitted.forecast(history=future), result)
    np.testing.assert_allclose(parallel_nn.load("run.h5").forecast(history=frame), result, rtol=1e-4)
    with pytest.raises(InputError, match="known ahead, and `history` lacks"):
        fitted.forecast()
    with pytest.raises(InputError, match="`horizon` is for task='forecast'"):
        ElmanRegressor(horizon=3).fit(np.eye(3), np.ones(3))


def test_a_horizon_keeps_the_shapes_of_predict_and_goes_on_beyond_itself():
    series = 0.5 * np.arange(130) + WEEK[np.arange(130) % 7]
    fitted = forecaster(horizon=4, window=10).fit(series[:100])
    np.testing.assert_allclose(fitted.forecast(30), series[100:], atol=0.1)
    assert fitted.predict(series).shape == (120,) and fitted.score(series) > 0.99
    assert fitted.assess(series)["baseline_rmse"] > 1


def test_an_exported_network_gives_the_forecast(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    frame = blanked(shops())
    fitted = forecaster(**ROLES, epochs=2).fit(frame)
    fitted.export(tmp_path / "a.onnx")
    x, reference, scale = fitted.export_inputs(frame)
    [outputs] = runtime.InferenceSession(tmp_path / "a.onnx").run(None, {"x": x})
    np.testing.assert_allclose((reference + scale * outputs[:, -7:]).ravel(), fitted.forecast(7, frame).sales, 1e-5)


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.date_range(end="2023-12-01", periods=30, freq="MS").strftime("%Y-%m"), ["2024-01", "2024-02"]),
        (pd.date_range(end="2024-01-01", periods=30, freq="MS").shift(-1, "D"), ["2024-01-31", "2024-02-29"]),
        (pd.bdate_range(end="2024-03-07", periods=30), ["2024-03-08", "2024-03-11"]),
        (pd.date_range(end="2024-03-07 23:00", periods=30, freq="h"), ["2024-03-08 00:00:00", "2024-03-08 01:00:00"]),
        (pd.date_range(end="2024-03-07", periods=30, freq="7D").strftime("%d.%m.%Y"), ["2024-03-14", "2024-03-21"]),
        (pd.period_range(end="2023Q3", periods=30, freq="Q").astype(str), ["2023Q4", "2024Q1"]),
        (range(1941, 1971), ["1971", "1972"]),
    ],
)
@pytest.mark.parametrize("horizon", [(), ("--horizon", 2)])
def test_forecast_rows_carry_the_times_that_follow(call, times, following, horizon):
    train(call, pd.DataFrame({"time": times, "v": np.sin(np.arange(30))}), "--epochs", 1, *horizon)
    assert call("forecast", "run.h5", "run.csv", "--steps", 2)["times"] == following


@pytest.mark.parametrize("seed", range(5))
def test_seasons_are_found_where_there_are_some_and_outlast_skipped_times(seed):
    random, hours = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=1500, freq="h")
    t, noise = np.arange(1500), random.normal(size=1500)

    def periods(values):
        return from_arrays(values, None, "forecast", settings=DataSettings(horizon=3)).encoding.forecast.periods

    daily = pd.Series(3 * np.sin(t * np.pi / 12) + 4 * (hours.day_of_week > 4) + 0.01 * t + noise, hours)
    assert periods(daily[random.random(1500) < 0.9]) == (24, 168)
    assert periods(3 * random.normal(size=17)[t % 17] + noise) == (17,)
    assert periods(noise) == periods(pd.Series(noise.cumsum(), hours)) == periods(np.ones(50)) == ()


def test_counts_are_not_forecast_below_zero():
    counts = np.random.default_rng(0).poisson(0.1 * WEEK[np.arange(300) % 7])
    result = forecaster(horizon=7).fit(counts).forecast(history=counts, interval=0.9)
    assert result.lower.min() == 0 <= result.y.min() and result.upper.max() > 1


def test_a_prepared_file_trains_as_its_table_does(call):
    figures = train(call, shops(), *OPTIONS, "--epochs", 1)
    call("prepare", "run.csv", "--task", "forecast", *OPTIONS[:-2], "--out", "ready.h5")
    again = call("train", "elman", "ready.h5", "--task", "forecast", "--horizon", 7, "--epochs", 1, "--out", "b.h5")
    assert again["weights_sha256"] == figures["weights_sha256"]


def test_the_page_draws_the_forecast_its_interval_and_the_baseline_over_the_truth(call):
    frame = shops([150])
    figures = train(call, frame, *OPTIONS, "--holdout", 28, "--epochs", 2)
    run = read_run(Path("run.h5"))
    [axes] = forecasts.over_the_truth(forecasts._tested(run, "run.csv", run.assessment), run.assessment)[0].axes
    truth, forecast, baseline = (line.get_ydata()[-28:] for line in axes.lines)
    np.testing.assert_allclose([truth, baseline], [frame.sales[-28:], frame.sales[-35:-7]])
    assert np.sqrt(np.mean((forecast - truth) ** 2)) == pytest.approx(figures["test_rmse"])
    assert [band.get_label() for band in axes.collections] == ["90% interval"]
    call("report", "run.h5", "--out", "page.html")
    picture = re.search(r'base64,([^"]*)" alt="The forecast, its interval', Path("page.html").read_text())[1]
    assert Image.open(io.BytesIO(base64.b64decode(picture))).width > 1000
    Path("run.csv").rename("moved.csv")
    call("report", "run.h5", "--out", "page.html", "--overwrite")
    assert "cannot be drawn" in call.said and "the value 7 steps before" in Path("page.html").read_text()


@pytest.mark.parametrize(("name", "first", "order"), [("day", 45_000, 7), ("week", 1, -1), ("cycle", 1, 1)])
def test_a_number_tells_the_time_of_many_series(call, name, first, order):
    frame = pd.DataFrame({"shop": np.repeat(["a", "b"], 20), name: first + np.arange(40) % 20, "v": np.arange(40) ** 2})
    train(call, frame.iloc[(np.arange(40) * order - (order < 0)) % 40], "--sequence", "shop", "--epochs", 1)
    result = call("forecast", "run.h5", "run.csv")
    assert (result["columns"], result["times"]) == (["v"], [str(first + 20)] * 2)
