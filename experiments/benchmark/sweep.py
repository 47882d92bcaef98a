"""A search of 48 trials on the farm: beside one rank, beside its peers, and emulated on 32 ranks."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from experiments.benchmark.contestants.searching import FIXED, FOLDS
from experiments.benchmark.harness import Row, interleave, timed
from parallel_nn.cluster import running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.farm.dealing import farming
from parallel_nn.settings.words import option_words

GRID = {"hidden": [128, 96, 64], "learning_rate": [0.001, 0.002, 0.004, 0.008], "weight_decay": [0, 0.01, 0.1, 0.3]}
"""The longest trials come first, which suits the peers."""
EPOCHS, TRIALS = 30, 48
EMULATED_RANKS, WAITS_A_RANK = 32, 8


def rows(data: Path | None, epochs: int = EPOCHS, repeats: int = 3) -> Iterator[Row]:
    from sklearn.datasets import load_digits

    printed: dict[str, list[dict[str, float]]] = {}

    def run(name: str, command: list[str]) -> None:
        done = subprocess.run([sys.executable, "-m", *command], capture_output=True, check=True)
        printed.setdefault(name, []).append(json.loads(done.stdout))

    with tempfile.TemporaryDirectory() as folder:
        digits, source = load_digits(), f"{folder}/digits.npz"
        np.savez(source, x=digits.images.astype(np.float32), y=digits.target)
        options = FIXED | {"epochs": epochs, "folds": FOLDS, "halving": False, "overwrite": True, "json": True}
        ours = ["parallel_nn", "sweep", "elman", source, "--out", f"{folder}/sweep", *option_words(options)]
        ours += [str(word) for name, values in GRID.items() for word in ("--vary", name, *values)]
        commands = {"one": [*ours, "-n", "1"], "two": [*ours, "-n", "2"]}
        for peer in ("GridSearchCV", "PyTorch"):
            commands[peer] = [
                "experiments.benchmark.contestants.searching",
                peer,
                source,
                str(epochs),
                json.dumps(GRID),
            ]
        seconds = interleave({name: timed(partial(run, name, words)) for name, words in commands.items()}, repeats)
    one, two = (statistics.median(each["farm_seconds"] for each in printed[name][1:]) for name in ("one", "two"))
    yield Row(
        f"{TRIALS} trials on 2 ranks, first to last", two, {"one rank": one}, 1.85, f"{one / TRIALS:.2f} s a trial"
    )
    for peer, target in (("GridSearchCV", 1), ("PyTorch", 5)):
        scores = " against ".join(f"{printed[name][-1]['validation_score']:.1%}" for name in ("two", peer))
        yield Row(
            f"{TRIALS} trials, whole command", seconds["two"], {peer: seconds[peer]}, target, f"best score {scores}"
        )
    yield emulated()


def emulated() -> Row:
    """Waits of 0.05 to 1 s, whose lengths the master knows only to within a factor of 1.5."""
    random = np.random.default_rng(0)
    waits = np.exp(random.uniform(np.log(0.05), 0, EMULATED_RANKS * WAITS_A_RANK))
    tasks = list(zip(waits.tolist(), (waits * 1.5 ** random.uniform(-1, 1, len(waits))).tolist(), strict=True))
    seconds = running.run(partial(_farm_waits, tasks), running.Placement(EMULATED_RANKS))
    case = f"emulated: {len(tasks)} timed waits on {EMULATED_RANKS} ranks"
    return Row(case, seconds, {"perfect sharing": waits.sum() / EMULATED_RANKS}, 0.9, "the ratio is the efficiency")


def _farm_waits(tasks: list[tuple[float, float]], team: Team) -> float:
    return farming(team, _wait, lambda farm: max(done.ended for done in farm.each(tasks, lambda task: task[1])))


def _wait(task: tuple[float, float], team: Team) -> None:
    time.sleep(task[0])
