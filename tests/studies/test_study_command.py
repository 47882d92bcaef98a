"""Real studies, with real launches."""

import csv
import json
import shlex
import signal
import subprocess
import time

import h5py
import numpy as np
import psutil
import pytest

from parallel_nn.resources.cores import usable_cores
from parallel_nn.storage.studies import RESULTS, StudyFolder
from tests.made_studies import write_study
from tests.processes import PROGRAM, mpiexec

STUDY = ("study", "bayes", "data.npz", "--out", "study", "--repeats", 1)


@pytest.fixture(autouse=True)
def data(tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (120, 6, 6), dtype=np.uint8)
    np.savez(tmp_path / "data.npz", x=x, y=np.arange(120) % 3)


def kept(folder):
    return set((folder / "study" / "measurements").glob("[0-9]*.h5"))


def running_in(folder):
    processes = psutil.process_iter(["cmdline", "status"])
    return [each for each in processes if str(folder) in " ".join(each.info["cmdline"] or ())]


def script(folder, text):
    """A launcher, which is called as `script -n RANKS PROGRAM...`."""
    (folder / "launcher.sh").write_text(text)
    return shlex.join(["sh", str(folder / "launcher.sh")])


def test_a_study_compares_routes_and_gives_the_weights_of_train(tmp_path, cli_json):
    options = "--hidden", 16, "--epochs", 2
    study = cli_json("study", "elman", *STUDY[2:], *options, "--ranks", 2, "--reduce", "star,sharded")
    trained = cli_json("train", "elman", "data.npz", *options, "--out", "run.h5", "-n", 1)
    assert [(point["reduce"], point["ranks"]) for point in study["points"]] == [
        (route, ranks) for route in ("star", "sharded") for ranks in (1, 2)
    ]
    assert study["identical_weights"]
    assert {point["weights_sha256"] for point in study["points"]} == {trained["weights_sha256"]}
    pair = study["points"][1]
    assert pair["predicted_seconds"] > 0 and pair["startup_seconds"] > 0
    assert pair["labels"] == ["oversubscribed"] * (usable_cores() < 2)
    assert pair["per_rank"][1]["bytes_sent"] >= 8 * study["constants"]["compute"]["patterns, star"]["partial_bytes"]
    assert study["environment"]["mpi"]
    assert {path.name for path in (tmp_path / "study").iterdir()} == {*RESULTS, "study.h5", "measurements"}
    with (tmp_path / "study" / "table.csv").open() as table, h5py.File(tmp_path / "study" / "results.h5") as results:
        seconds = [float(row["seconds"]) for row in csv.DictReader(table)]
        assert seconds == results["points/seconds"][:].tolist() == [point["seconds"] for point in study["points"]]
    assert cli_json("plan", "study")["points"][0]["ranks"] == 1


def test_a_failed_point_loses_no_other_and_a_later_job_adds_it(tmp_path, cli, cli_json):
    refusing = script(
        tmp_path, f'[ "$2" = 3 ] && echo "no such nodes" && exit 9\nexec {shlex.join(mpiexec(1)[:-2])} "$@"'
    )
    failed = cli(*STUDY, "--ranks", "2,3", "--launcher", refusing, status=1)
    assert "3 ranks" in failed.stderr and "no such nodes" in failed.stderr and "Traceback" not in failed.stderr
    assert (tmp_path / "study" / "report.html").exists()
    before = kept(tmp_path)

    study = cli_json(*STUDY, "--ranks", 3)
    assert [(point["ranks"], point["repeats"]) for point in study["points"]] == [(1, 1), (2, 1), (3, 1)]
    assert before < kept(tmp_path)

    before = kept(tmp_path)
    for change, cause in [(("--covariance", "diagonal"), "--covariance is shared"), (("--weak",), "strong scaling")]:
        said = cli(*STUDY, *change, status=2).stderr
        assert "holds another study" in said and cause in said
    assert kept(tmp_path) == before


def test_an_interrupted_study_leaves_no_process_and_goes_on(tmp_path, cli_json):
    words = [*map(str, STUDY[:-1]), "2", "--ranks", "2"]
    with subprocess.Popen([*PROGRAM, *words], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        deadline = time.monotonic() + 120
        while len(kept(tmp_path)) < 2 and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 75 and "the same command goes on" in said
    assert not running_in(tmp_path) and not list((tmp_path / "study").glob(".*"))
    before = kept(tmp_path)
    assert [point["repeats"] for point in cli_json(*words)["points"]] == [2, 2]
    assert before < kept(tmp_path)
    pairs = [record["case"]["ranks"] for record in StudyFolder(tmp_path / "study").records() if record["kind"] == "run"]
    assert pairs == [1, 2, 2, 1]


def test_weak_scaling_checks_each_size_against_a_sequential_run_of_its_own(tmp_path, cli_json):
    study = cli_json(*STUDY, "--weak", "--ranks", 2)
    one, two = study["points"]
    assert (one["patterns"], two["patterns"], study["identical_weights"]) == (60, 120, True)
    assert two["efficiency"] == pytest.approx(one["seconds"] / two["seconds"])
    runs = [record for record in StudyFolder(tmp_path / "study").records() if record["kind"] == "run"]
    assert {run["case"]["ranks"] for run in runs if run["weights_sha256"] == two["weights_sha256"]} == {1, 2}


def test_a_hopfield_study_times_recall_on_real_ranks_and_says_so(tmp_path, cli_json):
    study = cli_json("study", "hopfield", *STUDY[2:], "--ranks", 2, "--steps", 2)
    one, two = study["points"]
    assert (study["phase"], study["identical_weights"], two["ranks"]) == ("recall", True, 2)
    assert two["per_rank"][1]["bytes_sent"] >= 36 * two["patterns"] / 2 and one["predicted_seconds"] > 0
    page = (tmp_path / "study" / "report.html").read_text()
    assert "recall from the hopfield model" in page and "120 patterns of shape 6 x 6" in page
    assert "parallel-nn study hopfield data.npz --ranks 2 --repeats 1 --steps 2 --out study" in page
    plan = cli_json("plan", "study")
    assert plan["recall_options"][-2:] == ["-n", str(plan["optimal_ranks"])] and plan["optimal_ranks"] <= 2


def test_under_a_launcher_a_study_says_what_to_do_instead(tmp_path, cli):
    assert cli(*STUDY, under=mpiexec(2), status=2).stderr.count("--launcher") == 1
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--ranks", ""), "--ranks must list"),
        (("--launcher", "no-such-launcher"), "names no program"),
        (("--launcher", "env -n 4"), "rank count of its own"),
        (("--hostfile", "missing"), "does not exist"),
        (("--out", "data.npz"), "needs a folder"),
        (("--out", "."), "table.csv exists already"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, cli, words, cause):
    (tmp_path / "table.csv").write_text("mine")
    assert cause in json.loads(cli(*STUDY, *words, "--json", status=2).stdout)["error"]
    assert {path.name for path in tmp_path.iterdir()} == {"data.npz", "table.csv"}


def test_overwrite_keeps_the_old_study_until_a_new_run_is_timed(tmp_path, cli, cli_json):
    def files():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    folder = write_study(tmp_path / "study", {1: [10], 2: [5]})
    (folder / "report.html").write_text("old")
    before = files()
    refusing = script(tmp_path, "exit 3")
    assert "The study stops" in cli(*STUDY, "--overwrite", "--ranks", 1, "--launcher", refusing, status=1).stderr
    assert files() == before
    assert cli_json(*STUDY, "--overwrite", "--ranks", 1)["model"] == "bayes"
    assert len(kept(tmp_path)) == 2 and not kept(tmp_path) & set(before)


def test_a_study_does_not_write_over_its_data(tmp_path, cli):
    (tmp_path / "table.csv").write_text(text := "x,label\n" + "".join(f"{x},{'ab'[x % 2]}\n" for x in range(20)))
    assert "also an input" in cli("study", "bayes", "table.csv", "--out", ".", "--overwrite", status=2).stderr
    assert (tmp_path / "table.csv").read_text() == text
