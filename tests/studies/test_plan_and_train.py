"""What `plan` prints is what `train` does. The studies' launches run in this process, on one rank."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from parallel_nn.cli.app import run_command
from parallel_nn.cluster import running
from parallel_nn.reports import studies
from parallel_nn.storage.runs import read_run
from parallel_nn.studies.measure import calibration, runner, tasks

FOLDERS = Path(__file__).parent / "folders"
RELEASED_DATA = Path(__file__).parents[1] / "released/data"
STUDY = "--out", "study", "--ranks", 1, "--repeats", 1


@pytest.fixture
def answer(capsys, monkeypatch, tmp_path):
    here = SimpleNamespace(run=lambda task, last: running.run(task, running.Placement(1)))
    monkeypatch.setattr(runner, "LaunchedJob", lambda *_, **__: nullcontext(here))
    monkeypatch.setattr(runner, "usable_cores", lambda: 1)
    monkeypatch.setattr(studies, "write_study_files", lambda *_: None)
    monkeypatch.setattr(calibration, "SHARE_SECONDS", 0.001)
    monkeypatch.setattr(tasks, "LEAST_SECONDS", 0.0)
    monkeypatch.chdir(tmp_path)
    chance, labels = np.random.default_rng(0), np.arange(240) % 3
    x = chance.integers(0, 256, (3, 6, 6))[labels] + chance.normal(0, 90, (240, 6, 6))
    np.savez("data.npz", x=x.clip(0, 255).astype(np.uint8), y=labels)

    def printed(*words, status=0):
        assert run_command([*map(str, words), "--json"]) == status, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return printed


def trained(answer, model, options, data="data.npz"):
    """Ranks change no step, so one does for all."""
    return answer("train", model, data, "--out", "run.h5", "--overwrite", *options, "-n", 1)


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("elman --hidden 8 --steps 4 --holdout 0.25", ["", "--batch 64 --lanes 16", "--epochs 3", "--blocks 2"]),
        ("elman --hidden 8 --optimizer adam --epochs 2 --partition neurons", ["", "--blocks 8", "--lanes 2"]),
        ("elman --hidden 8 --epochs 2 --weak", [""]),
        ("elman --hidden 8 --epochs 2 --ensemble 2 --validation 0.2", ["", "--batch 32"]),
        ("hopfield --phase store", ["", "--lanes 8", "--blocks 2"]),
        ("hopfield --rule storkey", [""]),
        ("synergetic", ["", "--lanes 2"]),
        ("linear", [""]),
        ("linear --rule piecewise --epochs 3", ["", "--epochs 2"]),
        ("bayes --covariance diagonal", ["", "--lanes 4"]),
    ],
)
def test_the_options_of_a_plan_train_for_the_steps_that_it_priced(answer, line, changes):
    model, *options = line.split()
    answer("study", model, "data.npz", *options, *STUDY)
    for change in changes:
        plan = answer("plan", "study", "--max-ranks", 8, *change.split())
        run = trained(answer, model, plan["options"])
        assert [run[key] for key in ("steps", "lanes", "patterns")] == [
            plan[key] for key in ("steps", "lanes", "patterns")
        ]
        assert plan["options"][-2:] == ["-n", str(plan["optimal_ranks"])] and plan["startup_seconds"] > 0
        assert all(low < each["seconds"] < high for each in plan["points"] for low, high in [each["seconds_range"]])


def test_a_forecast_is_planned_with_the_options_that_read_its_series(answer):
    tides = RELEASED_DATA / "tides.csv"
    answer("study", "elman", tides, "--task", "forecast", "--target", "level", "--window", 6, "--epochs", 2, *STUDY)
    plan = answer("plan", "study", "--batch", 8)
    assert trained(answer, "elman", plan["options"], tides)["steps"] == plan["steps"]


def test_another_batch_gets_the_defaults_that_train_gives_it(answer):
    answer("study", "elman", "data.npz", "--hidden", 8, "--preset", "paper", "--steps", 4, *STUDY)
    usual, larger = answer("plan", "study"), answer("plan", "study", "--batch", 120)
    plain = trained(answer, "elman", ["--hidden", 8, "--preset", "paper", "--batch", 120])
    assert (larger["epochs"], larger["steps"], larger["lanes"]) == (plain["epochs"], plain["steps"], plain["lanes"])
    assert larger["epochs"] != usual["epochs"] and "was not measured" in " ".join(larger["warnings"])


def test_the_way_to_a_target_is_the_shortest_whole_training_and_its_options_repeat_it(answer):
    words = "study", "elman", "data.npz", "--hidden", 8, "--steps", 4, "--target-accuracy", 0.9, "--batch", "16,96"
    study = answer(*words, *STUDY)
    assert [each["batch"] for each in study["target"]["batches"]] == [16, 96]
    plans = {batch: answer("plan", "study", "--batch", batch) for batch in (16, 96)}
    for found in study["target"]["batches"]:
        plan, (trial,) = plans[found["batch"]], (each for each in found["trials"] if each["epochs"] == found["epochs"])
        run = trained(answer, "elman", plan["options"])
        assert (run["weights_sha256"], run["steps"]) == (trial["weights_sha256"], plan["steps"])
        assert run["test_accuracy"] >= 0.9 and found["epochs"] > 1
        assert trained(answer, "elman", [*plan["options"], "--epochs", found["epochs"] - 1])["test_accuracy"] < 0.9
    both = answer("plan", "study")
    assert both["seconds"] == both["target"]["soonest"]["seconds"] == min(plan["seconds"] for plan in plans.values())
    assert both["target"]["cheapest"]["core_hours"] == min(
        each["core_hours"] for plan in plans.values() for each in plan["points"]
    )
    assert answer("plan", "study", "--epochs", 1)["target"] is None

    kept = set(Path("study/measurements").iterdir())
    assert answer(*words, *STUDY)["target"] == study["target"] and set(Path("study/measurements").iterdir()) == kept


def test_a_target_that_is_not_reached_is_said_and_recommends_no_batch(answer):
    words = "--hidden", 2, "--epochs", 1, "--target-accuracy", 1, "--batch", "64,96"
    study = answer("study", "elman", "data.npz", *words, *STUDY)
    assert study["target"]["soonest"] is None and "Batch 96 did not reach 100.0%" in " ".join(study["warnings"])
    assert answer("plan", "study")["batch"] == 64


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("elman --batch 16,32", "Add --target-accuracy"),
        ("elman --target-accuracy 88", "at most 1"),
        ("bayes --target-accuracy 0.5", "learns in batches"),
        ("hopfield --phase recall --weak", "Leave out --weak"),
    ],
)
def test_what_cannot_be_measured_is_refused(answer, line, cause):
    model, *options = line.split()
    assert cause in answer("study", model, "data.npz", *options, *STUDY, status=2)["error"]


def test_a_folder_of_version_0_1_0_plans_and_takes_further_points_with_its_own_defaults(answer):
    """Made by that version, with `study elman glyphs --hidden 6,5 --epochs 8 --ranks 2 --repeats 1`."""
    shutil.copytree(FOLDERS / "format-1", "study")
    glyphs = RELEASED_DATA / "glyphs"
    for change in [(), ("--batch", 4, "--lanes", 4, "--epochs", 3)]:
        plan = answer("plan", "study", *change)
        assert trained(answer, "elman", plan["options"], glyphs)["steps"] == plan["steps"]
        assert read_run(Path("run.h5")).settings.optimizer == "adam"
    study = answer("study", "elman", glyphs, "--hidden", "6,5", "--epochs", 8, *STUDY[:-1], 2)
    assert [(point["ranks"], point["repeats"]) for point in study["points"]] == [(1, 2), (2, 1)]
    assert study["identical_weights"]


def test_a_folder_of_format_2_gives_its_target(answer):
    """From `study elman glyphs --hidden 6 --holdout 0.5 --target-accuracy 0.6 --batch 3,9 --ranks 2 --repeats 1`."""
    plan = answer("plan", FOLDERS / "format-2")
    run = trained(answer, "elman", plan["options"], RELEASED_DATA / "glyphs")
    assert [each["batch"] for each in plan["target"]["batches"]] == [3, 9]
    assert (run["steps"], run["patterns"]) == (plan["steps"], 9)
