import numpy as np
import pytest

from parallel_nn.data.in_memory import from_arrays
from parallel_nn.data.loading import load_like
from parallel_nn.errors import InputError
from tests.data.samples import as_csv, assert_same, labels_of, load, said, written

RANDOM = np.random.default_rng(0)
SEQUENCES = [RANDOM.normal(size=(RANDOM.integers(5, 10), 2)).round(4) for _ in range(24)]
LABELS = [str(1 + number // 8) for number in range(24)]
STEPS = [
    [number, step, *values, LABELS[number]]
    for number, sequence in enumerate(SEQUENCES)
    for step, values in enumerate(sequence.tolist())
]
EXPECTED = from_arrays(SEQUENCES, LABELS, "classify").train


def as_ts(sequences=SEQUENCES, targets=LABELS, tag="@classLabel true 1 2 3"):
    lines = [":".join([*(",".join(map(str, c)) for c in s.T), str(t)]) for s, t in zip(sequences, targets, strict=True)]
    return "\n".join(["# made up", "@problemName p", tag, "@data", *lines]) + "\n"


def long_table(tmp_path, rows=STEPS, header=("clip", "t", "a", "b", "who")):
    return written(tmp_path / "long.csv", as_csv([header, *rows]))


def test_a_ts_file_gives_its_sequences(tmp_path):
    split = load(written(tmp_path / "r.ts", "\ufeff" + as_ts().replace("\n", "\r\n").replace("@data", "@DATA")))
    np.testing.assert_array_equal(split.train.x, np.concatenate(SEQUENCES))
    assert split.train.lengths.tolist() == [len(sequence) for sequence in SEQUENCES]
    assert labels_of(split) == LABELS
    assert_same(split.train, EXPECTED)


def test_a_long_table_gives_the_same_in_any_order_of_its_steps(tmp_path):
    by_time = sorted(STEPS, key=lambda row: (row[1] > 0, -row[1]))
    for rows, settings in ((STEPS, {}), (by_time, {"time": "T"})):
        assert_same(load(long_table(tmp_path, rows), sequence="clip", **settings).train, EXPECTED)


@pytest.mark.parametrize("header", [None, ["a", "b"], ["time", "a", "b"], ["a", "b", "label"]])
def test_a_folder_for_each_class_gives_the_same(tmp_path, header):
    for number, (sequence, label) in enumerate(zip(SEQUENCES, LABELS, strict=True)):
        rows = [{"time": t / 10, "a": a, "b": b, "label": label} for t, (a, b) in enumerate(sequence.tolist())]
        table = [header] * bool(header) + [[row[name] for name in header or "ab"] for row in rows]
        written(tmp_path / label / f"take {number}.csv", as_csv(table))
    written(tmp_path / "1" / "README.txt", "Made up.")
    split = load(tmp_path)
    assert_same(split.train, EXPECTED)
    one = load_like(str(tmp_path / "2" / "take 9.csv"), split.encoding, "ignored").patterns
    np.testing.assert_array_equal(one.x, SEQUENCES[9][None])
    assert load_like(str(tmp_path / "2"), split.encoding, "ignored").ids[2] == "take 10.csv"


@pytest.mark.parametrize("name", ["id", "clip"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_long_table_is_never_read_row_by_row_with_its_id(tmp_path, name, shuffled):
    rows = [STEPS[n] for n in RANDOM.permutation(len(STEPS))] if shuffled else STEPS
    with pytest.raises(InputError, match=f"'{name}'.*--sequence"):
        load(long_table(tmp_path, rows, (name, "t", "a", "b", "who")), target="who")


def test_a_group_stays_on_one_side_and_windows_are_cut_afterwards(tmp_path):
    path = long_table(tmp_path, [[f"s{row[0] % 4}", *row] for row in STEPS], ("person", "clip", "t", "a", "b", "who"))
    for seed in range(4):
        split = load(path, seed=seed, sequence="clip", group="person", holdout=0.25, window=4, stride=2)
        assert len({name.split("/")[0] for name in split.test.ids}) == 1
        assert not np.intersect1d(
            split.train.x[..., 0] + 1j * split.train.x[..., 1], split.test.patterns.x @ [1, 1j]
        ).size
        for name, window, label in zip(split.test.ids, split.test.patterns.x, split.test.patterns.y, strict=True):
            clip, first = map(int, name.split("/")[1].split("@"))
            np.testing.assert_array_equal(window, SEQUENCES[clip][first : first + 4])
            assert split.test.classes[label] == int(LABELS[clip])
        assert len(split.train) + len(split.test.ids) == sum((len(s) - 4) // 2 + 1 for s in SEQUENCES)


def test_a_class_that_changes_within_a_recording_needs_windows(tmp_path):
    path = written(
        tmp_path / "r.csv", as_csv([["id", "v", "class"], *(["r", n * 0.5, "ab"[n > 4]] for n in range(11))])
    )
    with pytest.raises(InputError, match=r"line 7.*--window"):
        load(path, sequence="id")
    split = load(path, sequence="id", window=3)
    assert (2 * split.train.x[..., 0]).tolist() == [[0, 1, 2], [5, 6, 7], [8, 9, 10]]
    assert labels_of(split) == ["a", "b", "b"]


def test_a_time_that_comes_twice_is_named(tmp_path):
    with pytest.raises(InputError, match="twice in one recording"):
        load(long_table(tmp_path, [[row[0] % 8, *row[1:]] for row in STEPS]), sequence="clip", time="t")


def test_real_targets_are_for_a_sequence_or_for_a_step(tmp_path):
    sums = [sequence.sum() for sequence in SEQUENCES]
    whole = load(written(tmp_path / "r.ts", as_ts(SEQUENCES, sums, "@targetLabel true")), "regress").train
    assert whole.y.ravel().tolist() == sums and not whole.per_step
    table = long_table(tmp_path)
    assert load(table, "regress", sequence="clip", target="who").train.y.shape == (24, 1)
    split = load(table, "regress", sequence="clip", target="b", ignore="who", holdout=4)
    assert split.train.per_step
    held = np.concatenate([SEQUENCES[int(name)] for name in split.test.ids])
    np.testing.assert_array_equal(np.hstack([split.test.patterns.gather().x, split.test.patterns.targets]), held)


def test_gaps_are_bridged_within_a_sequence_and_padding_is_dropped(tmp_path):
    text = "@classLabel true a b\n@data\n1,?,3,NaN:5,6,?,NaN:a\n?,8:9,?:b\n"
    split = load(written(tmp_path / "r.ts", text))
    assert split.train.x.tolist() == [[1, 5], [1, 6], [3, 6], [8, 9], [8, 9]] and said(split, "lacks 4")


def test_time_stamps_are_read(tmp_path):
    text = "@timeStamps true\n@classLabel true a b\n@data\n(2020-01-01 10:00,1),(2020-01-01 10:01,2):a\n(0,3),(1,4):b\n"
    assert load(written(tmp_path / "r.ts", text)).train.x[..., 0].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("line", "message"),
    [("1,2:3,x:1", "'x'"), ("1,2:3:1", "differ"), ("1,2:1", "1 channel"), ("1,2:3,4:9", "'9'"), ("1,2:3,4", "target")],
)
def test_a_bad_ts_line_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=f"line 29.*{message}"):
        load(written(tmp_path / "r.ts", as_ts() + line))


def test_a_ucr_table_equals_its_ts_file(tmp_path):
    sequences = [RANDOM.normal(size=(12 - number % 3, 1)) for number in range(24)]
    rows = [[label, *s.ravel(), *["NaN"] * (12 - len(s))] for label, s in zip(LABELS, sequences, strict=True)]
    table = written(tmp_path / "Made_TRAIN.tsv", as_csv(rows, "\t"))
    split = load(written(tmp_path / "r.ts", as_ts(sequences)), test=table)
    assert_same(load(table).train, split.train)
    assert_same(split.test.patterns, split.train)
