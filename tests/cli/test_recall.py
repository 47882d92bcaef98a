import csv
import json

import numpy as np
import pytest
from PIL import Image

from parallel_nn.cli.app import run_command
from parallel_nn.storage.runs import write_run
from tests.memories import bipolar, faces, run_of

PATTERNS = bipolar(5, 12, 10)
IMAGES, CLASSES = faces(3, 2, (12, 10))
NAMES = np.array(["=ann", "$b_$", "cy"])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("patterns.npz", x=PATTERNS)
    np.savez("faces.npz", x=IMAGES, y=NAMES[CLASSES])
    write_run("hopfield.h5", run_of("hopfield", PATTERNS))
    write_run("synergetic.h5", run_of("synergetic", IMAGES, NAMES[CLASSES]))


@pytest.fixture
def command(capsys):
    """The JSON result and the standard error of a command that runs in this process."""

    def call(line, status=0):
        assert run_command([*line.split(), "--json"]) == status
        out, errors = capsys.readouterr()
        return json.loads(out), errors

    return call


def test_noisy_probes_come_back_as_arrays_alike_on_two_ranks(cli_json, command):
    np.savez("many.npz", x=np.tile(PATTERNS, (120, 1, 1)))
    result = cli_json("recall", "hopfield.h5", "many.npz", "--noise", 0.1, "--out", "two.npz", "-n", 2)
    assert result["outcomes"] == {"stored": 600, "inverted": 0, "spurious": 0, "cycle": 0}
    assert (result["patterns"], result["exact_fraction"]) == (600, 1)
    command("recall hopfield.h5 many.npz --noise 0.1 --out one.npz -n 1")
    one, two = np.load("one.npz"), np.load("two.npz")
    np.testing.assert_array_equal(two["x"], np.tile(PATTERNS, (120, 1, 1)), strict=True)
    assert all(np.array_equal(one[name], two[name]) for name in one)


def test_a_folder_gets_the_results_a_sheet_and_an_animation_from_probe_to_result(command, tmp_path):
    command("recall hopfield.h5 patterns.npz --noise 0.1 --out seen")
    np.testing.assert_array_equal(np.array(Image.open("seen/recalled/3.png")), 255 * (PATTERNS[3] > 0))
    sheet, animation = np.array(Image.open("seen/sheet.png")), Image.open("seen/recall.gif")
    height = animation.height
    np.testing.assert_array_equal(np.array(animation.convert("RGB")), sheet[:height])
    animation.seek(animation.n_frames - 1)
    np.testing.assert_array_equal(np.array(animation.convert("RGB")), sheet[-height:])
    assert animation.n_frames > 4 and Image.open("seen/energy.png").width > 100


def test_the_synergetic_folder_has_its_plots_and_keeps_names_as_text(command, tmp_path):
    np.savez("mixed.npz", x=[0.55 * IMAGES[0] + 0.45 * IMAGES[2]])
    result, _ = command("recall synergetic.h5 mixed.npz --oscillate --attention cy=0 --out seen")
    assert result["scenes"] == [["=ann", "$b_$"]] and result["mean_switches"] > 4
    assert {path.stem for path in tmp_path.glob("seen/*.png")} >= {"order-parameters", "basins", "oscillation"}
    assert next(csv.DictReader((tmp_path / "seen/outcomes.csv").read_text().splitlines()))["prediction"] == "'=ann"


def test_predict_and_assess_honour_attention_and_rejection(command):
    assert "cy" not in command("predict synergetic.h5 faces.npz --attention cy=0")[0]["prediction"]
    assert command("assess synergetic.h5 faces.npz")[0]["accuracy"] == 1
    assert command("assess synergetic.h5 faces.npz --attention cy=0 --attention =ann=-1")[0]["accuracy"] == 1 / 3
    assert set(command("predict synergetic.h5 patterns.npz --reject 0.5")[0]["prediction"]) == {"unknown"}


def test_patterns_are_added_to_a_run_file_in_place(command):
    np.savez("more.npz", x=bipolar(40, 12, 10, seed=1))
    result, notes = command("train hopfield more.npz --add-to hopfield.h5 --out hopfield.h5 --overwrite")
    assert (result["patterns"], result["rule"]) == (45, "dense") and "Chose the dense rule" in notes
    assert command("recall hopfield.h5 patterns.npz --noise 0.1")[0]["exact_fraction"] == 1


@pytest.mark.parametrize("model", ["hopfield", "synergetic"])
def test_a_blank_probe_is_pointed_out(command, model):
    np.savez("blank.npz", x=np.r_[IMAGES[:2], np.zeros((1, 12, 10), np.uint8)])
    assert "1 are blank; the first is 2" in command(f"recall {model}.h5 blank.npz")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hopfield.h5 small.npz", "(12, 10)"),
        ("hopfield.h5 patterns.npz --noise 1.5", "--noise"),
        ("hopfield.h5 patterns.npz --scene 2", "--scene is for synergetic"),
        ("synergetic.h5 faces.npz --temperature 1", "--temperature is for hopfield"),
        ("hopfield.h5 patterns.npz --out faces.npz", "--overwrite"),
        ("hopfield.h5 patterns.npz --out patterns.npz --overwrite", "also an input"),
        ("hopfield.h5 patterns.npz --out result.csv", "result.npz"),
        ("hopfield.h5 patterns.npz --out .", "not empty"),
    ],
)
def test_bad_input_gets_one_message_and_harms_no_file(command, tmp_path, line, message):
    np.savez("small.npz", x=PATTERNS[:, :5])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in command(f"recall {line}", status=2)[0]["error"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_rows_that_are_too_many_for_one_rank_fit_on_two_and_no_fewer(cli, cli_json):
    x = bipolar(4, 1000)
    np.savez("wide.npz", x=x)
    words = ["train", "hopfield", "wide.npz", "--rule", "hebb", "--memory", 0.0015, "--out", "wide.h5", "-n", 2]
    assert cli(*words, status=2).stderr.count("--partition neurons with -n 2") == 1
    assert (
        cli_json(*words, "--partition", "neurons")["weights_sha256"]
        == run_of("hopfield", x, rule="hebb").weights_sha256
    )
