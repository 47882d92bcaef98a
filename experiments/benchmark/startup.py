"""Whole commands, from a cold process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from experiments.benchmark.harness import Row, interleave, timed

PROGRAM = [sys.executable, "-m", "parallel_nn"]

PREDICTING = """
import sys, numpy as np, torch
x = torch.from_numpy(np.load(sys.argv[2])["x"])
rnn, out = torch.nn.RNN(32, 128, batch_first=True), torch.nn.Linear(128, 10)
with torch.inference_mode():
    answers = torch.cat([out(rnn(batch.float())[1][0]).argmax(1) for batch in x.split(256)])
np.savetxt(sys.argv[3], np.c_[np.arange(len(x)), answers], "%d", ",")
"""
RECALLING = """
import sys, h5py, numpy as np
basis, x = h5py.File(sys.argv[1])["weights/basis"][:], np.load(sys.argv[2])["x"]
own = (basis**2).sum(axis=0)
for probes in np.array_split(x.reshape(len(x), -1), len(x) // 1024 + 1):
    before, states = None, probes.astype(np.float32)
    while not np.array_equal(before, states):
        before, states = states, np.copysign(np.float32(1), states @ basis.T @ basis - own * states)
    probes[:] = states
np.savez(sys.argv[3], x=x)
"""
USES = [
    ("elman", "predict", "answers.csv", "a PyTorch script", PREDICTING),
    ("hopfield", "recall", "restored.npz", "a NumPy script", RECALLING),
]


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        train = [*PROGRAM, "train", "elman", "--out", f"{folder}/run.h5", "--overwrite", "--json"]
        brief = [*train, "digits", "--epochs", "1", "-n", "2"]
        seconds = interleave({"help": timed(lambda: _run([*train, "--help"])), "cached": lambda: _first_step(brief)})
        yield Row("`train elman --help`", seconds["help"], {"limit": 0.3}, 1)
        yield Row("first step on 2 ranks, kernels cached", seconds["cached"], {"limit": 2}, 1)
        cold = _first_step(brief, PARALLEL_NN_CACHE=f"{folder}/kernels")
        yield Row("first step on 2 ranks, compiling", cold, {"limit": 20}, 1, "one run")
        yield from _answers(Path(folder))


def _answers(folder: Path) -> Iterator[Row]:
    rng, data, run = np.random.default_rng(0), str(folder / "probes.npz"), str(folder / "run.h5")
    stored = rng.choice(np.int8([-1, 1]), (200, 32, 32))
    np.savez(folder / "stored.npz", x=stored, y=np.arange(200) % 10)
    for model, command, out, peer, script in USES:
        _run([*PROGRAM, "train", model, str(folder / "stored.npz"), "--out", run, "--overwrite"])
        for count in (10, 50_000):
            np.savez(data, x=stored[np.arange(count) % 200] * rng.choice(np.int8([-1, *[1] * 9]), (count, 32, 32)))
            ours = [*PROGRAM, command, run, data, "--out", str(folder / out), "--overwrite"]
            theirs = [sys.executable, "-c", script, run, data, str(folder / out)]
            seconds = interleave({"ours": timed(partial(_run, ours)), peer: timed(partial(_run, theirs))}, 3)
            yield Row(f"`{command}`, {model}, {count:,} images of 32x32", seconds.pop("ours"), seconds)


def _run(command: list[str], **variables: str) -> str:
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True).stdout


def _first_step(command: list[str], **variables: str) -> float:
    """Seconds until the first line of progress, which comes a few milliseconds after the first step."""
    began = time.perf_counter()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, text=True, **pipes) as job:
        return next(time.perf_counter() - began for line in job.stderr if line.startswith("step"))
