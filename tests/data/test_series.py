import numpy as np
import pandas as pd
import pytest

from parallel_nn.data.in_memory import from_arrays
from parallel_nn.data.loading import load_like, load_series
from parallel_nn.errors import InputError
from parallel_nn.settings.data import DataSettings
from tests.data import samples
from tests.data.samples import as_csv, assert_same, said, written

VALUES = np.random.default_rng(0).normal(50, 9, 120).round(2)
MONTHS = pd.date_range("1964-01-01", periods=120, freq="MS")


def load(*arguments, window=24, **settings):
    return samples.load(*arguments, window=window, **settings)


def series(tmp_path, rows=slice(None), name="s.csv", values=VALUES):
    return written(
        tmp_path / name, as_csv([["when", "v"], *zip(MONTHS.strftime("%Y-%m")[rows], values[rows], strict=True)])
    )


def assert_windows(patterns, ends, window=24):
    np.testing.assert_array_equal(patterns.x[..., 0], [VALUES[end - window : end] for end in ends])
    np.testing.assert_array_equal(patterns.y[:, 0], VALUES[ends])


TIMES = {
    **{
        form: {"when": MONTHS.strftime(form)}
        for form in ("%Y-%m", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %Y", "%b-%y")
    },
    "years": {"": range(1800, 1920)},
    "decimal years": {"at": (1964 + np.arange(120) / 12).round(3)},
    "year and month": {"Year": MONTHS.year, "Month": MONTHS.strftime("%B")},
    "date and clock": {
        "Date": [f"2020-01-{1 + n // 24:02}" for n in range(120)],
        "Time": [f"{n % 24}:00" for n in range(120)],
    },
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", TIMES)
def test_time_orders_the_rows_and_is_never_an_input(tmp_path, form, order):
    if form == "%b-%y":
        pd.DataFrame({"when": (MONTHS + pd.DateOffset(years=20)).strftime(form), "v": VALUES})[::order].to_csv(
            tmp_path / "s.csv", index=False
        )
    else:
        pd.DataFrame({**TIMES[form], "v": VALUES})[::order].to_csv(tmp_path / "s.csv", index=False)
    split = load(tmp_path / "s.csv", "forecast")
    assert_windows(split.train, np.arange(24, 120))
    assert split.encoding.outputs == ("v",) and not said(split, "skips")


@pytest.mark.parametrize("holdout", [0.1, 12])
def test_the_end_is_held_out_and_looks_back_into_the_training_part(tmp_path, holdout):
    split = load(series(tmp_path), "forecast", holdout=holdout)
    assert_windows(split.train, np.arange(24, 108))
    assert_windows(split.test.patterns, np.arange(108, 120))
    assert split.test.ids[0] == "1973-01"


def test_a_test_file_that_continues_the_series_equals_a_holdout(tmp_path):
    rest = series(tmp_path, slice(108, None), "rest.csv")
    split = load(series(tmp_path, slice(108)), "forecast", test=rest)
    assert_windows(split.test.patterns, np.arange(108, 120))
    assert_same(load_like(str(rest), split.encoding, "required").patterns, split.test.patterns)
    np.testing.assert_array_equal(load_series(str(rest), split.encoding).panel.values[-24:, 0], VALUES[-24:])


def test_a_file_from_another_time_looks_back_only_on_itself(tmp_path):
    split = load(
        series(tmp_path, slice(60)), "forecast", test=series(tmp_path, slice(80, None), "later.csv"), window=13
    )
    assert_windows(split.test.patterns, np.arange(93, 120), window=13)
    assert len(load_series(str(series(tmp_path, slice(115, None), "short.csv")), split.encoding).panel.values) == 5


def test_a_gap_is_filled_from_the_past_and_is_no_target(tmp_path):
    values = np.array(["", 1, 2, 3, "", "NA", 100, 5], object)
    split = load(series(tmp_path, slice(8), values=values), "forecast", window=2, holdout=2)
    assert split.train.x[..., 0].tolist() == [[1, 2]] and split.train.y.tolist() == [[3]]
    assert split.test.patterns.x[..., 0].tolist() == [[3, 3], [3, 100]]


def test_a_bare_column_and_an_array_are_series(tmp_path):
    np.save(tmp_path / "s.npy", VALUES)
    text = as_csv(VALUES[:, None])
    paths = [
        written(tmp_path / f"{n}.csv", t) for n, t in enumerate((text, "v\n" + text, "v\n" + text.replace(".", ",")))
    ]
    for path in (tmp_path / "s.npy", *paths):
        assert_windows(load(path, "forecast").train, np.arange(24, 120))


def test_an_empty_line_in_a_bare_column_does_not_shift_it_unnoticed(tmp_path):
    assert said(load(written(tmp_path / "s.csv", "v\n1\n5\n\n2\n7\n3\n"), "forecast", window=2), "empty line")


def test_all_columns_are_forecast_unless_some_are_named(tmp_path):
    pd.DataFrame({"year": range(1900, 2020), "v": VALUES, "w": -VALUES}).to_csv(tmp_path / "s.csv", index=False)
    assert load(tmp_path / "s.csv", "forecast").encoding.outputs == ("v", "w")
    assert_windows(load(tmp_path / "s.csv", "forecast", target="V", stride=5).train, np.arange(24, 120, 5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year,v\n2001,1\n2002,5\n2001,3\n2002,4\n", "line 4.*twice"),
        ("date,v\n01/02/2020,1\n03/01/2020,5\n02/02/2020,3\n01/03/2020,4\n", "day or the month"),
        ("year,v\n2001,1\n", "no row to forecast"),
    ],
)
def test_a_series_that_cannot_be_ordered_or_cut_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(written(tmp_path / "s.csv", text), "forecast", window=None)


@pytest.mark.parametrize(("lag", "windows"), [(1, range(12, 16)), (12, range(12, 16)), (52, range(52, 56))])
def test_the_default_window_reaches_as_far_back_as_the_training_rows_depend(lag, windows):
    values = np.random.default_rng(0).normal(size=800)
    for step in range(lag, 800):
        values[step] += 0.8 * values[step - lag]
    values[700:] = 1e6 * np.sin(np.arange(100))
    assert from_arrays(values, None, "forecast", settings=DataSettings(holdout=100)).train.shape[0] in windows


@pytest.mark.parametrize("values", [np.zeros(100), np.arange(100) % 3, np.arange(100)])
def test_a_series_without_noise_takes_the_shortest_default_window(values):
    assert from_arrays(values, None, "forecast").train.shape == (12, 1)
