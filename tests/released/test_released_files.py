"""Files that version 0.1.0 wrote give the answers that it gave, and its checkpoints end as it ended them."""

import json
import shutil
from pathlib import Path

import pytest

import parallel_nn
from parallel_nn.cli.app import run_command
from parallel_nn.storage.runs import read_run
from tests.released.cases import CHECKPOINTS, RUNS

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "runs/expected.json").read_text())


@pytest.fixture
def answer(capsys, monkeypatch):
    monkeypatch.chdir(HERE / "data")

    def printed(*words):
        assert run_command([*map(str, words), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return printed


def assert_holds(found, expected):
    """The same but for rounding, and for keys that are new."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(expected, rel=1e-5) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_gives_the_same_answers_also_once_it_is_saved_again(name, answer, tmp_path):
    released, again = HERE / f"runs/{name}.h5", tmp_path / "again.h5"
    parallel_nn.load(released).save(again)
    for question, expected in EXPECTED["answers"][name].items():
        command, *words = question.split()
        for path in (released, again):
            assert_holds(answer(command, path, *words), expected)


@pytest.mark.parametrize("name", ["elman-images", "synergetic-images"])
def test_a_released_runs_report_shows_the_mistakes_that_it_holds(name, answer, tmp_path, monkeypatch):
    path = shutil.copy(HERE / f"runs/{name}.h5", tmp_path)
    monkeypatch.chdir(tmp_path)  # far from the images
    answer("report", path, "--out", "page.html")
    assert Path("page.html").read_text().count("data:image/png") >= len(read_run(path).mistakes.truth) > 0


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_the_same_command_line_finishes_a_released_checkpoint_as_it_began(name, answer, tmp_path):
    path = shutil.copy(HERE / f"runs/unfinished-{name}.h5", tmp_path)
    before, expected = read_run(path), EXPECTED["finished"][name]
    assert 0 < before.log.step < expected["steps"]
    figures = answer("train", *CHECKPOINTS[name].split(), "--out", path, "--resume")
    assert (read_run(path).settings, figures["steps"]) == (before.settings, expected["steps"])
    if name == "dropout":  # other units are dropped now
        assert figures["train_loss"] == pytest.approx(expected["train_loss"], rel=0.05)
    else:
        assert figures["weights_sha256"] == expected["weights_sha256"]
