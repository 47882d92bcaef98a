"""Whole commands, from a cold process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from experiments.benchmark.harness import Row, interleave, timed

FASHION = Path("/usr/share/datasets/fashion-mnist")
PROGRAM = [sys.executable, "-m", "parallel_nn"]
EPOCHS = "5"
"""The fewest with which the recipe reaches 87%."""


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        train = [*PROGRAM, "train", "elman", "--out", f"{folder}/run.h5", "--overwrite", "--json"]
        brief = [*train, "digits", "--epochs", "1", "-n", "2"]
        seconds = interleave({"help": timed(lambda: _run([*train, "--help"])), "cached": lambda: _first_step(brief)})
        yield Row("`train elman --help`", seconds["help"], {"limit": 0.3}, 1)
        yield Row("first step on 2 ranks, kernels cached", seconds["cached"], {"limit": 2}, 1)
        cold = _first_step(brief, PARALLEL_NN_CACHE=f"{folder}/kernels")
        yield Row("first step on 2 ranks, compiling", cold, {"limit": 20}, 1, "one run")
        if FASHION.is_dir():
            yield _to_accuracy(train, folder)


def _to_accuracy(train: list[str], folder: str) -> Row:
    images, test = (str(FASHION / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    script = [sys.executable, "-m", "experiments.benchmark.contestants.fashion_script", str(FASHION), EPOCHS, folder]
    runs = {
        "ours": lambda: json.loads(_run([*train, images, "--test", test, "--epochs", EPOCHS]))["test_accuracy"],
        "JAX, threads": lambda: float(_run(script)),
        "JAX, shard_map": lambda: float(_run(script, XLA_FLAGS="--xla_force_host_platform_device_count=2")),
    }
    scores: dict[str, float] = {}
    seconds = interleave({name: timed(lambda name=name: scores.update({name: runs[name]()})) for name in runs}, 3)
    remark = "; ".join(f"{name} {score:.1%}" for name, score in scores.items())
    return Row(f"Fashion-MNIST, {EPOCHS} epochs, whole command", seconds.pop("ours"), seconds, 3, remark)


def _run(command: list[str], **variables: str) -> str:
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True).stdout


def _first_step(command: list[str], **variables: str) -> float:
    """Seconds until the first line of progress, which comes a few milliseconds after the first step."""
    began = time.perf_counter()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, text=True, **pipes) as job:
        return next(time.perf_counter() - began for line in job.stderr if line.startswith("step"))
