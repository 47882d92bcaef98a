"""How `runs/` was made: run by version 0.1.0, in `data/`. Its files are never made again."""

import contextlib
import io
import json
import signal
from pathlib import Path
from unittest import mock

from cases import CHECKPOINTS, RUNS, questions

from parallel_nn import __version__
from parallel_nn.cli.app import run_command
from parallel_nn.models.elman.model import Elman

STOPPED = 75
FOLDER = Path("../runs")


def answer(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert run_command([*map(str, words), "--json"]) == 0
    return json.loads(printed.getvalue())


def stopping(model, total, step, update=Elman.update):
    update(model, total, step)
    if step == 4:
        signal.raise_signal(signal.SIGTERM)


assert __version__ == "0.1.0"
expected = {"answers": {}, "finished": {}}
for name, line in RUNS.items():
    answer("train", *line.split(), "-n", 1, "--out", path := FOLDER / f"{name}.h5")
    asked = {question: question.split() for question in questions(name)}
    expected["answers"][name] = {question: answer(words[0], path, *words[1:]) for question, words in asked.items()}
for name, line in CHECKPOINTS.items():
    figures = answer("train", *line.split(), "-n", 1, "--out", path := FOLDER / "unbroken.h5")
    path.unlink()
    expected["finished"][name] = {key: figures[key] for key in ("steps", "train_loss", "weights_sha256")}
    with mock.patch.object(Elman, "update", stopping):
        assert run_command(["train", *line.split(), "-n", "1", "--out", f"{FOLDER}/unfinished-{name}.h5"]) == STOPPED
(FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")
