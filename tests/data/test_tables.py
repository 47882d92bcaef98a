import gzip
import json

import numpy as np
import pytest

from parallel_nn.data.encoding import Encoding
from parallel_nn.data.loading import load_folds, load_like
from parallel_nn.data.tables import files
from parallel_nn.errors import InputError
from parallel_nn.settings.data import DataSettings
from tests.data.samples import as_csv, assert_same, labels_of, load, said, written

X = np.random.default_rng(0).normal(1500, 900, (30, 3)).round(2)
LABELS = ["oak", "ash", "red élm"] * 10
HEADER = ["height", "girth (cm)", "age", "kind"]
ROWS = [[*row, label] for row, label in zip(X.tolist(), LABELS, strict=True)]
CLEAN = as_csv([HEADER, *ROWS])
BODY = CLEAN.partition("\n")[2]


def with_numbers(spell, separator=","):
    return as_csv([HEADER, *([*map(spell, row[:3]), row[3]] for row in ROWS)], separator)


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": as_csv([[f'  "{row[3]}"', *row[:3]] for row in ROWS], "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": with_numbers(lambda value: f'"{value}"'.replace(".", ",")),
    "thousands": with_numbers(lambda value: f'"{value:,.2f}"'),
    "thousands with points": with_numbers(lambda v: f"{v:,.2f}".translate(str.maketrans(",.", ".,")), ";"),
    "currency": with_numbers(lambda value: f"${value}" if value > 0 else f"(${-value})"),
    "units": with_numbers(lambda value: f"{value} cm"),
    "exponents": with_numbers(lambda value: f"{value:.6e}"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Trees, as measured\n\n" + CLEAN,
    "padded title": "Trees,,,\nby,me,,\n,,,\n" + CLEAN,
    "title and no header": "Trees,,,\n" + BODY,
    "comments": "# a, b, c, d\n# more\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": CLEAN.replace("kind\n", "kind\nm,cm,-,\n"),
    "no header": BODY,
    "no header, decimal commas": BODY.replace(",", ";").replace(".", ","),
    "numbered header": "0,1,2,3\n" + BODY,
    "header twice": CLEAN.replace("oak\n", "oak\n" + ",".join(HEADER) + "\n", 1),
    "empty rows": CLEAN.replace("oak\n", "oak\n\n,,,\n  \n"),
    "total": CLEAN + "Total,1,2,\n",
    "footnote": CLEAN + "\nSource: the forester\n",
    "quoted": as_csv([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": ",".join(HEADER) + "\n" + BODY.replace("\n", ",\n"),
    "index": as_csv([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "row names of R": as_csv([HEADER, *([f"t{n}", *row] for n, row in enumerate(ROWS))]),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 3),
    "odd spelling": CLEAN.replace("oak", "Oak.", 1),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "rows end in a semicolon": BODY.replace("\n", ";\n"),
    "as many units as names": CLEAN.replace("kind\n", "kind\nm,cm,[years],-\n"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_another_way_gives_the_same_patterns(tmp_path, way):
    split = load(written(tmp_path / ("t.CSV.gz" if way == "gzip" else "t.csv"), SAVED[way]))
    np.testing.assert_array_equal(split.train.x, X, strict=True)
    assert labels_of(split) == LABELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(str(X[4, 1]), "about 7"), r"line 6: column 'girth \(cm\)' has 'about 7'"),
        (CLEAN.replace(str(X[0, 1]), "inf"), "line 2.*'inf'"),
        (CLEAN.replace(f"{X[4, 1]},", ""), "line 6: the row has 3 cells where 4"),
        (CLEAN.replace(f"{X[4, 1]},", "1,2,"), "line 6: the row has 5 cells where 4"),
        (CLEAN.replace("ash", '"ash', 1), "line 3|damaged"),
        (CLEAN.replace("age", "height"), "two columns named 'height'"),
        (CLEAN.encode("utf-32-le"), "UTF-8"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("\n\n", "no rows"),
        ("a;b;c\n1,234;5;x\n2,500;6;y\n", "line 2: .,... could have decimals or thousands.*--decimal"),
        (as_csv([["site", "v", "sex"], *(["ab"[n % 2], n / 7, "mf"[n // 9]] for n in range(18))]), "'site', 'sex'"),
        (as_csv([["a", "b"], *X[:, :2].tolist()]), "Which column.*--task regress"),
    ],
    ids=lambda value: "",
)
def test_an_ambiguous_table_gets_a_message_with_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        load(written(tmp_path / "t.csv", text))
    assert "t.csv" in str(error.value)


@pytest.mark.parametrize(("mark", "values"), [("point", [1234, 2500]), ("comma", [1.234, 2.5])])
def test_the_decimal_mark_can_be_given(tmp_path, mark, values):
    path = written(tmp_path / "t.csv", "a;c\n1,234;x\n2,500;y\n")
    assert load(path, decimal=mark).train.x.ravel().tolist() == values


@pytest.mark.parametrize("target", ["KIND", " Kind ", "4"])
def test_the_target_is_named_in_any_case_or_by_number(tmp_path, target):
    split = load(written(tmp_path / "t.csv", CLEAN), target=target)
    assert labels_of(split) == LABELS and not split.notes


def test_a_guessed_target_is_reported(tmp_path):
    assert said(load(written(tmp_path / "t.csv", CLEAN)), "taken to be 'kind'")


def test_labels_come_back_as_written_in_natural_order(tmp_path):
    labels = ["10", "007", "2", "None", "1.50", "a, b"] * 2
    split = load(
        written(tmp_path / "t.csv", as_csv([["v", "label"], *([n / 3, f'"{s}"'] for n, s in enumerate(labels))]))
    )
    assert labels_of(split) == labels
    assert split.encoding.classes == ("1.50", "2", "007", "10", "a, b", "None")


def test_a_quantity_is_not_taken_for_classes(tmp_path):
    path = written(tmp_path / "t.csv", CLEAN)
    with pytest.raises(InputError, match="--task regress"):
        load(path, target="age")
    split = load(path, "regress", target="age,height")
    np.testing.assert_array_equal(split.train.y, X[:, [2, 0]])
    assert split.encoding.outputs == ("age", "height")


def test_gaps_and_text_are_fitted_on_the_training_rows_alone(tmp_path):
    text = "v,soil,class\n1,clay,a\n3,sand,b\nNA,,a\n8,sand,b\n900,peat,a\n,clay,b\n5,clay,\n"
    split = load(written(tmp_path / "t.csv", text), train_per_class=2)
    assert split.encoding.features == ("v", "soil=clay", "soil=sand")
    assert split.train.flat().tolist() == [[1, 1, 0], [3, 0, 1], [3, 0, 0], [8, 0, 1]]
    assert split.test.patterns.flat().tolist() == [[900, 0, 0], [3, 1, 0]]
    assert said(split, "soil=peat") and said(split, "1 row(s) with no target")


def test_each_fold_fits_its_own_median(tmp_path):
    path = written(tmp_path / "t.csv", as_csv([["v", "class"], *([n * n, "ab"[n % 2]] for n in range(12))]))
    for split in load_folds(str(path), DataSettings(), "classify", 0, 3):
        assert split.encoding.columns[0].fill == np.median(split.train.flat())


@pytest.mark.parametrize(
    "later",
    [
        as_csv([["AGE", "extra", "Height", "girth_cm"], *([r[2], "x", r[0], r[1]] for r in ROWS)]),
        BODY,
        as_csv(X.tolist()),
        SAVED["decimal commas"],
    ],
    ids=["by name", "no header", "no header or target", "another locale"],
)
def test_later_columns_match_the_training_ones(tmp_path, later):
    encoding = load(written(tmp_path / "t.csv", CLEAN)).encoding
    encoding = Encoding.from_json(json.loads(json.dumps(encoding.to_json())))
    for rows in (later, later.partition(ROWS[1][3] if "oak" in later else "\0")[0].rpartition("\n")[0]):
        x = load_like(str(written(tmp_path / "later.csv", rows)), encoding, "ignored").patterns.x
        np.testing.assert_array_equal(x, X[: len(x)])


@pytest.mark.parametrize(("later", "message"), [("height,age\n1,2\n", "girth"), (as_csv([HEADER[:3], X[0]]), "'kind'")])
def test_a_missing_later_column_is_named(tmp_path, later, message):
    with pytest.raises(InputError, match=f"lacks.*{message}"):
        load(written(tmp_path / "t.csv", CLEAN), test=written(tmp_path / "later.csv", later))


def test_test_data_with_a_missing_and_an_unseen_class_keeps_the_numbers(tmp_path):
    later = written(tmp_path / "later.csv", as_csv([HEADER, [1, 2, 3, "Oak"], [1, 2, 3, "birch"]]))
    split = load(written(tmp_path / "t.csv", CLEAN), test=later)
    assert split.test.classes == ("ash", "oak", "red élm", "birch")
    assert split.test.patterns.y.tolist() == [1, 3]


def test_identifiers_and_dates_are_reported_and_not_inputs(tmp_path):
    rows = [[f"T{n}", 100 + n, f"2020-01-{n + 1:02}", f"by the {n}. gate", *row] for n, row in enumerate(ROWS)]
    path = written(tmp_path / "t.csv", as_csv([["TreeID", "n", "seen", "remark", *HEADER], *rows]))
    split = load(path)
    np.testing.assert_array_equal(split.train.x, X)
    assert all(said(split, f"{name!r} is not an input") for name in ("TreeID", "n", "seen", "remark"))
    assert load_like(str(path), split.encoding, "ignored").ids[3] == "T3"
    assert load(path, keep="n", ignore="age").encoding.features == ("n", "height", "girth (cm)")


def test_a_table_of_two_values_is_stored_whole(tmp_path):
    x = np.random.default_rng(1).choice([-1, 1], (12, 9)).astype(np.int8)
    split = load(written(tmp_path / "t.csv", as_csv(x.tolist())), "store")
    np.testing.assert_array_equal(split.train.x, x, strict=True)
    assert split.train.y is None


def test_a_table_gives_the_same_patterns_as_its_arrays(tmp_path):
    np.savez(tmp_path / "t.npz", x=X, y=LABELS)
    table, arrays = load(written(tmp_path / "t.csv", CLEAN)), load(tmp_path / "t.npz")
    assert_same(table.train, arrays.train)
    assert_same(load_like(str(tmp_path / "t.csv"), arrays.encoding, "required").patterns, arrays.train)
    assert_same(load_like(str(tmp_path / "t.npz"), table.encoding, "required").patterns, arrays.train)


@pytest.mark.parametrize("top", ["Trees\n\nid;v;soil;class\n", ""])
def test_a_large_table_read_in_pieces_equals_one_read_whole(tmp_path, monkeypatch, top):
    soils = ['"wet\nclay"', "sand", "", "chalk"]
    rows = [[f"T{n}", f"{n % 9},5" if n % 31 else "", soils[n % (2 + n // 100)], "ab"[n % 2]] for n in range(300)]
    path = written(tmp_path / "t.csv", top + as_csv(rows, ";"))
    whole = load(path, target=4, holdout=0.2)
    monkeypatch.setattr(files, "PIECE_SIZE", 700)
    pieces = load(path, target=4, holdout=0.2)
    assert_same(pieces.train, whole.train)
    assert pieces.encoding == whole.encoding and list(pieces.test.ids) == list(whole.test.ids)
    np.testing.assert_array_equal(load_like(str(path), whole.encoding, "ignored").patterns.x, whole.train.x)
    text = path.read_text().replace("T290;2,5", "T290;many")
    line = text.partition("many")[0].count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: .*'many'"):
        load(written(path, text), target=4)


@pytest.mark.parametrize(("header", "label"), [("v,class\n", "rare"), ("v,class\n", "b"), ("", "b")])
def test_a_first_row_without_its_numbers_is_still_a_row(tmp_path, header, label):
    split = load(written(tmp_path / "t.csv", f"{header},{label}\n1.5,a\n2.5,b\n3.5,a\n4.5,b\n"), target=2)
    assert labels_of(split) == [label, "a", "b", "a", "b"]


def test_a_last_row_with_only_its_label_is_no_footnote(tmp_path):
    assert labels_of(load(written(tmp_path / "t.csv", "class,v\na,1.5\nb,2.5\na,\n"))) == ["a", "b", "a"]


def test_scattered_whole_numbers_are_not_taken_for_classes(tmp_path):
    with pytest.raises(InputError, match="--task regress"):
        load(written(tmp_path / "t.csv", as_csv([["v", "target"], *([n / 3, n * n] for n in range(60))])))
