import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from parallel_nn.cli.app import run_command
from parallel_nn.data.loading import load_training
from parallel_nn.errors import InputError
from parallel_nn.settings.data import DataSettings
from parallel_nn.storage.files import publishing
from parallel_nn.storage.runs import read_run
from tests.storage import make_format_2

RELEASED = Path(__file__).parent / "format-1"
"""Files that version 0.1.0 wrote. They are never made again."""
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


def answer(capsys, *words):
    assert run_command([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("model", EXPECTED["accuracy"])
def test_a_format_1_file_still_gives_its_answers(model, capsys):
    assert answer(capsys, "assess", RELEASED / f"{model}.h5", "digits")["accuracy"] == EXPECTED["accuracy"][model]


@pytest.mark.parametrize("model", make_format_2.RUNS)
def test_a_format_2_file_still_gives_its_answers_and_its_page(model, capsys, tmp_path):
    path = make_format_2.FOLDER / f"{model}.h5"
    expected = json.loads((make_format_2.FOLDER / "expected.json").read_text())[model]
    assert answer(capsys, "assess", path, "digits")["accuracy"] == pytest.approx(expected, abs=2e-3)
    answer(capsys, "report", path, "--out", tmp_path / "run.html")
    assert (tmp_path / "run.html").read_text().count("<figcaption><b>") == 24


def test_a_format_1_run_still_goes_on(tmp_path, capsys):
    path = shutil.copy(RELEASED / "elman.h5", tmp_path)
    longer = answer(capsys, "train", "elman", "digits", *EXPECTED["elman"], "--epochs", 3, "--out", path, "--resume")
    assert longer["train_loss"] == pytest.approx(EXPECTED["third_epoch_loss"], rel=1e-4)


def test_a_damaged_run_file_is_named_as_such_or_reads_unchanged(tmp_path):
    whole, path = (RELEASED / "elman.h5").read_bytes(), tmp_path / "run.h5"
    sound, rng, refused = read_run(RELEASED / "elman.h5"), np.random.default_rng(0), 0
    for trial in range(300):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(len(whole), size=1 + trial % 4)] ^= np.uint8(1 << rng.integers(8))
        path.write_bytes(damaged[: rng.integers(len(whole))] if trial % 10 == 0 else damaged)
        try:
            run = read_run(path)
        except InputError as error:
            assert "run.h5 is damaged" in str(error)
            refused += 1
            continue
        assert (run.settings, run.encoding, run.log) == (sound.settings, sound.encoding, sound.log)
        np.testing.assert_equal(run.state(), sound.state())
    assert refused > 100


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    path = shutil.copy(RELEASED / "elman.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match="Upgrade"):
        read_run(path)


def test_an_array_larger_than_its_file_is_refused_before_it_is_read(tmp_path):
    path = shutil.copy(RELEASED / "elman.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file.create_dataset("weights/huge", (10**6, 10**6), "f4", chunks=(1, 1000))
    with pytest.raises(InputError, match="damaged"):
        read_run(path)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "run.h5").write_text("earlier")
    with pytest.raises(ZeroDivisionError), publishing(path) as temporary:
        temporary.write_text("half")
        raise ZeroDivisionError
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["earlier"]


def test_format_1_prepared_data_still_gives_its_patterns():
    data = load_training(str(RELEASED / "prepared.h5"), DataSettings(), "classify", 0)
    assert np.array_equal(data.train.gather().x, np.arange(48).reshape(4, 3, 4))
    assert [data.encoding.classes[number] for number in data.train.targets] == ["b", "a", "b", "a"]


def test_a_format_1_study_still_gives_its_plan(tmp_path, capsys):
    folder = shutil.copytree(RELEASED / "study", tmp_path / "study")
    assert [point["ranks"] for point in answer(capsys, "plan", folder, "--max-ranks", 2)["points"]] == [1, 2]
    answer(capsys, "report", folder, "--out", tmp_path / "study.html")
    assert "bayes" in (tmp_path / "study.html").read_text().lower()
