"""What a run file holds, and that every figure is of the weights and the data beside it."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from tests.processes import PROGRAM, ROOT, run

FORMAT_1 = ROOT / "tests/storage/format-1"
SMALL = ["train", "elman", "digits", "--hidden", 8, "-n", 1, "--out", "run.h5"]


def save_noise(name, count, seed):
    """Images that cannot be learned. Each has black and white, so that a page shows its very pixels."""
    x = np.random.default_rng(seed).integers(0, 256, (count, 6, 6), dtype=np.uint8)
    x[:, 0, :2] = 0, 255
    np.savez(name, x=x, y=np.arange(count) % 3)
    return x


def pictures(page):
    found = re.findall(r'<figure><img src="data:image/png;base64,([^"]*)"', Path(page).read_text())
    return [np.array(Image.open(io.BytesIO(base64.b64decode(picture)))) for picture in found]


@pytest.mark.parametrize("test", [["--holdout", 0.5], ["--test", "test.npz"]])
def test_a_run_file_holds_the_ids_of_all_mistakes_and_the_page_their_pictures(call, test):
    x, source = save_noise("data.npz", 150, 0), "data.npz"
    if "--test" in test:
        x, source = save_noise("test.npz", 75, 1), "test.npz"
    accuracy = call("train", "bayes", "./data.npz", *test, "-n", 1, "--out", "run.h5")["test_accuracy"]
    assert not any(image.tobytes() in Path("run.h5").read_bytes() for image in x)
    with h5py.File("run.h5") as file:
        ids = file["mistakes/ids"][...].astype(int)
        assert json.loads(file["sources"][0])["data"] == "./data.npz"
    assert len(ids) == round(75 * (1 - accuracy)) > 24
    assert (np.array(call("predict", "run.h5", source)["prediction"])[ids] != ids % 3).all()

    report = ["report", "run.h5", "--out", "run.html", "--overwrite"]
    call(*report)
    np.testing.assert_array_equal(pictures("run.html"), shown := x[ids[np.arange(24) * len(ids) // 24]])
    Path(source).rename("moved.npz")
    call(*report)
    assert not pictures("run.html")
    assert all("cannot be shown" in text and "--data" in text for text in (call.notes, Path("run.html").read_text()))
    call(*report, "--data", "moved.npz")
    np.testing.assert_array_equal(pictures("run.html"), shown)
    np.savez("other.npz", x=x, y=(np.arange(len(x)) + 1) % 3)
    assert "not the data that was tested on" in call(*report, "--data", "other.npz", status=2)


def test_an_old_file_shows_the_pictures_that_it_holds_and_hands_none_on(call):
    import parallel_nn

    with h5py.File(FORMAT_1 / "tested.h5") as file:
        held, confusion = file["mistakes/x"][...], json.loads(file["assessment"][0])["confusion"]
    call("report", FORMAT_1 / "tested.h5", "--out", "run.html")
    np.testing.assert_array_equal(pictures("run.html"), held)
    cells = re.findall(
        r"<td[^>]*>(\d+)<", re.search('id="confusion".*?</table>', Path("run.html").read_text(), re.S)[0]
    )
    assert list(map(int, cells)) == np.ravel(confusion).tolist()
    parallel_nn.load(FORMAT_1 / "tested.h5").save("again.h5")
    assert not any(image.tobytes() in Path("again.h5").read_bytes() for image in held)


@pytest.mark.parametrize("model", ["hopfield", "synergetic"])
def test_a_memory_says_that_its_file_shows_its_patterns(call, model):
    save_noise("data.npz", 3, 0)
    call("train", model, "data.npz", "-n", 1, "--out", "run.h5")
    assert "whoever has run.h5 can see them" in call.notes


def test_resuming_a_finished_run_scores_the_test_data_that_is_given(call):
    x, y = np.tile(np.eye(4), (5, 1)), np.arange(20) % 4
    np.savez("data.npz", x=x, y=y)
    np.savez("wrong.npz", x=x, y=(y + 1) % 4)
    train = ["train", "linear", "data.npz", "-n", 1, "--out", "run.h5", "--resume"]
    first = call(*train)
    assert call(*train, "--test", "data.npz") == first | {"test_patterns": 20, "test_accuracy": 1}
    assert call(*train, "--test", "wrong.npz")["test_accuracy"] == 0
    with h5py.File("run.h5") as file:
        assert json.loads(file["figures"][0])["test_accuracy"] == 0
    assert call(*train) == first


def test_early_stopping_gives_the_figures_and_the_number_of_the_epoch_that_it_kept(call):
    save_noise("data.npz", 60, 0)
    train = ["train", "elman", "data.npz", "--validation", 0.3, "--patience", 3, "--epochs", 200, "-n", 1]
    figures = call(*train, "--out", "run.h5")
    with h5py.File("run.h5") as file:
        history = json.loads(file["course"][0])["history"]
    assert figures["validation_loss"] == min(epoch["validation_loss"] for epoch in history)
    assert figures["best_epoch"] == figures["epochs"] - 3
    assert figures["train_loss"] == history[figures["best_epoch"] - 1]["train_loss"]


def test_resume_takes_all_that_was_left_open_from_the_checkpoint(call):
    begun = ["--schedule", "constant", "--batch", 100, "--seed", 3, "--dropout", 0.1, "--holdout", 0.5]
    begun += ["--size", "6x6", "--validation", 0.2]
    unbroken = call(*SMALL, *begun, "--epochs", 2)
    call(*SMALL, *begun, "--epochs", 1, "--overwrite")
    resumed = call("train", "elman", "digits", "--epochs", 2, "-n", 1, "--out", "run.h5", "--resume")
    assert (resumed["weights_sha256"], resumed["test_accuracy"]) == (
        unbroken["weights_sha256"],
        unbroken["test_accuracy"],
    )


def test_a_format_1_run_goes_on_with_the_validation_patterns_that_it_drew(call):
    shutil.copy(FORMAT_1 / "elman.h5", "run.h5")
    for epochs in (3, 4):  # the second time from format 2
        call("train", "elman", "digits", "--epochs", epochs, "-n", 1, "--out", "run.h5", "--resume")
    with h5py.File("run.h5") as file:
        third = json.loads(file["course"][0])["history"][2]["train_loss"]
    assert third == pytest.approx(json.loads((FORMAT_1 / "expected.json").read_text())["third_epoch_loss"], rel=1e-4)


@pytest.mark.parametrize(
    ("model", "record", "change"),
    [
        ("elman", "settings", {"hidden": [4096]}),
        ("elman", "settings", {"hidden": [0]}),
        ("elman", "problem", {"shape": [8, 800]}),
        ("elman", "problem", {"classes": 3}),
        ("elman", "preprocessing", {"shape": [8, 800]}),
        ("elman", "preprocessing", {"classes": [0, 1]}),
        ("elman", "course", {"step": -1}),
        ("bayes", "preprocessing", {"shape": [9, 9]}),
        ("bayes", "settings", {"covariance": "per-class"}),
        ("linear", "settings", {"phi": "polynomial"}),
        ("hopfield", "problem", {"shape": [80, 8]}),
        ("synergetic", "problem", {"classes": 11}),
        (None, "settings", {"activation": "relu"}),
    ],
    ids=str,
)
def test_a_run_file_whose_parts_disagree_is_damaged(call, model, record, change):
    if model:
        shutil.copy(FORMAT_1 / f"{model}.h5", "run.h5")
    else:
        call(*SMALL, "--epochs", 1)
    with h5py.File("run.h5", "r+") as file:
        changed = json.loads(file.pop(record)[0]) | change
        file[record] = np.array([json.dumps(changed).encode()])
    assert "run.h5 is damaged" in call("report", "run.h5", "--out", "run.html", status=2)


PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_ten_thousand_classes_take_memory_and_disk_by_the_pattern(tmp_path):
    random, y = np.random.default_rng(0), np.arange(30_000) % 10_000
    x = random.normal(size=(10_000, 8))[y] + random.normal(size=(30_000, 8)) / 5
    np.savez(tmp_path / "data.npz", x=x, y=y)
    for words in (
        ["train", "bayes", "data.npz", "--holdout", 0.3, "--out", "run.h5"],
        ["predict", "run.h5", "data.npz"],
    ):
        kilobytes = int(run([PROGRAM[0], "-c", PEAK, *PROGRAM, *words, "-n", 1], cwd=tmp_path).stdout)
        assert kilobytes < 500_000, words
    assert (tmp_path / "run.h5").stat().st_size < 8e6
