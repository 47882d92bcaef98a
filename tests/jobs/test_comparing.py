import csv
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_digits, make_moons

from parallel_nn.cli.app import run_command
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.comparing import GRID, compare, noisy, sign_test
from parallel_nn.jobs.intervals import wilson
from parallel_nn.settings.comparing import CONTENDERS, CompareSettings
from parallel_nn.settings.data import DataSettings

QUICK = ["--hidden", "8", "--epochs", "3"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("digits.npz", x=load_digits().images[:240], y=load_digits().target[:240])

    def call(*words, status=0):
        assert run_command([*words, "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return call


def by_name(result):
    return {row["name"]: row for row in result["models"]}


def test_every_model_is_scored_on_images_as_train_would_score_it(command, tmp_path):
    result = command("compare", "digits.npz", "--out", "all", "--seed", "5", *QUICK)
    rows = by_name(result)
    assert rows.keys() == CONTENDERS.keys()
    assert (result["train_patterns"], result["test_patterns"]) == (180, 60)
    for name in ("elman-whole", "synergetic", "perceptron", "bayes-per-class"):
        assert rows[name]["command"] in (tmp_path / "all/index.html").read_text()
        assert (
            command(*shlex.split(rows[name]["command"])[1:], "--overwrite")["test_accuracy"] == rows[name]["accuracy"]
        )
        assert rows[name]["noise_accuracies"][0] == rows[name]["accuracy"] > rows[name]["noise_accuracies"][-1]
    accuracies = [float(row["accuracy"]) for row in csv.DictReader((tmp_path / "all/comparison.csv").open())]
    assert accuracies == sorted((row["accuracy"] for row in rows.values()), reverse=True)


def test_folds_test_every_pattern_once_and_ranks_change_no_accuracy(command, cli_json):
    words = [
        "compare",
        "digits.npz",
        "--folds",
        "3",
        "--models",
        "elman,piecewise,bayes-shared",
        *QUICK,
        "--noise",
        "0.2",
    ]
    one, three = command(*words, "--out", "one", "-n", "1"), cli_json(*words, "--out", "three", "-n", "3")
    assert one["test_patterns"] == 240
    for ours, theirs in zip(one["models"], three["models"], strict=True):
        assert ours["noise_accuracies"] == theirs["noise_accuracies"]
        (again,) = command(*shlex.split(ours["command"])[1:], "--overwrite")["models"]
        assert again["fold_accuracies"] == theirs["fold_accuracies"]
        assert np.mean(ours["fold_accuracies"]) == pytest.approx(ours["accuracy"])


def test_two_features_get_boundaries_and_users_names_stay_text(command, tmp_path):
    x, y = make_moons(120, noise=0.1, random_state=0)
    labels = np.array(["<script>a</script>", "$\\bad{"])[y]
    pd.DataFrame({"<b>x": x[:, 0], "$\\y": x[:, 1], "label": labels}).to_csv("moons.csv", index=False)
    result = command("compare", "moons.csv", "--out", "moons", *QUICK)
    assert result["skipped"].keys() == {"elman-whole", "hopfield", "synergetic"}
    page = (tmp_path / "moons/index.html").read_text()
    assert "Decision boundaries" in page and page.count("<img") == 3
    assert "<script>" not in page and "&lt;script&gt;a" in page and "&lt;b&gt;x" in page


def test_the_regions_are_drawn_where_the_classes_lie():
    x = np.random.default_rng(0).uniform([0, 100], [1, 200], (200, 2))
    data = from_arrays(x, x[:, 1] > 150, "classify", settings=DataSettings(holdout=0.5))
    plane = compare([data], CompareSettings(models="bayes-shared")).plane
    regions = plane.regions["bayes-shared"]
    assert plane.extent[1] < 2 < 90 < plane.extent[2]
    assert not regions[: GRID // 3].any() and regions[-GRID // 3 :].all()


def test_only_the_elman_network_takes_sequences_of_different_lengths():
    x = [np.full((2 + i % 4, 3), i % 2 + 0.5) for i in range(40)]
    data = from_arrays(x, np.arange(40) % 2, "classify", settings=DataSettings(holdout=0.5))
    figures = compare([data], CompareSettings(hidden=8, epochs=30)).figures
    assert [(row["name"], row["accuracy"]) for row in figures["models"]] == [("elman", 1)]
    with pytest.raises(ValueError, match="No model could be trained"):
        compare([data], CompareSettings(models="piecewise"))


def test_noise_replaces_the_asked_share_with_values_of_the_same_feature():
    x = np.random.default_rng(0).random((2000, 3)) + np.array([0, 10, 20])
    data = from_arrays(x, np.arange(2000) % 2, "classify", settings=DataSettings(holdout=0.5))
    test = data.test.patterns.gather()
    light, heavy = (noisy(test, data, level, 0).x for level in (0.1, 0.3))
    assert (heavy != test.x).mean() == pytest.approx(0.3, abs=0.03)
    assert (heavy != test.x)[light != test.x].all()
    assert (heavy.astype(int) == [0, 10, 20]).all()


@pytest.mark.parametrize(("right", "count"), [(0, 7), (7, 7), (41, 50), (1, 1)])
def test_the_interval_and_the_paired_test_are_scipys(right, count):
    expected = binomtest(right, count)
    assert wilson(right, count) == pytest.approx(expected.proportion_ci(method="wilson"), abs=1e-12)
    ours = np.arange(count) < right
    assert sign_test(np.append(ours, [True, False]), np.append(~ours, [True, False])) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--out new --folds 3 --holdout 0.2", "Leave out --test"),
        ("--out new --models svm", "no 'svm'"),
        ("--out new --train-per-class 500", "no pattern to test on"),
        ("--out digits.npz", "cannot be made"),
        ("--out old", "--overwrite"),
    ],
)
def test_bad_requests_are_refused_before_any_training(command, tmp_path, words, message):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/index.html").write_text("mine")
    assert message in command("compare", "digits.npz", *words.split(), status=2)["error"]
    assert (tmp_path / "old/index.html").read_text() == "mine"
