"""One reading for training and for every later use, and no misreading in silence."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

from parallel_nn.data.encoding import Encoding
from parallel_nn.data.in_memory import arrays_like, from_arrays
from parallel_nn.data.loading import load_folds, load_like, load_series
from parallel_nn.data.tables import files
from parallel_nn.errors import InputError
from parallel_nn.jobs.preparing import prepare
from parallel_nn.settings.data import DataSettings, LaterSettings, PreparingSettings
from tests.data.samples import as_csv, assert_same, labels_of, load, said, written

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(20, 4, (30, 2)).round(2)
KINDS = ["ash", "oak"] * 15
BODY = as_csv([*row, kind] for row, kind in zip(X.tolist(), KINDS, strict=True))
TREES = "length,mass,species\n" + BODY
RISING = (100 + 2 * np.arange(80) + RANDOM.normal(size=80)).round(1)
HOURS = pd.date_range("2022-05-01", periods=80, freq="h")


def later(path, split, targets="ignored", **spelling):
    return load_like(str(path), split.encoding, targets, later=LaterSettings(**spelling))


def saved(path, columns, order=1, **options):
    pd.DataFrame(columns)[::order].to_csv(path, **{"index": False, **options})
    return path


def assert_rises(split, values=RISING):
    np.testing.assert_array_equal(split.train.y[:, 0], values[split.train.shape[0] :])


# Later data is read as the training data was


@pytest.mark.parametrize("units", ["cm,g,", "-,-,", "[cm],[g],[-]", "cm,g,\nfloat,float,text"])
def test_a_row_of_units_is_no_data_in_any_command(tmp_path, units):
    path = written(tmp_path / "t.csv", f"length,mass,species\n{units}\n{BODY}")
    split = load(path)
    for patterns in (split.train, later(path, split).patterns, later(path, split, "required").patterns):
        np.testing.assert_array_equal(patterns.x, X)
    one = written(tmp_path / "one.csv", "mass,length\ng,cm\n1,2\n")
    assert later(one, split).patterns.x.tolist() == [[2, 1]]


@pytest.mark.parametrize("top", ["date,load\n,kW\n", "Price,Close\nTicker,ACME\nDate,\n"])
def test_the_rows_above_a_series_are_no_data_in_any_command(tmp_path, top):
    path = written(tmp_path / "s.csv", top + as_csv(zip(HOURS, RISING, strict=True)))
    split = load(path, "forecast", window=12)
    assert_rises(split)
    assert_same(later(path, split, "required").patterns, split.train)
    np.testing.assert_array_equal(load_series(str(path), split.encoding).panel.values[-12:, 0], RISING[-12:])


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        ("good,1\n,\npoor,3\n", [1, 5.5, 3]),
        (",\ngood,1\n,\n", [5.5, 1, 5.5]),
        ("good,1\naverage,2\n", [1, 2]),
        ("good,1\naverage,\n", [1, 5.5]),
        ("good,1\n\npoor,2\n,\nTotal,3\n", [1, 2]),
        ("good,1\n,\n,\n,\n", [1]),
    ],
)
def test_each_row_gets_one_answer_and_totals_and_padding_get_none(tmp_path, rows, sizes):
    table = [[("good", "poor", "average")[n % 3], n, "ab"[n % 2]] for n in (*range(11, 5, -1), *range(6))]
    split = load(written(tmp_path / "t.csv", as_csv([["state", "size", "class"], *table])), keep="size")
    assert len(split.train) == 12
    found = later(written(tmp_path / "later.csv", "state,size\n" + rows), split)
    assert found.patterns.x[:, -1].tolist() == sizes and list(found.ids) == list(map(str, range(len(sizes))))


def test_a_later_file_of_one_row_is_read_with_the_stored_units_and_date_order(tmp_path):
    rows = [[f"{n / 2} cm", f"{n}.5{'KM'[n % 2]}", "ab"[n % 3 > 0]] for n in range(12)]
    split = load(written(tmp_path / "t.csv", as_csv([["width", "volume", "class"], *rows])))
    assert split.train.x[:2].tolist() == [[0, 500], [0.5, 1.5e6]]
    assert later(written(tmp_path / "one.csv", "width,volume\n3 cm,2K\n"), split).patterns.x.tolist() == [[3, 2000]]
    days = pd.date_range("2020-01-01", periods=80).strftime("%d/%m/%Y")
    split = load(saved(tmp_path / "s.csv", {"date": days, "v": RISING}), "forecast", window=2)
    path = written(tmp_path / "two.csv", "date,v\n02/05/2021,1\n01/06/2021,2\n")
    assert load_series(str(path), split.encoding).panel.values.ravel().tolist()[-2:] == [1, 2]


@pytest.mark.parametrize("names", [["a", 7], [0, 1], [1, 0], [("a", "x"), ("a", "y")]])
def test_a_frame_matches_by_name_whatever_the_names_are(names):
    frame = pd.DataFrame(X, columns=names)
    encoding = from_arrays(frame, KINDS, "classify").encoding
    np.testing.assert_array_equal(arrays_like(frame.iloc[:, ::-1], encoding).x, X)


def test_a_frame_of_steps_is_read_as_the_training_table_was(tmp_path):
    frame = pd.DataFrame({"clip": np.arange(80) // 8, "t": np.arange(80) % 8, "v": RISING, "label": [0, 1] * 40})
    split = load(saved(tmp_path / "t.csv", frame.assign(label=frame["clip"] % 2)), sequence="clip")
    shuffled = frame.sort_values(["clip", "t"], ascending=[True, False])[["v", "t", "clip"]]
    np.testing.assert_array_equal(arrays_like(shuffled, split.encoding).x, split.train.x)


def test_integer_labels_of_a_table_are_integers(tmp_path):
    path = saved(tmp_path / "t.csv", {"v": X[:, 0], "label": [3, -1, 10] * 10})
    prepare(str(path), PreparingSettings(), tmp_path / "p.h5")
    for source in (path, tmp_path / "p.h5"):
        assert repr(load(source).encoding.classes) == "(-1, 3, 10)"


@pytest.mark.parametrize("steps", [100, 30])
def test_windows_leave_no_step_without_an_answer(tmp_path, steps):
    def recordings(name, count, steps):
        clip = np.repeat(np.arange(count), steps)
        v = np.arange(len(clip)) + 0.5
        return saved(tmp_path / name, {"clip": clip, "v": v, "class": clip % 2, "w": np.sin(v)})

    path, one = recordings("t.csv", 4, 100), recordings("one.csv", 1, steps)
    classes = later(one, load(path, sequence="clip", target="class", ignore="w", window=48))
    assert set(classes.patterns.x.ravel() - 0.5) == set(range(steps))
    assert list(classes.ids) == (["0@0", "0@48", "0@52"] if steps == 100 else ["0@0"])
    each = later(one, load(path, "regress", sequence="clip", target="w", ignore="class", window=48, stride=8))
    assert (each.patterns.x.ravel() - 0.5).tolist() == list(range(steps))


@pytest.mark.parametrize("shape", [(20, 5, 5), (20, 25)])
def test_bytes_and_fractions_are_not_mixed_up(shape):
    pixels = RANDOM.integers(0, 256, shape).astype(np.uint8)
    for trained, given, levels in ((pixels, pixels / 255, (0, 1)), (pixels / 255, pixels, (0, 255))):
        encoding = from_arrays(trained, np.arange(20) % 2, "classify").encoding
        with pytest.raises(InputError, match=r"values from .* to (1|255).* 0 to (255|1)\..*--levels"):
            arrays_like(given, encoding)
        np.testing.assert_allclose(arrays_like(given, encoding, later=LaterSettings(levels=levels)).x, trained)


def test_a_prepared_folder_takes_the_levels_of_the_training_array(tmp_path):
    from PIL import Image

    pixels = RANDOM.integers(0, 256, (4, 6, 6)).astype(np.uint8)
    (tmp_path / "images").mkdir()
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / "images" / f"{number}.png")
    prepare(str(tmp_path / "images"), PreparingSettings(), tmp_path / "p.h5")
    split = from_arrays(pixels / 255, [0, 1, 0, 1], "classify")
    assert_same(later(tmp_path / "p.h5", split).patterns, later(tmp_path / "images", split).patterns)
    np.testing.assert_allclose(later(tmp_path / "p.h5", split).patterns.x, pixels / 255, atol=1e-6)


def test_files_of_format_1_get_their_schema_from_what_they_hold(tmp_path):
    path = written(tmp_path / "t.csv", TREES.replace("species\n", "species\n-,-,\n"))
    split = load(path)
    stored = json.loads(json.dumps(split.encoding.to_json()))
    assert Encoding.from_json(stored) == split.encoding
    stored["header"] = stored.pop("schema")["columns"]
    del stored["scale"]
    assert_same(later(path, replace(split, encoding=Encoding.from_json(stored)), "required").patterns, split.train)

    prepare(str(path), PreparingSettings(), tmp_path / "p.h5")
    with h5py.File(tmp_path / "p.h5", "a") as file:
        told = json.loads(file.pop("prepared_data")[()])
        told["header"], file.attrs["format_version"] = told.pop("schema")["columns"], 1
        del told["is_log"]
        file["prepared_data"] = json.dumps(told)
    assert load(tmp_path / "p.h5").encoding.schema == replace(split.encoding.schema, preamble=())


# Nothing is misread in silence

TIMES = {
    "beside an index": {"": np.arange(80)[::-1], "date": HOURS},
    "date and hour": {"Date": HOURS.date, "Hour": HOURS.hour},
    "date and hour from 1": {"Date": HOURS.strftime("%d.%m.%Y"), "Hour": HOURS.hour + 1},
    "date and packed clock": {"Date": HOURS.date, "Hour": HOURS.hour * 100},
    "hour and serial date": {"Hour": HOURS.hour, "Date": 44681 + HOURS.day},
    "dotted clock": {"Date": HOURS.date, "Time": HOURS.strftime("%H.%M.%S")},
    "dotted in one column": {"when": HOURS.strftime("%Y-%m-%d %H.%M.%S")},
    "twelve hours": {"Date": HOURS.date, "Time": HOURS.strftime("%I:%M %p")},
    "four parts": {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour},
    "year and quarter": {"Year": 1990 + np.arange(80) // 4, "Quarter": [f"Q{n % 4 + 1}" for n in range(80)]},
    "quarter first": {"when": [f"Q{n % 4 + 1} {1990 + n // 4}" for n in range(80)]},
    "year and week": {"year": 1990 + np.arange(80) // 52, "week": np.arange(80) % 52 + 1},
    "clock past midnight": {"time": pd.date_range("2022-05-01 23:30", periods=80, freq="min").strftime("%H:%M")},
    **{
        f"clock change, {step}": {
            "time": pd.date_range("2023-10-28 20:00", periods=80, freq=step, tz="Europe/Berlin").tz_localize(None)
        }
        for step in ("h", "15min")
    },
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", TIMES)
def test_a_series_is_never_trained_backwards(tmp_path, form, order):
    split = load(saved(tmp_path / "s.csv", {**TIMES[form], "load": RISING}, order), "forecast")
    assert split.encoding.outputs == ("load",)
    assert_rises(split)


def test_a_time_in_a_range_of_columns_orders_a_table_without_a_header(tmp_path):
    columns = {"y": 1990 + np.arange(80) // 12, "m": np.arange(80) % 12 + 1, "v": RISING}
    assert_rises(load(saved(tmp_path / "s.csv", columns, -1, header=False), "forecast", time="1-2"))


def test_a_part_of_the_calendar_orders_recordings_but_no_series_in_which_it_goes_round(tmp_path):
    columns = {"clip": np.arange(80) // 8, "month": np.arange(80) % 8 + 1, "v": RISING, "class": np.arange(80) // 40}
    split = load(saved(tmp_path / "t.csv", columns, -1), sequence="clip", time="month")
    np.testing.assert_array_equal(split.train.x[::-1].ravel(), RISING)
    assert_rises(load(saved(tmp_path / "s.csv", {"month": columns["month"], "v": RISING}), "forecast"))


def test_dates_that_cannot_be_read_stop_a_forecast(tmp_path):
    path = saved(tmp_path / "s.csv", {"date": [f"{n}. Brumaire 1799" for n in range(80)], "v": RISING})
    with pytest.raises(InputError, match=r"cannot all be read.*--ignore"):
        load(path, "forecast")
    assert_rises(load(path, "forecast", ignore="date"))


def test_a_frame_with_dates_in_its_index_is_put_in_order():
    assert_rises(from_arrays(pd.Series(RISING, HOURS)[::-1], None, "forecast"))


@pytest.mark.parametrize("code", [-200, 9999, -999.25, -3.4e38])
@pytest.mark.parametrize("purpose", ["forecast", "regress"])
def test_a_repeated_code_far_outside_stops_until_it_is_named(tmp_path, code, purpose):
    gaps = np.arange(80) % 9 == 4
    columns = {"v": RANDOM.normal(size=80), "humidity": np.where(gaps, np.nan, 50 + 10 * np.sin(np.arange(80)))}
    blank, coded = saved(tmp_path / "blank.csv", columns), saved(tmp_path / "coded.csv", columns, na_rep=str(code))
    with pytest.raises(InputError, match=r"line 6: column 'humidity'.*--missing"):
        load(coded, purpose)
    split = load(coded, purpose, missing=code)
    assert_same(split.train, load(blank, purpose).train)
    assert_same(later(coded, split, "required").patterns, split.train)
    with pytest.raises(InputError, match="--missing"):
        later(coded, load(blank, purpose), "required")
    assert_same(later(coded, load(blank, purpose), "required", missing=code).patterns, split.train)


def test_zero_is_no_code_and_none_says_that_there_is_none(tmp_path):
    for value, settings in ((0, {}), (-200, {"missing": "none"})):
        v = np.where(np.arange(30) % 7, 1000 + X[:, 0] / 10, value)
        assert load(saved(tmp_path / "t.csv", {"v": v, "class": KINDS}), **settings).train.x[:, 0].tolist() == list(v)


@pytest.mark.parametrize("target", ["20", "17", "17-20"])
def test_one_hot_columns_are_one_label(tmp_path, target):
    bits, labels = RANDOM.integers(0, 2, (60, 16)), np.arange(60) % 4
    path = written(tmp_path / "t.data", as_csv(np.hstack([bits, np.eye(4, dtype=int)[labels]]).tolist(), " "))
    split = load(path, target=target)
    assert split.train.x.tolist() == bits.tolist() and labels_of(split) == labels.tolist()
    assert_same(later(path, split, "required").patterns, split.train)


@pytest.mark.parametrize("extra", [{"code": [5, 9] * 15}, {"is_oak": [False, True] * 15}, {"latin": ["F", "Q"] * 15}])
def test_the_target_under_another_name_is_no_input(tmp_path, extra):
    path = saved(tmp_path / "t.csv", {"length": X[:, 0], **extra, "label": KINDS})
    assert load(path).encoding.features == ("length",) and said(load(path), "repeat the target")
    assert len(load(path, keep=list(extra)).encoding.columns) == 2


def log(tmp_path, labels, order=1):
    times = pd.date_range("2022-01-01", periods=200, freq="s")
    return saved(tmp_path / "log.csv", {"time": times, "v": np.arange(200) + 0.5, "state": labels}, order)


STRETCHES = np.array(["open", "shut"])[np.arange(200) // 25 % 2]


@pytest.mark.parametrize("order", [1, -1])
def test_a_log_is_divided_in_time(tmp_path, order):
    path = log(tmp_path, STRETCHES, order)
    prepare(str(path), PreparingSettings(), tmp_path / "p.h5")
    for source in (path, tmp_path / "p.h5"):
        split = load(source, holdout=0.2, validation=0.25)
        assert sorted(split.test.patterns.flat().ravel() - 0.5) == list(range(160, 200))
        assert sorted(split.train.flat().ravel()[-split.validation :] - 0.5) == list(range(120, 160))
    folds = load_folds(str(path), DataSettings(), "classify", 0, 4)
    assert [np.ptp(fold.test.patterns.flat()) for fold in folds] == [49] * 4
    assert np.ptp(load(path, holdout=0.2, split="random").test.patterns.flat()) > 150


@pytest.mark.parametrize("header", [["seconds", "v", "state"], False])
def test_a_log_may_have_a_number_for_its_time_but_a_curve_is_no_log(tmp_path, header):
    columns = {"t": np.arange(200) / 50, "v": RANDOM.normal(size=200), "state": STRETCHES}
    split = load(saved(tmp_path / "log.csv", columns, header=header), holdout=0.2)
    assert split.test.patterns.rows.tolist() == list(range(160, 200)) and split.train.shape == (1,)
    curve = saved(tmp_path / "curve.csv", {"t": columns["t"], "y": np.sin(columns["t"])})
    assert load(curve, "regress", holdout=0.2).test.patterns.rows.min() < 100


def test_the_windows_of_a_log_share_no_step_across_the_sides(tmp_path):
    split = load(log(tmp_path, STRETCHES), holdout=0.2, validation=0.25, window=10, stride=1)
    sides = split.train.x[: -split.validation], split.train.x[-split.validation :], split.test.patterns.x
    assert [(side.min() - 0.5, side.max() - 0.5) for side in sides] == [(0, 119), (125, 159), (160, 199)]


def test_a_table_that_is_only_sorted_by_class_keeps_the_stratified_split(tmp_path):
    path = log(tmp_path, np.sort(STRETCHES))
    assert np.bincount(load(path, holdout=0.2).test.patterns.targets).tolist() == [20, 20]
    assert load(path, holdout=0.2, split="last").test.patterns.rows.tolist() == list(range(160, 200))


@pytest.mark.parametrize("header", [False, ["unit", "cycle", "v"], ["series_id", "t", "v"]])
def test_series_one_below_the_other_are_not_joined(tmp_path, header):
    columns = {"unit": np.arange(80) // 20 + 1, "cycle": np.arange(80) % 20 + 1, "v": RISING}
    with pytest.raises(InputError, match="--sequence"):
        load(saved(tmp_path / "s.txt", columns, header=header, sep=" "), "forecast")


def test_a_forecast_starts_at_the_first_row_without_a_target(tmp_path):
    path = saved(tmp_path / "s.csv", {"time": HOURS, "v": [*RISING[:75], *[None] * 5], "temp": RISING / 9})
    encoding = load(path, "forecast", target="v", window=12).encoding
    assert load_series(str(path), encoding).panel.ends == [75]
    np.testing.assert_array_equal(np.ravel(encoding.forecast.tails[0].values)[-12:], RISING[63:75])


@pytest.mark.parametrize(
    ("name", "purpose", "option", "value"),
    [
        ("t.csv", "classify", "known", "mass"),
        ("t.csv", "classify", "horizon", 3),
        ("t.csv", "forecast", "split", "random"),
        ("t.csv", "classify", "split", "last"),
        ("t.csv", "classify", "label_from", "(a)"),
        ("x.npy", "store", "target", "y"),
        ("x.npy", "store", "decimal", "comma"),
        ("x.npy", "store", "missing", "9"),
        ("x.npy", "store", "ink", "dark"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, name, purpose, option, value):
    written(tmp_path / "t.csv", TREES)
    np.save(tmp_path / "x.npy", np.eye(4)[None])
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        load(tmp_path / name, purpose, **{option: value})


def test_axes_that_are_likely_swapped_are_noticed():
    for three in (list(RANDOM.normal(size=(3, 300))), RANDOM.normal(size=(3, 300))):
        with pytest.raises(InputError, match="series"):
            from_arrays(three, None, "forecast")
    aeon = RANDOM.normal(size=(30, 6, 100))
    assert said(from_arrays(aeon, KINDS, "classify"), "layout")
    assert not from_arrays(aeon, KINDS, "classify", "channels-first").notes


def test_targets_with_as_many_columns_as_steps_are_outputs():
    split = from_arrays(RANDOM.normal(size=(9, 12, 1)), RANDOM.normal(size=(9, 12)), "regress")
    assert len(split.encoding.outputs) == 12 and not split.train.per_step


@pytest.mark.parametrize("link", ["soft", "hard", "external"])
def test_a_link_in_hdf5_is_followed(tmp_path, link):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["raw"] = X
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["data"], file["a/raw"], file["y"] = -X, X, np.arange(30) % 2
        links = {"soft": h5py.SoftLink("/a/raw"), "external": h5py.ExternalLink("other.h5", "raw")}
        file["x"] = links.get(link, file["a/raw"])
    split = load(tmp_path / "t.h5")
    np.testing.assert_array_equal(split.train.x, X)
    assert (tmp_path / "other.h5" in split.files) == (link == "external")


def test_every_file_that_was_read_is_known(tmp_path):
    for name, array in {"X_train": X, "y_train": KINDS, "X_test": X, "y_test": KINDS}.items():
        np.save(tmp_path / name, array)
    assert set(load(tmp_path / "X_train.npy", test=tmp_path / "X_test.npy").files) == set(tmp_path.iterdir())


def test_signals_keep_their_time_axis(tmp_path):
    waves = np.sin(np.arange(40) / 5 + RANDOM.normal(size=(12, 1))).round(3)
    counts, labels = RANDOM.integers(0, 900, (12, 24)), np.arange(12)[:, None]
    for name, signals, table in (
        ("last.csv", waves, np.hstack([waves, labels % 2])),
        ("first.csv", waves, np.hstack([labels % 2, waves])),
        ("Counts_TRAIN.tsv", counts, np.hstack([labels % 2, counts])),
        ("OneOfEach_TRAIN.tsv", waves, np.hstack([labels, waves])),
    ):
        split = load(written(tmp_path / name, as_csv(table.tolist(), "\t")))
        np.testing.assert_array_equal(split.train.x, signals[..., None])
        assert_same(later(tmp_path / name, split, "required").patterns, split.train)


def test_channels_are_aligned_by_their_time_stamps(tmp_path):
    text = "@timeStamps true\n@classLabel false\n@data\n(2,3),(0,1),(1,2):(0,7),(2,9):\n"
    assert load(written(tmp_path / "r.ts", text), "store").train.x.tolist() == [[[1, 7], [2, 7], [3, 9]]]


def test_every_input_column_is_listed(tmp_path):
    pixels = {f"p{n}": RANDOM.normal(size=30) for n in range(12)}
    columns = {"id": range(30), "measured": 44263 + 2 * np.arange(30), "remark": ["ok", "", "bent"] * 10, **pixels}
    assert load(saved(tmp_path / "t.csv", {**columns, "label": KINDS})).summary == (
        "Each row is a pattern. Inputs: 'measured', 'p0' to 'p11'. Inputs of categories: 'remark'. Target: 'label'. "
        "Not used: 'id'.",
    )


# Ordinary files are read


def test_labels_with_spaces_in_a_ts_file(tmp_path):
    text = "@classLabel true red oak ash\n@data\n1,2:red oak\n3,4:ash\n"
    assert labels_of(load(written(tmp_path / "r.ts", text))) == ["red oak", "ash"]


@pytest.mark.parametrize("word", ["ÉÉÉ", "°C", "€"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_text_is_read_in_three_encodings(tmp_path, word, encoding):
    path = written(tmp_path / "t.csv", TREES.replace("oak", word).encode(encoding))
    assert load(path).encoding.classes == ("ash", word)


@pytest.mark.parametrize("turned", [False, True])
def test_a_mat_file_gives_what_its_table_gives(tmp_path, turned):
    from scipy.io import savemat

    savemat(tmp_path / "t.mat", {"x": X.T if turned else X, "y": np.array(KINDS, object if turned else str)})
    assert_same(load(tmp_path / "t.mat").train, load(written(tmp_path / "t.csv", TREES)).train)


def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("parallel_nn.data.tables.sources.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"parallel-nn\[formats\]"):
        load(written(tmp_path / "t.xlsx", "PK"))


def test_labels_come_from_file_names(tmp_path):
    from PIL import Image

    for name in ("person1calm", "person2sad", "person10calm"):
        Image.new("L", (4, 4)).save(tmp_path / f"{name}.gif")
    with pytest.raises(InputError, match="--label-from"):
        load(tmp_path)
    split = load(tmp_path, label_from=r"\d([a-z]+)\.")
    assert labels_of(split) == ["calm", "sad", "calm"]
    assert later(tmp_path / "person2sad.gif", split, "required").patterns.y.tolist() == [1]
    with pytest.raises(InputError, match=r"no label in the name of .*person2sad"):
        load(tmp_path, label_from="calm")


@pytest.mark.parametrize("line", ["1,2", "1,2,oak,4", "1,two,oak"])
@pytest.mark.parametrize("row", [150, 151, 170])
def test_a_bad_row_in_any_piece_is_named(tmp_path, monkeypatch, line, row):
    monkeypatch.setattr(files, "PIECE_SIZE", 300)
    lines = (TREES + BODY * 9).split("\n")
    with pytest.raises(InputError, match=f"line {row + 1}: "):
        load(written(tmp_path / "t.csv", "\n".join([*lines[:row], line, *lines[row:]])))


def test_a_table_that_does_not_fit_in_memory_waits_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SPILLED_BYTES", 0)
    monkeypatch.setattr(files, "free_bytes", lambda: 0)
    assert isinstance(files.room(2, 3).base, np.memmap)
    np.testing.assert_array_equal(load(written(tmp_path / "t.csv", TREES + "1,2,\n")).train.x, X)
