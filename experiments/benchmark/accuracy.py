"""Time to a good model: Fashion-MNIST to 88% beside PyTorch and JAX, and the UCR sample beside MiniRocket."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from experiments.benchmark.contestants.fashion import Recipe
from experiments.benchmark.harness import Row

FASHION = Path("/usr/share/datasets/fashion-mnist")
SEEDS = range(3)
MUON = Recipe("muon", 2, 512, 0.00996)
"""Our defaults, with the fewest epochs that reach 88%."""
ADAMW = Recipe("adam", 3, 128, 0.004), Recipe("adam", 2, 32, 0.003, decay=0, radius=0.5)
"""The quickest recipes found with which AdamW takes the same network to 88%."""
TUNED = "--epochs 1 --batch 96 --learning-rate 0.012 --weight-decay 0 --radius 0.5"
"""Ours, found by the same search."""
FIRST_RECIPE = "--optimizer adam --readout both --precision float32 --lanes 16 --reduce tree"
"""The defaults of version 0.1.0."""
SCRIPTS = "experiments.benchmark.contestants."
PEERS = {
    "JAX, threads": (["-m", SCRIPTS + "fashion_jax"], {}),
    "JAX, shard_map": (["-m", SCRIPTS + "fashion_jax"], {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}),
    "PyTorch, 2 threads": (["-m", SCRIPTS + "fashion_torch"], {}),
    "DDP": (
        ["-m", "torch.distributed.run", "--nproc-per-node", "2", "-m", SCRIPTS + "fashion_torch"],
        {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
    ),
}

Figures = dict[str, float]


def fashion_rows(data: Path | None) -> Iterator[Row]:
    """Each peer first runs an epoch at each precision. The quickest then takes turns with us, a seed a round."""
    with tempfile.TemporaryDirectory() as folder:
        ours = partial(_ours, folder)
        options = {"ours": f"--epochs {MUON.epochs}", "tuned": TUNED, "Adam, as in 0.1.0": FIRST_RECIPE}
        runs = {name: partial(ours, words) for name, words in options.items()}

        def expected_seconds(way: tuple[str, Recipe]) -> float:
            return way[1].epochs * _peer(folder, way[0], replace(way[1], epochs=1), 0)["train_seconds"]

        for recipes in ([MUON], ADAMW):
            recipes = [replace(each, precision=precision) for each in recipes for precision in ("float32", "bfloat16")]
            name, recipe = min(itertools.product(PEERS, recipes), key=expected_seconds)
            label = f"{name}, {recipe.precision}, {recipe.optimizer}, batch {recipe.batch}"
            runs[label] = partial(_peer, folder, name, recipe)
        found = _rounds(runs)
    usual, tuned, (first, muon, adamw) = found.pop("ours"), found.pop("tuned"), found
    for ours, name, figure, case, target in (
        (usual, first, "train_seconds", "training, against all 10 epochs of Adam", 4),
        (usual, muon, "train_seconds", "training, against the same recipe", 2.5),
        (usual, adamw, "train_seconds", "training, against AdamW", 6),
        (tuned, adamw, "train_seconds", "training, tuned too, against AdamW", 6),
        (usual, muon, "command_seconds", "the whole command", 2),
    ):
        remark = f"ours {ours['test_accuracy']:.1%}, the peer {found[name]['test_accuracy']:.1%}"
        yield Row(f"Fashion-MNIST to 88%: {case}", ours[figure], {name: found[name][figure]}, target, remark)


def ucr_rows(data: Path | None) -> Iterator[Row]:
    """aeon pins its own libraries, so $AEON_PYTHON may name the interpreter of an environment that has it."""
    if data is None:
        return
    script = ["-m", SCRIPTS + "ucr", str(data / "ucr-sample")]
    aeon = os.environ.get("AEON_PYTHON", sys.executable)
    pythons = {"ours": sys.executable, "MiniRocket": aeon}
    found = _rounds(
        {name: lambda seed, name=name: _figures([pythons[name], *script, name, str(seed)]) for name in pythons}
    )
    ours, theirs = found.values()
    remark = f"ours {ours['accuracy']:.1%}, the peer {theirs['accuracy']:.1%}"
    yield Row("16 UCR sets: fit and score", ours["seconds"], {"MiniRocket": theirs["seconds"]}, 0.5, remark)
    yield Row("16 UCR sets: predict", ours["predict_seconds"], {"MiniRocket": theirs["predict_seconds"]}, 5)


def _rounds(runs: dict[str, Callable[[int], Figures]]) -> dict[str, Figures]:
    """Each contestant's median times and mean accuracy over the seeds."""
    rounds = [{name: run(seed) for name, run in runs.items()} for seed in SEEDS]
    return {
        name: {
            figure: (statistics.median if "seconds" in figure else statistics.mean)(
                each[name][figure] for each in rounds
            )
            for figure in rounds[0][name]
            if "seconds" in figure or "accuracy" in figure
        }
        for name in runs
    }


def _ours(folder: str, options: str, seed: int) -> Figures:
    images, test = (str(FASHION / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    command = ["train", "elman", images, "--test", test, "--out", f"{folder}/run.h5", "--overwrite", "--json"]
    return _figures([sys.executable, "-m", "parallel_nn", *command, "--seed", str(seed), *options.split()])


def _peer(folder: str, name: str, recipe: Recipe, seed: int) -> Figures:
    words, variables = PEERS[name]
    cache = {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    return _figures(
        [sys.executable, *words, str(FASHION), json.dumps(asdict(replace(recipe, seed=seed)))], **variables, **cache
    )


def _figures(command: list[str], **variables: str) -> Figures:
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout) | {"command_seconds": time.perf_counter() - began}
