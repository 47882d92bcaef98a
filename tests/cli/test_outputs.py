"""No file is lost: outputs have one owner, inputs are never written, and a broken screen ends nothing."""

import os
import signal
import stat
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.memories import bipolar, faces
from tests.processes import PROGRAM, ROOT, Job, mpiexec

ENDLESS = ["train", "linear", "noise.npz", "--rule", "perceptron", "--epochs", 10**7, "--patience", 10**7]
BAYES = ["train", "bayes", "digits", "-n", 1, "--out", "run.h5"]


def save_noise():
    np.savez("noise.npz", x=np.random.default_rng(0).normal(size=(200, 4)), y=np.arange(200) % 2)


@pytest.mark.parametrize("start", ["alone", "-n", "mpiexec"])
def test_a_second_job_stops_before_any_work_and_a_killed_one_blocks_nothing(call, tmp_path, start):
    save_noise()
    before, after = {"alone": ([], ["-n", 1]), "-n": ([], ["-n", 2]), "mpiexec": (mpiexec(2), [])}[start]
    with Job([*before, *PROGRAM, *ENDLESS, *after, "--out", "run.h5", "--checkpoint-every", 1e6], tmp_path) as first:
        first.wait_for(lambda: "epoch" in first.output)
        for flags in ([], ["--resume"], ["--overwrite"]):
            assert "another job" in call(*BAYES, *flags, status=2)
        assert not Path("run.h5").exists()
        for process in first.family():
            process.kill()
        first.end(20)
    assert call(*BAYES)["model"] == "bayes"
    assert not list(tmp_path.glob(".*"))


def test_every_command_leaves_an_owned_output_alone(call, tmp_path):
    save_noise()
    np.savez("few.npz", x=bipolar(2, 8, 8))
    call("train", "elman", "digits", "--hidden", 4, "--epochs", 1, "-n", 1, "--out", "net.h5")
    call("train", "hopfield", "few.npz", "-n", 1, "--out", "memory.h5")
    Path("folder").mkdir()
    commands = {
        "a.csv": ["predict", "net.h5", "digits"],
        "a.h5": ["prepare", "digits"],
        "a.html": ["report", "net.h5"],
        "a.onnx": ["export", "net.h5"],
        "a.npz": ["recall", "memory.h5", "few.npz"],
        "folder/outcomes.csv": ["recall", "memory.h5", "few.npz"],
        "folder/index.html": ["compare", "digits", "--models", "bayes-shared"],
    }
    with Job([*PROGRAM, *ENDLESS, "-n", 1, "--out", "run.h5", "--checkpoint-every", 0], tmp_path) as owner:
        owner.wait_for(Path("run.h5").exists)
        for name, words in commands.items():
            Path(name).symlink_to(tmp_path / "run.h5")
            assert "another job" in call(*words, "--out", Path(name).parts[0], "--overwrite", status=2), words
            Path(name).unlink()


def test_a_memory_that_is_added_to_in_its_own_file_stays_until_the_new_one_is_whole(call, tmp_path):
    x = bipolar(200, 8, 8)
    np.savez("first.npz", x=x[:3])
    np.savez("more.npz", x=x[3:])
    call("train", "hopfield", "first.npz", "-n", 1, "--out", "m.h5")
    Path("m.h5").chmod(0o600)
    old = Path("m.h5").read_bytes()
    adding = ["train", "hopfield", "more.npz", "--rule", "perceptron", "--epochs", 3000, "-n", 1, "--add-to", "m.h5"]
    with Job([*PROGRAM, *adding, "--out", "m.h5", "--overwrite", "--checkpoint-every", 0], tmp_path) as job:
        job.wait_for(lambda: "epoch" in job.output)
        job.process.send_signal(signal.SIGTERM)
        assert job.end(20) == 75
    assert Path("m.h5").read_bytes() == old
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob(".*")} == {0o600}
    unbroken = call(*adding, "--out", "unbroken.h5")
    resumed = call(*adding, "--out", "m.h5", "--resume")
    assert "Resuming after" in call.notes
    assert (resumed["patterns"], resumed["weights_sha256"]) == (200, unbroken["weights_sha256"])
    assert call(*adding, "--out", "m.h5", "--resume") == resumed, "a requeued job adds nothing twice"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("command", ["bayes", "test", "add", "recall", "compare"])
def test_no_file_that_was_read_is_written(call, command):
    x, y = faces(2, 4)
    np.save("X_train.npy", x)
    np.save("y_train.npy", y)
    np.savez("other.npz", x=x, y=y)
    call("train", "hopfield", "other.npz", "-n", 1, "--out", "m.h5")
    Path("folder").mkdir()
    for name in ("folder/comparison.csv", "link.npz"):
        Path(name).symlink_to(Path("y_train.npy").resolve())
    words = {
        "bayes": ["train", "bayes", "X_train.npy", "--out", "y_train.npy"],
        "test": ["train", "bayes", "other.npz", "--test", "X_train.npy", "--out", "y_train.npy"],
        "add": ["train", "hopfield", "X_train.npy", "--add-to", "m.h5", "--out", "y_train.npy"],
        "recall": ["recall", "m.h5", "X_train.npy", "--out", "link.npz"],
        "compare": ["compare", "X_train.npy", "--models", "bayes-shared", "--out", "folder"],
    }[command]
    assert "also an input" in call(*words, "--overwrite", status=2)
    assert np.load("y_train.npy").tolist() == y.tolist()


def test_a_replaced_file_keeps_its_mode(call):
    train = ["train", "elman", "digits", "--hidden", 4, "-n", 1, "--out", "run.h5"]
    call(*train, "--epochs", 1)
    Path("answers.csv").touch()
    for name, words in [
        ("run.h5", [*train, "--epochs", 2, "--resume"]),
        ("run.h5", [*train, "--epochs", 1, "--overwrite"]),
        ("answers.csv", ["predict", "run.h5", "digits", "--out", "answers.csv", "--overwrite"]),
    ]:
        for mode in (0o600, 0o664):
            Path(name).chmod(mode)
            call(*words)
            assert stat.S_IMODE(Path(name).stat().st_mode) == mode


def test_the_folder_is_synced_after_the_rename(call, monkeypatch, tmp_path):
    synced, fsync = [], os.fsync

    def noting(descriptor):
        synced.append((os.fstat(descriptor).st_ino, Path("run.h5").exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    call(*BAYES)
    assert (tmp_path.stat().st_ino, True) in synced


def test_a_second_recall_leaves_only_its_own_pictures_and_the_users_files(call):
    x, y = faces(12, 1)
    np.savez("many.npz", x=x, y=y)
    np.savez("few.npz", x=x[:2], y=y[:2])
    call("train", "hopfield", "many.npz", "-n", 1, "--out", "m.h5")
    call("recall", "m.h5", "many.npz", "--out", "folder")
    for name in ("recalled/mine.png", "notes.txt", "oscillation.png"):
        Path("folder", name).touch()
    call("recall", "m.h5", "few.npz", "--out", "folder", "--overwrite")
    assert sorted(path.name for path in Path("folder/recalled").iterdir()) == ["0.png", "1.png", "mine.png"]
    kept = {"recalled", "notes.txt", "outcomes.csv", "sheet.png", "recall.gif", "energy.png"}
    assert {path.name for path in Path("folder").iterdir()} == kept
    assert "also an input" in call("recall", "m.h5", "folder/sheet.png", "--out", "folder", "--overwrite", status=2)


def in_shell(folder, words, ending, **variables):
    """`ending` redirects the command's output."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    command = ["bash", "-o", "pipefail", "-c", f'"$@" {ending}', "-", *PROGRAM, *map(str, words)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=120)


@pytest.mark.parametrize("ending", ["2>&1 | true", ">/dev/full 2>/dev/full", ">&- 2>&-"])
def test_training_saves_and_ends_cleanly_whatever_becomes_of_its_output(tmp_path, ending):
    assert in_shell(tmp_path, BAYES, ending).returncode == 0
    with h5py.File(tmp_path / "run.h5") as file:
        assert file.attrs["finished"]


def test_answers_that_could_not_be_printed_are_a_failure_with_a_message(call, tmp_path):
    call(*BAYES)
    done = in_shell(tmp_path, ["predict", "run.h5", "digits"], ">/dev/full")
    assert (done.returncode, done.stderr) == (1, b"note: The result could not be printed (No space left on device).\n")


@pytest.mark.parametrize("command", ["predict", "assess"])
def test_labels_that_the_screens_encoding_lacks_are_escaped(call, tmp_path, command):
    x, y = faces(2, 4)
    np.savez("data.npz", x=x, y=np.array(["\u732b", "caf\u00e9"])[y])
    call("train", "bayes", "data.npz", "-n", 1, "--out", "run.h5")
    done = in_shell(tmp_path, [command, "run.h5", "data.npz"], "", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0, done.stderr
    assert b"\\u732b" in done.stdout and b"caf\xe9" in done.stdout
