"""Untidy tables, most with their fault far below the first rows, are read rightly or stop with the cause."""

import numpy as np
import pandas as pd
import pytest

from parallel_nn.data.loading import load_like
from parallel_nn.data.tables import files
from parallel_nn.errors import InputError
from tests.data.samples import as_csv, assert_same, load, said, written

ROWS = 300
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(20, 3, (ROWS, 3)).round(2)
LABELS = RANDOM.choice(["ash", "oak"], ROWS)
RISING = (100 + np.arange(ROWS) + RANDOM.random(ROWS)).round(2)
DAYS = pd.date_range("2020-01-01", periods=ROWS)
MINUTES = pd.date_range("2020-01-01", periods=ROWS, freq="min").astype(str)
SITES = as_csv([["id", "v", "w", "y"], *([f"s{n}", *row] for n, row in enumerate(X))])


def saved(tmp_path, columns, separator=","):
    return written(tmp_path / "t.csv", pd.DataFrame(columns).to_csv(index=False, sep=separator))


def changed(column, row, cell):
    return [*column[:row], cell, *column[row + 1 :]]


@pytest.mark.parametrize(
    "footer",
    [
        "Mean,20,20,20\nSD,3,3,3\nMin,1,1,1\nMax,30,30,30\n",
        "Std. dev.,3,3,3\nMedian:,20,20,20\nTotal,1,1,1\nSource: the forester\n",
        "Total (all sites),1,1,1\n",
        as_csv([["Summe", *X.sum(axis=0).round(1)]]),
        as_csv([["", *X.sum(axis=0)]]),
    ],
)
def test_totals_and_statistics_below_a_table_are_no_rows(tmp_path, footer):
    path = written(tmp_path / "t.csv", SITES + footer)
    split = load(path, "regress")
    assert said(split, "Passed over line 302")
    for patterns in (split.train, load_like(str(path), split.encoding, "ignored").patterns):
        np.testing.assert_array_equal(patterns.x, X[:, :2])


@pytest.mark.parametrize("last", ["Max,1,2,3\n", "large,900,900,900\n"])
def test_a_last_row_that_only_looks_like_one_is_a_row(tmp_path, last):
    assert len(load(written(tmp_path / "t.csv", SITES + last), "regress").train) == ROWS + 1


def test_a_number_in_doubt_is_refused_however_late_it_comes(tmp_path):
    path = saved(tmp_path, {"v": changed(X[:, 0].astype(int), 280, "1,500"), "label": LABELS}, ";")
    with pytest.raises(InputError, match=r"line 282: 1,500 could have decimals or thousands"):
        load(path)
    assert [load(path, decimal=mark).train.x[280, 0] for mark in ("point", "comma")] == [1500, 1.5]


def test_measurements_do_not_become_categories_where_most_are_below_a_limit(tmp_path):
    path = saved(tmp_path, {"v": np.where(np.arange(ROWS) % 3, "<0.5", X[:, 0].astype(str)), "label": LABELS})
    with pytest.raises(InputError, match=r"line 3: column 'v' has '<0\.5'"):
        load(path)


@pytest.mark.parametrize("codes", [(-999, -888), (9999, 9998)])
def test_one_code_for_a_gap_does_not_hide_another(tmp_path, codes):
    v = np.select([np.arange(ROWS) % 10 == 0, np.arange(ROWS) % 10 == 1], codes, X[:, 0])
    with pytest.raises(InputError, match=f"--missing={codes[0]}"):
        load(saved(tmp_path, {"v": v, "label": LABELS}))


def test_a_header_as_numpy_writes_it(tmp_path):
    np.savetxt(tmp_path / "t.txt", X, "%.2f", header="v w y")
    split = load(tmp_path / "t.txt", "regress")
    assert split.encoding.features == ("v", "w")
    assert_same(load_like(str(tmp_path / "t.txt"), split.encoding, "required").patterns, split.train)


@pytest.mark.parametrize(
    "columns",
    [
        {"when": DAYS.strftime("%Y%m%dT%H%M%S"), "v": RISING},
        {"when": DAYS.strftime("%Y%m%d%H%M"), "v": RISING},
        {"when": DAYS.strftime("%d%b%Y"), "v": RISING},
        {"date": DAYS.strftime("%d%m%Y"), "v": RISING},
        {"v": RISING, "epoch": pd.bdate_range("2020", periods=ROWS, unit="s").astype(int)},
    ],
)
def test_a_series_with_its_newest_row_first_is_turned_round(tmp_path, columns):
    split = load(saved(tmp_path, pd.DataFrame(columns)[::-1]), "forecast", window=2)
    np.testing.assert_array_equal(split.train.y, RISING[2:, None])


@pytest.mark.parametrize(
    "time",
    [{"time": changed(MINUTES, 7, "")}, {"time": changed(MINUTES, 7, MINUTES[2])}, {"ts": 1.6e9 + np.arange(ROWS) * 9}],
    ids=["one is missing", "one is out of order", "Unix times after the inputs"],
)
def test_a_log_with_untidy_times_is_held_out_from_its_end(tmp_path, time):
    columns = {"u": X[:, 0], "v": X[:, 1], "w": X[:, 2], **time, "label": np.arange(ROWS) // 25 % 2}
    assert load(saved(tmp_path, columns), holdout=0.2).test.patterns.rows.tolist() == list(range(240, ROWS))


def test_text_stays_as_written_in_pieces_where_pandas_would_take_it_for_something_else(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_SIZE", 200)
    codes = ["A7", "B", "C", "D"] * 55 + ["007"] * 40 + ["TRUE"] * 40
    split = load(saved(tmp_path, {"v": X[:, 0], "label": codes, "remark": ["", "bent", ""] * 100}))
    assert [split.encoding.classes[number] for number in split.train.targets] == codes
    assert split.train.x[:, 1].tolist() == [0, 1, 0] * 100
