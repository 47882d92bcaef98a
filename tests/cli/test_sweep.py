import csv
import json
import random
import shlex
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from parallel_nn import BayesClassifier
from parallel_nn.data.loading import load_folds, load_training
from parallel_nn.data.splits import fold_numbers
from parallel_nn.jobs.sweeping import halving, space
from parallel_nn.settings.data import DataSettings
from parallel_nn.settings.elman import ElmanSettings
from tests.processes import PROGRAM, Job, mpiexec, run_cli

X, Y = load_digits().images[:630], load_digits().target[:630]
GRID = shlex.split("elman digits.npz --holdout 30 --epochs 2 --vary hidden 4 8 8,6 --vary learning-rate 0.003 0.03")


@pytest.fixture(autouse=True)
def digits(tmp_path):
    np.savez(tmp_path / "digits.npz", x=X, y=Y)


def trials(folder):
    with Path(folder, "trials.csv").open() as file:
        return list(csv.DictReader(file))


def again(call, result):
    return call(*shlex.split(result["command"])[1:], "--overwrite")["weights_sha256"]


def test_scores_are_those_of_cross_validation_by_hand(call):
    result = call("sweep", "bayes", "digits.npz", "--vary", "shrinkage", 0.9, 0.1, "--folds", 4, "--out", "found")
    folds, flat = fold_numbers(Y, None, 4, 0), X.reshape(len(X), -1)
    for row in trials("found"):
        model = BayesClassifier(shrinkage=float(row["shrinkage"]))
        right = [
            model.fit(flat[folds != k], Y[folds != k]).predict(flat[folds == k]) == Y[folds == k] for k in range(4)
        ]
        assert float(row["score"]) == np.concatenate(right).mean() > float(row["interval_low"])
    best = max(trials("found"), key=lambda row: float(row["score"]))
    assert (result["best"]["shrinkage"], result["validation_score"]) == (float(best["shrinkage"]), float(best["score"]))


def test_ranks_groups_and_the_printed_command_change_no_bit(call):
    words = ["sweep", *GRID, "--combine", 3, "--seeds", 2]
    one = call(*words, "--out", "one", "-n", 1)
    grouped = run_cli(*words, "--out", "three", "--ranks-per-trial", 2, "--json", under=mpiexec(3))
    assert trials("one") == trials("three")
    assert one["weights_sha256"] == json.loads(grouped.stdout)["weights_sha256"] == again(call, one)
    assert [row["trainings"] for row in trials("one")] == ["6"] * 3 + ["1"] * 3
    assert one["validation_score"] >= float(trials("one")[0]["score"])
    page = Path("one/index.html").read_text()
    assert one["command"] in page and page.count("<circle") == 6
    assert all(words in page for words in ("Which settings mattered", "speed-up of", "stopped after round 1"))


def test_the_default_sweep_ends_in_an_ensemble_that_like_trains_again(call):
    x = np.sin(np.arange(80) * np.repeat([0.1, 0.5], 12)[:, None] + np.arange(24)[:, None] / 40)[..., None]
    np.savez("waves.npz", x=x, y=np.arange(24) // 12)
    result = call("sweep", "elman", "waves.npz", "--epochs", 40, "--hidden", 8, "--out", "found", "-n", 1)
    assert result["best"]["ensemble"] == len(result["best_trials"]) > 1 and "--like" in result["command"]
    assert "epochs" not in trials("found")[0]
    assert again(call, result) == result["weights_sha256"]


@pytest.mark.parametrize("model", ["hopfield", "synergetic", "linear", "bayes"])
def test_every_model_has_a_default_sweep(call, model):
    result = call("sweep", model, "digits.npz", "--train-per-class", 6, "--out", "found", "-n", 1)
    assert result["trials"] > 3 and result["test_accuracy"] > 0.5
    assert again(call, result) == result["weights_sha256"]


@pytest.mark.parametrize("task", ["regress", "forecast"])
def test_real_targets_are_ranked_by_their_least_error(call, task):
    wave = np.sin(np.arange(200) / 3)
    pd.DataFrame({"x": wave, "y": 2 * wave} if task == "regress" else {"y": wave}).to_csv("wave.csv", index=False)
    words = ["--task", task, "--target", "y", "--holdout", 20, "--epochs", 20, "--vary", "learning-rate", 1e-7, 0.01]
    result = call("sweep", "elman", "wave.csv", *words, "--out", "found", "-n", 1)
    assert result["best"]["learning_rate"] == 0.01 and max(result["validation_score"], result["test_rmse"]) < 0.2
    assert again(call, result) == result["weights_sha256"]


def test_a_forecast_is_scored_on_own_validation_data_in_its_units(call):
    wave = pd.DataFrame({"y": 500 + 100 * np.sin(np.arange(260) / 3)})
    wave[:200].to_csv("early.csv", index=False)
    wave[200:].to_csv("late.csv", index=False)
    words = (
        "--task forecast --horizon 4 --epochs 5 --validate-on late.csv --test late.csv --vary hidden 4 8 --combine 2"
    )
    result = call("sweep", "elman", "early.csv", *words.split(), "--out", "found", "-n", 1)
    assert result["validation_score"] > 1 and again(call, result) == result["weights_sha256"]


def test_a_class_at_each_step_is_scored_by_steps(call):
    x = np.random.default_rng(0).normal(size=(12, 30, 1))
    np.savez("steps.npz", x=x, y=(x[..., 0] > 0).astype(int))
    words = "--task classify-steps --epochs 60 --vary hidden 4 8 --learning-rate 0.03 --combine 2"
    assert call("sweep", "elman", "steps.npz", *words.split(), "--out", "found", "-n", 1)["validation_score"] > 0.9


def test_a_trial_that_is_refused_or_diverges_is_a_row_with_its_reason(call):
    words = "--epochs 2 --activation relu --optimizer sgd --clip 0 --vary cell elman gru --vary learning-rate 0.01 1e9"
    result = call("sweep", "elman", "digits.npz", *words.split(), "--hidden", 8, "--out", "found", "-n", 1)
    reasons = {(row["cell"], row["learning_rate"]): row["reason"] for row in trials("found")}
    assert result["failed_trials"] == 3 and not reasons["elman", "0.01"]
    assert "diverged" in reasons["elman", "1000000000.0"] and "--activation" in reasons["gru", "0.01"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--vary hiden 4", "Did you mean hidden?"),
        ("--vary hidden", "give its values"),
        ("--vary hidden 4 zero", "whole number"),
        ("--vary dropout 0.1,0.2", "spaces between"),
        ("--vary dropout 0.5..0.1", "two rising numbers"),
        ("--vary cell elman..gru", "two rising numbers"),
        ("--vary seed 1 2", "--seeds"),
        ("--vary window 4 8", "one sweep for each"),
        ("--hidden 4 --vary hidden 8", "given twice"),
        ("--cell gru --vary activation relu logistic", "No trial can be trained"),
    ],
)
def test_a_bad_search_is_refused_before_any_work(call, words, message):
    assert message in call("sweep", "elman", "digits.npz", *words.split(), "--out", "found", status=2)
    assert not Path("found").exists()


def test_a_finished_sweep_is_only_printed_and_another_is_refused(call):
    first = call("sweep", *GRID, "--out", "found", "-n", 1)
    damaged, *others = sorted(Path("found/trainings").iterdir())
    stamps = [path.stat().st_mtime_ns for path in [*others, Path("found/best.h5")]]
    assert call("sweep", *GRID, "--out", "found") == first
    damaged.write_bytes(damaged.read_bytes()[:-40])
    assert call("sweep", *GRID, "--out", "found")["validation_score"] == first["validation_score"]
    assert "differs in: seeds" in call("sweep", *GRID, "--seeds", 2, "--out", "found", status=2)
    assert stamps == [path.stat().st_mtime_ns for path in [*others, Path("found/best.h5")]]
    assert call("sweep", *GRID[:11], "--out", "found", "--overwrite", "-n", 1)["trials"] == 3


def test_a_stop_a_kill_and_a_lost_slave_change_no_bit(call, tmp_path):
    words = ["sweep", *GRID, "--epochs", 6, "--seeds", 3, "--no-halving"]
    unbroken = call(*words, "--out", "unbroken", "-n", 1)

    def kept():
        return len(list(Path("broken/trainings").glob("*.npz")))

    for harm, ranks in (("stop", 2), ("kill", 1), ("lose", 2)):
        before = kept()
        with Job([*PROGRAM, *words, "--out", "broken", "-n", ranks], tmp_path) as job:
            job.wait_for(lambda before=before: kept() > before)
            time.sleep(random.uniform(0, 0.02))
            if harm == "stop":
                job.process.send_signal(signal.SIGUSR1)
                assert job.end(60) == 75, job.output
            elif harm == "lose":
                job.ranks()[1].kill()
                assert job.end(120) == 0 and "A rank was lost" in job.output, job.output
    assert trials("broken") == trials("unbroken")
    assert call(*words, "--out", "broken")["weights_sha256"] == unbroken["weights_sha256"]


@pytest.mark.parametrize("options", [{}, {"split": "last"}, {"group": "who"}, {"time": "t", "window": 5}], ids=str)
def test_folds_hold_no_test_pattern_and_score_each_other_once(tmp_path, options):
    t = np.arange(200)
    table = pd.DataFrame({"x": np.random.default_rng(0).permutation(t) + 0.5, "who": t // 10, "t": t, "y": t // 5 % 2})
    unused = [name for name in ("who", "t") if name not in options.values()]
    table.drop(columns=unused).to_csv(source := str(tmp_path / "log.csv"), index=False)
    settings = DataSettings(target="y", holdout=0.25, **options)

    def values(patterns):
        return patterns.gather().x.ravel().tolist()

    training = sorted(values(load_training(source, settings, "classify", 0).train))
    folds = list(load_folds(source, settings, "classify", 0, 3))
    assert sorted(value for fold in folds for value in values(fold.test.patterns)) == training
    assert all(sorted(values(fold.train) + values(fold.test.patterns)) == training for fold in folds)


def test_draws_fill_their_ranges_and_wide_ones_evenly_in_the_logarithm():
    varied = [["learning-rate", "0.0001..1"], ["hidden", "3..6"], ["bidirectional", "yes", "no"]]
    drawn = pd.DataFrame(space.trials_of(space.parsed(varied, ElmanSettings, {}), 300, 0))
    assert set(drawn.hidden) == {3, 4, 5, 6} and set(drawn.bidirectional) == {True, False}
    assert 0.4 < (drawn.learning_rate < 0.01).mean() < 0.6 and drawn.learning_rate.between(0.0001, 1).all()


def test_halving_needs_evidence_and_with_one_fold_shortens_the_epochs():
    def plan(*arguments):
        return [(each.trials, len(each.repeats), each.part) for each in halving.rounds(*arguments, 1, True)]

    assert plan(40, [500] * 5, 1) == [(40, 1, 1), (20, 2, 1), (10, 4, 1), (5, 5, 1)]
    assert plan(40, [7] * 3, 1) == [(40, 3, 1)]
    assert plan(40, [7] * 3, 2) == [(40, 3, 1), (20, 6, 1)]
    assert plan(40, [5000], 1) == [(40, 1, 4), (10, 1, 1)]
