import gzip
import pickle
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from parallel_nn.data.arrays import numpy_files, packed, stacks
from parallel_nn.data.fitting import require_like_training
from parallel_nn.data.in_memory import arrays_like, from_arrays
from parallel_nn.data.loading import load_like
from parallel_nn.errors import InputError
from tests.data.samples import assert_same, idx, labels_of, load, said, written
from tests.processes import run

X = np.random.default_rng(0).integers(0, 120, (10, 4, 5), np.uint8)
Y = np.arange(10) % 3 * 5 - 1


def save(folder, way, x, y=Y):
    if way in ("npz", "packed npz"):
        (np.savez if way == "npz" else np.savez_compressed)(folder / "d.npz", x=x, y=y)
        return folder / "d.npz"
    if way == "npy":
        np.save(folder / "X_train.npy", x)
        np.save(folder / "y_train.npy", y)
        return folder / "X_train.npy"
    with h5py.File(folder / "d.h5", "w") as file:
        file.create_dataset(
            "x", data=x, **{"compression": "gzip", "chunks": (3, *x.shape[1:])} if "packed" in way else {}
        )
        file["y"] = y
    return folder / "d.h5"


WAYS = ["npz", "packed npz", "npy", "h5", "packed h5"]


@pytest.fixture
def small_is_large(monkeypatch):
    for module in (stacks, packed, numpy_files):
        monkeypatch.setattr(module, "LARGE_BYTES", 16)
    monkeypatch.setattr(stacks, "BLOCK_BYTES", 64)


@pytest.mark.parametrize("way", WAYS)
def test_any_type_byte_order_or_layout_gives_the_same_patterns(tmp_path, way):
    forms = [X.astype(kind) for kind in ("u1", "i1", ">i2", "<u4", "i8", "f2", ">f4", "f8")]
    for x in (*forms, np.asfortranarray(X), X[..., None], X[:, None], np.stack([X] * 3, 3), np.stack([X] * 3, 1)):
        split = load(save(tmp_path, way, x))
        np.testing.assert_array_equal(split.train.x, X, strict=True)
        assert split.train.x.flags.c_contiguous and labels_of(split) == Y.tolist()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.usefixtures("small_is_large")
def test_reading_in_blocks_gives_the_same_values(tmp_path, way):
    for x in (X, X.astype(">i2"), (X / 7).astype("f4"), np.asfortranarray(X / 7), X > 50):
        np.testing.assert_array_equal(load(save(tmp_path, way, x)).train.x, x)


@pytest.mark.parametrize("way", ["npy", "h5", "npz"])
@pytest.mark.usefixtures("small_is_large")
def test_a_large_array_is_mapped_and_a_holdout_copies_nothing(tmp_path, way):
    split = load(save(tmp_path, way, X[..., None]), holdout=3)
    assert split.train.file.shape == X.shape and not split.train.x.flags.owndata
    assert split.test.patterns.x is split.train.x
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(split.train)).flat(), X[split.train.rows].reshape(7, -1))


@pytest.mark.parametrize(
    ("x", "dtype"),
    [(X > 9, "u1"), (X - 60.0, "i1"), (X * 3.0, "f8"), (X / np.float32(7), "f4"), (X - np.int64(200), "f8")],
)
def test_values_take_the_narrowest_type_that_holds_them(x, dtype):
    np.testing.assert_array_equal(from_arrays(x, Y, "classify").train.x, x.astype(dtype), strict=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_idx_labels_are_found_by_their_usual_name(tmp_path, pack, dtype):
    images = written(tmp_path / "train-images-idx3-ubyte.gz", pack(idx(X.astype(dtype))))
    written(tmp_path / "t10k-labels-idx1-ubyte", idx(np.zeros(10, "u1")))
    with pytest.raises(InputError, match="no labels beside it"):
        load(images)
    written(tmp_path / "train-labels.idx1-ubyte", idx(Y.astype("i1")))
    assert_same(load(images).train, from_arrays(X, Y, "classify").train)


def test_the_digits_are_scikit_learns_and_need_no_heavy_import():
    digits = load_digits()
    assert_same(load("digits").train, from_arrays(digits.images, digits.target, "classify").train)
    code = "from tests.data.samples import idx, load; import sys; load('digits', holdout=0.2); print(*sys.modules)"
    assert not {"sklearn", "pandas", "PIL", "scipy", "h5py"} & set(run([sys.executable, "-c", code]).stdout.split())


def test_any_one_unambiguous_pair_is_taken(tmp_path):
    path = tmp_path / "d.npz"
    for arrays in ({"images": X, "labels": Y[:, None]}, {"arr_0": Y, "arr_1": X, "names": np.array(["a", "b"])}):
        np.savez(path, **arrays)
        assert labels_of(load(path)) == Y.tolist()
    np.savez(path, pictures=X, kind=Y, age=Y + 1)
    with pytest.raises(InputError, match=r"'kind', 'age'.*--target"):
        load(path)
    assert labels_of(load(path, target="Kind")) == Y.tolist()
    np.savez(path, x_train=X, y_train=Y, x_test=X[:4], y_test=Y[:4])
    split = load(path, test=path)
    assert (len(split.train), len(split.test.patterns)) == (10, 4)


def test_text_and_one_hot_labels_are_read(tmp_path):
    words = ["é", "b10", "b2"] * 3 + ["b2"]
    assert labels_of(load(save(tmp_path, "h5", X, words))) == words
    assert labels_of(load(save(tmp_path, "npz", X, np.strings.encode(words)))) == words
    split = load(save(tmp_path, "npz", X, np.eye(3)[np.arange(10) % 3]))
    assert labels_of(split) == [0, 1, 2] * 3 + [0] and said(split, "one-hot")


def test_integer_labels_match_their_text(tmp_path):
    split = load(save(tmp_path, "npz", X), test=save(tmp_path, "h5", X[:2], ["9", "4.0"]))
    assert split.test.patterns.y.tolist() == [2, 1]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize("way", ["npz", "npy"])
def test_pickles_are_never_loaded(tmp_path, way):
    with pytest.raises(InputError, match="pickles"):
        load(save(tmp_path, way, X, np.array([Trap()] * 10)))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.usefixtures("small_is_large")
def test_a_cell_that_is_nan_is_named(tmp_path, way):
    x = X / 7
    x[8, 1, 2] = np.nan
    with pytest.raises(InputError, match=r"\[8, 1, 2\] is NaN"):
        load(save(tmp_path, way, x))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:0], Y[:0], "empty"),
        (X, Y[:9], "10 patterns but 9"),
        (Y, Y, "one axis"),
        (X * 1j, Y, "real"),
        (X, Y * 0, "one class"),
    ],
)
def test_arrays_that_are_no_patterns_are_refused(tmp_path, x, y, message):
    with pytest.raises(InputError, match=message):
        load(save(tmp_path, "npz", x, y))


def test_later_arrays_may_be_flat_or_single_but_not_of_another_size(tmp_path):
    encoding = load(save(tmp_path, "npz", X)).encoding
    for x, expected in ((X.reshape(10, -1), X), (X[3], X[3:4])):
        np.testing.assert_array_equal(
            load_like(str(save(tmp_path, "npy", x)), encoding, "ignored").patterns.x, expected
        )
    with pytest.raises(InputError, match=r"shape \(5, 4\).*shape \(4, 5\)"):
        arrays_like(X.swapaxes(1, 2), encoding)
    assert arrays_like(X[:, :2], encoding, any_length=True).shape == (2, 5)


def test_an_option_that_cannot_apply_is_refused(tmp_path):
    for settings in ({"size": "8x8"}, {"group": "g"}, {"stride": 2}, {"window": 2}):
        with pytest.raises(InputError, match=f"--{next(iter(settings))}"):
            load(save(tmp_path, "npz", X[:, 0]), **settings)


def test_python_objects_give_what_a_file_gives(tmp_path):
    for x in (X, X / 7):
        split = load(save(tmp_path, "npz", x))
        for form in (x.tolist(), list(x), np.asfortranarray(x), x.astype(object), x.astype(float)):
            assert_same(from_arrays(form, Y.tolist(), "classify").train, split.train)
            np.testing.assert_array_equal(arrays_like(form[:1], split.encoding).x, x[:1], strict=True)
        assert_same(from_arrays(x.swapaxes(1, 2), Y, "classify", layout="channels-first").train, split.train)
    with pytest.raises(InputError, match=r"X\[0, 0, 0\] is inf"):
        arrays_like(np.full((1, 4, 5), np.inf), split.encoding)


def test_sequences_of_different_lengths_take_a_target_a_step():
    x = [np.arange(n) / 2 for n in (3, 5, 2)]
    patterns = from_arrays(x, [2 * sequence for sequence in x], "regress").train
    assert patterns.per_step and patterns.starts.tolist() == [0, 3, 8, 10]
    np.testing.assert_array_equal(patterns.y, 2 * patterns.x)


def test_a_data_frame_is_read_as_its_csv_and_matches_by_name(tmp_path):
    frame = pd.DataFrame(
        {"v": [1.5, None, 3, 4], "soil": ["clay", "sand", None, "clay"], "n": pd.array([1, 2, None, 9])}
    )
    frame.assign(label=list("abab")).to_csv(tmp_path / "t.csv", index=False)
    split = from_arrays(frame, pd.Series(list("abab")), "classify")
    assert_same(split.train, load(tmp_path / "t.csv").train)
    np.testing.assert_array_equal(arrays_like(frame[["n", "v", "soil"]], split.encoding).x, split.train.x)


def test_test_sequences_of_another_length_need_a_model_that_takes_them(tmp_path):
    split = load(save(tmp_path, "npz", X / 7), test=save(tmp_path, "h5", X[:, :3] / 7))
    require_like_training(split, any_length=True)
    with pytest.raises(InputError, match=r"test data has patterns of shape \(3, 5\)"):
        require_like_training(split, any_length=False)
