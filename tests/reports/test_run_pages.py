"""What a run's page must tell its reader."""

import html
import json
import re
import shlex

import numpy as np
import pytest

from parallel_nn.cli.app import run_command
from parallel_nn.reports import run_plots
from parallel_nn.reports.memories import memory_section
from parallel_nn.storage.runs import read_run, write_run
from tests.memories import bipolar, faces, run_of


@pytest.fixture
def do(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert run_command([*map(str, words), "--json"], None) == status
        said = capsys.readouterr()
        return said.err if status else json.loads(said.out)

    return run


@pytest.fixture
def page(do, tmp_path):
    def report(*options):
        do("report", "run.h5", "--out", "run.html", "--overwrite", *options)
        return re.sub(r"\s+", " ", (tmp_path / "run.html").read_text())

    return report


def cells(text, table):
    rows = re.search(f'<table[^>]* id="{table}".*?</table>', text)[0].split("<tr>")[1:]
    return [[re.sub("<.*?>", "", cell) for cell in re.findall("<t[dh].*?>(.*?)</t[dh]>", row)] for row in rows]


def noise(name, classes, each=6):
    labels = np.array([f"kind {number}" for number in range(classes)] * each)
    np.savez(name, x=np.random.default_rng(0).integers(0, 256, (len(labels), 6, 6), dtype=np.uint8), y=labels)
    return labels


def table(path, shift=0):
    x = np.random.default_rng(0).normal(size=(80, 2))
    np.savetxt(path, np.c_[x, 30 * x[:, 0] + 5 + shift], "%.4f", ",", header="a,b,price", comments="")


def test_every_mistake_is_named_and_forty_classes_go_by_name(do, page):
    noise("train.npz", 40)
    labels = noise("test.npz", 40, each=9)
    figures = do("train", "bayes", "train.npz", "--test", "test.npz", "--out", "run.h5", "-n", 1)
    text, wrong = page(), round(360 * (1 - figures["test_accuracy"]))
    mistakes = cells(text, "mistakes")[1:]
    assert len(mistakes) == wrong > 24
    assert all(labels[int(place)] == truth != said for place, truth, said in mistakes)
    header, *rows = cells(text, "confusion")
    assert header[1:] == [row[0] for row in rows] == labels[:40].tolist()
    assert f"24 of the {wrong}, evenly spaced" in text
    assert "The 15 commonest of" in text
    assert "240 patterns train, 360 test; the test patterns are those of test.npz" in text


@pytest.mark.parametrize(
    "options",
    [
        "linear --rule piecewise --pieces 2 --no-rescale --train-per-class 4 --size 4x4",
        "elman --hidden 5,4 --epochs 2 --validation 0.2 --holdout 0.25 --seed 3",
        "hopfield --rule hebb --thresholds midpoint --holdout 6",
    ],
)
def test_the_command_on_the_page_gives_the_same_run(do, page, options):
    name = "it's $(my) data.npz"
    noise(name, 3, each=8)
    model, *rest = options.split()
    first = do("train", model, name, *rest, "--out", "run.h5", "-n", 1)
    words = shlex.split(html.unescape(re.sub("</?span>", "", re.search('id="command">(.*?)</pre>', page())[1])))
    again = do(*words[1:], "-n", 1)
    assert [again[key] for key in ("weights_sha256", "test_accuracy")] == [
        first["weights_sha256"],
        first["test_accuracy"],
    ]


@pytest.mark.parametrize(("options", "said"), [((), "at random with seed 0"), (("--split", "last"), "from the end")])
def test_the_split_is_named(do, page, options, said):
    noise("data.npz", 3, each=8)
    do("train", "bayes", "data.npz", "--holdout", 6, *options, "--out", "run.h5", "-n", 1)
    assert f"18 patterns train, 6 test; a holdout of 6, {said}" in page()


def test_curves_mark_the_test_level_and_the_kept_epoch(do, page):
    noise("data.npz", 3, each=20)
    options = ["--hidden", 8, "--epochs", 12, "--validation", 0.25, "--holdout", 0.25, "--learning-rate", 0.05]
    figures = do("train", "elman", "data.npz", *options, "--out", "run.h5", "-n", 1)
    panels = {axes.get_ylabel(): axes for axes in run_plots.learning_curves(read_run("run.h5")).axes}
    lines = {line.get_label().split(",")[0]: line for line in panels["accuracy"].lines}
    assert lines["test"].get_ydata()[0] == figures["test_accuracy"]
    assert lines["kept epoch"].get_xdata()[0] == figures["best_epoch"] < 12
    assert f"The weights of epoch {figures['best_epoch']} were kept" in page()


def test_settings_that_did_not_apply_are_left_out_and_a_checkpoint_says_what_it_is(do, page):
    noise("data.npz", 3)
    do("train", "linear", "data.npz", "--rule", "perceptron", "--out", "run.h5", "-n", 1)
    text = page()
    shown = set(re.findall("<dt>(.*?)</dt>", text))
    assert "patience" in shown
    assert not shown & {"pieces", "degree", "ridge", "phi features", "binarize", "colour"}
    assert "checkpoint" not in text
    run = read_run("run.h5")
    run.log.finished = False
    write_run("run.h5", run)
    assert "checkpoint of an unfinished linear model" in page()


@pytest.mark.parametrize(("feed", "has_steps"), [("rows", True), ("whole", False)])
def test_a_network_of_one_step_shows_no_setting_of_time_and_a_long_table_says_that_it_scrolls(
    do, page, feed, has_steps
):
    do("train", "elman", "digits", "--feed", feed, "--holdout", 0.5, "--epochs", 1, "--out", "run.h5", "-n", 1)
    text = page()
    shown = set(re.findall("<dt>(.*?)</dt>", text))
    assert ({"radius", "rule", "readout"} <= shown) == has_steps
    assert not shown & {"drift", "differences"}
    assert "from 0. The table scrolls." in text and "All 10.</p>" in text


def test_regression_is_plotted_against_truth_only_from_the_data_that_was_tested(do, page, tmp_path):
    table("data.csv")
    options = ["--task", "regress", "--target", "price", "--holdout", 0.25, "--hidden", 4, "--epochs", 3]
    figures = do("train", "elman", "data.csv", *options, "--out", "run.h5", "-n", 1)
    assert "All 20 test answers" in page()
    run = read_run("run.h5")
    spread = 1 / run.weights["target_scale"][0]
    assert 20 < spread < 40
    assert run_plots.levels_of_test(run) == {"loss": pytest.approx((figures["test_rmse"] / spread) ** 2)}
    (tmp_path / "data.csv").rename("moved.csv")
    table("data.csv", shift=50)
    assert "data.csv is not the data that was tested on" in page()
    assert "All 20 test answers" in page("--data", "moved.csv")
    assert "not the data" in do("report", "run.h5", "--out", "other.html", "--data", "data.csv", status=2)


def test_a_memorys_page_shows_patterns_probes_recall_and_its_warning(do, page):
    np.savez("data.npz", x=bipolar(60, 12, 12))
    do("train", "hopfield", "data.npz", "--rule", "hebb", "--out", "run.h5", "-n", 1)
    text = page()
    assert re.search('class="warning">This memory loses patterns: [0-9.]+% of them', text)
    assert "48 of the 60 patterns" in text
    assert [row[0] for row in cells(text, "probes")] == ["flipped", "original", "probe", "result", ""]
    assert all("pixels off" in verdict for verdict in cells(text, "probes")[-1][1:])
    assert cells(text, "recall")[1][1:] == ["0%"] * 11


@pytest.mark.parametrize("model", ["hopfield", "synergetic"])
def test_a_sound_memory_recalls_until_half_of_the_pixels_are_flipped(model):
    section = memory_section(run_of(model, *faces(6, 1, (16, 16))))
    assert (section.count, len(section.stored), section.loses_patterns) == (6, 6, False)
    assert section.recall[0] == section.recall[0.2] == 1
    assert section.recall[0.5] < 0.4
    assert section.probes[0].verdict == "came back"
