"""The main commands, called in this process unless a test is about processes."""

import csv
import os
import pty
import resource
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn import metrics

from parallel_nn.storage.runs import read_run
from tests.processes import PROGRAM, ROOT, mpiexec, run

TRAIN = ["train", "elman", "digits", "--hidden", "32", "--epochs", "3", "--out", "run.h5"]


def test_defaults_learn_the_digits(call):
    assert call("train", "elman", "digits", "--holdout", 0.2, "--out", "run.h5", "-n", 1)["test_accuracy"] > 0.96


def test_both_ways_to_start_ranks_write_the_sequential_weights(cli_json, tmp_path):
    def weights():
        with h5py.File(tmp_path / "run.h5") as file:
            assert file.attrs["format_version"] == 2
            return {name: values[...].tobytes() for name, values in file["weights"].items()}

    cli_json(*TRAIN, "-n", 1)
    expected = weights()
    assert cli_json(*TRAIN, "--overwrite", "-n", 4, "--reduce", "star")["ranks"] == 4
    assert weights() == expected
    assert cli_json(*TRAIN, "--overwrite", under=mpiexec(3))["ranks"] == 3
    assert weights() == expected


def test_the_local_script_runs_and_idle_ranks_are_told_of(tmp_path):
    path = {"PATH": f"{Path(PROGRAM[0]).parent}:{os.environ['PATH']}"}
    done = run([ROOT / "launch/local.sh", 3, *TRAIN, "--lanes", 2], cwd=tmp_path, env=path)
    assert "Only 2 of 3 ranks have work" in done.stderr
    assert "--lanes" in done.stderr


def test_assess_agrees_with_scikit_learn_on_what_predict_wrote(call):
    from sklearn.datasets import load_digits

    call(*TRAIN)
    call("predict", "run.h5", "digits", "--out", "answers.csv", "--probabilities")
    rows = list(csv.DictReader(Path("answers.csv").read_text().splitlines()))
    truth, answers = load_digits().target, [int(row["prediction"]) for row in rows]
    assert [row["id"] for row in rows] == [str(number) for number in range(1797)]
    assert answers == [np.argmax([float(row[f"probability_{k}"]) for k in range(10)]) for row in rows]
    scores = call("assess", "run.h5", "digits")
    assert scores["accuracy"] == metrics.accuracy_score(truth, answers)
    assert scores["confusion"] == metrics.confusion_matrix(truth, answers).tolist()
    expected = metrics.precision_recall_fscore_support(truth, answers)
    for name, values in zip(("precision", "recall", "f1", "patterns"), expected, strict=True):
        np.testing.assert_allclose([row[name] for row in scores["per_class"]], values)


def test_a_class_name_cannot_become_a_formula(call):
    np.savez("data.npz", x=np.eye(4), y=np.array(["=1+1", "@SUM(A1)", "-3", "plain"]))
    call("train", "elman", "data.npz", "--out", "run.h5")
    call("predict", "run.h5", "data.npz", "--out", "answers.csv")
    assert Path("answers.csv").read_text().split()[1:] == ["0,'=1+1", "1,'@SUM(A1)", "2,-3", "3,plain"]


def test_a_target_for_each_step_is_learned_and_predicted_step_by_step(call):
    x = np.random.default_rng(0).normal(size=(200, 6, 1))
    np.savez("data.npz", x=x, y=x.cumsum(axis=1))
    assert (
        call("train", "elman", "data.npz", "--task", "regress", "--holdout", 0.2, "--out", "run.h5")["test_rmse"] < 0.3
    )
    answers = call("predict", "run.h5", "data.npz")
    assert answers["step"][:7] == [0, 1, 2, 3, 4, 5, 0]
    assert np.abs(answers["prediction"] - x.cumsum(axis=1).ravel()).mean() < 0.2


def test_forecast_continues_a_series(call):
    wave = 50 + 10 * np.sin(np.arange(305) / 2)
    Path("wave.csv").write_text("year,level\n" + "".join(f"{1700 + t},{v}\n" for t, v in enumerate(wave[:300])))
    call("train", "elman", "wave.csv", "--task", "forecast", "--out", "run.h5")
    np.testing.assert_allclose(call("forecast", "run.h5", "wave.csv", "--steps", 5)["prediction"], wave[300:], atol=1)
    assert "--steps must be" in call("forecast", "run.h5", "wave.csv", "--steps", 0, status=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "exists already. Pass --overwrite"),
        (["--overwrite", "--epochs", "0"], "--epochs must be at least 1"),
        (["--overwrite", "--activation", "sine"], "one of tanh, logistic, relu"),
        (["--overwrite", "-n", "0"], "number of ranks"),
        (["--overwrite", "--test", "missing.npz"], "missing.npz"),
        (["--overwrite", "--test", "run.h5"], "also an input"),
        (["--out", "missing/run.h5"], "folder missing does not exist"),
        (["--out", "."], "is a folder"),
        (["--resume"], "damaged"),
    ],
)
def test_bad_input_gets_one_message_and_harms_no_file(call, words, message):
    Path("run.h5").write_text("precious")
    error = call(*TRAIN, *words, status=2)
    assert message in error
    assert error.count("\n") == 1
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("run.h5", "precious")]


def test_a_network_too_large_for_the_memory_is_refused_before_any_work(cli):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    assert "GB of memory" in cli(*TRAIN, "--hidden", 12_000, status=2, preexec_fn=cap, timeout=20).stderr


def test_resuming_a_finished_run_does_nothing(call):
    first, stamp = call(*TRAIN), Path("run.h5").stat().st_mtime_ns
    assert call(*TRAIN, "--resume") == first
    assert Path("run.h5").stat().st_mtime_ns == stamp


def test_more_epochs_go_on_from_a_run_on_other_ranks(call):
    constant = [*TRAIN, "--schedule", "constant"]
    call(*constant, "--epochs", 2, "-n", 2)
    longer = call(*constant, "--epochs", 4, "-n", 3, "--resume")
    assert len(read_run(Path("run.h5")).log.history) == 4
    assert longer["weights_sha256"] == call(*constant, "--epochs", 4, "--overwrite")["weights_sha256"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--hidden", "33"], "--hidden was 32, not 33"),
        (["--epochs", "2"], "--epochs was 3, not 2"),
        (["--seed", "1"], "--seed was 0, not 1"),
        (["--size", "9x9"], "--size was left out, not 9x9"),
    ],
)
def test_resume_refuses_changed_settings_by_name(call, change, message):
    call(*TRAIN)
    assert message in call(*TRAIN, *change, "--resume", status=2)


def test_resume_refuses_changed_data(call):
    words = ["train", "elman", "data.npz", "--epochs", 1, "--out", "run.h5", "--resume"]
    np.savez("data.npz", x=np.eye(6), y=np.arange(6) % 2)
    call(*words)
    np.savez("data.npz", x=np.eye(6)[::-1], y=np.arange(6) % 2)
    assert "other data" in call(*words, status=2)


def test_a_terminal_gets_a_bar_and_a_log_gets_plain_lines(cli, tmp_path):
    assert "step 171/171  epoch 3/3" in (log := cli(*TRAIN).stderr)
    assert "\x1b" not in log
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "PYTHONPATH": str(ROOT)}
    words = [*PROGRAM, *TRAIN, "--overwrite", "-n", "2"]
    subprocess.run(words, cwd=tmp_path, env=environment, stderr=terminal, check=True, timeout=120)
    shown = os.read(screen, 1 << 16).decode(errors="replace")
    assert "\x1b[" in shown
    assert "%" in shown


def test_help_loads_no_numpy():
    code = (
        "import sys; from parallel_nn.cli.app import run_command as r; r(['train', 'elman', '-h']); print(*sys.modules)"
    )
    words = run([PROGRAM[0], "-c", code]).stdout.split()
    assert "--learning-rate" in words
    assert "numpy" not in words


def test_doctor_finds_a_wheel_that_hides_a_module(cli_json):
    checks = cli_json("doctor", env={"LOADEDMODULES": "gcc/13:openmpi/4.1"}, status=1)["checks"]
    assert {check["check"] for check in checks} >= {"library", "exchange", "cores", "threads", "kernel cache"}
    assert [(check["check"], "pip uninstall mpich" in check["cure"]) for check in checks if check["cure"]] == [
        ("module", True)
    ]


def test_the_demo_learns_recalls_and_measures(cli_json, tmp_path):
    demo = cli_json("demo", timeout=400)
    assert demo["accuracy"] > 0.95
    assert demo["recall"] > 0.95
    assert demo["study"]["identical_weights"]
    assert not list(tmp_path.iterdir())


def test_only_the_first_run_compiles_and_says_so_whatever_the_next_ones_shape(cli, tmp_path):
    cache = {"PARALLEL_NN_CACHE": str(tmp_path / "kernels")}
    assert "Compiling" in cli(*TRAIN, "-n", 2, env=cache).stderr
    compiled = set((tmp_path / "kernels").rglob("*"))
    other = ["--hidden", "37,5", "--batch", 11, "--activation", "relu", "--partition", "neurons"]
    np.savez(tmp_path / "other.npz", x=np.random.default_rng(0).normal(size=(30, 9, 13)), y=np.arange(30) % 3)
    assert "Compiling" not in cli("train", "elman", "other.npz", *other, "--out", "b.h5", env=cache).stderr
    assert set((tmp_path / "kernels").rglob("*")) == compiled
