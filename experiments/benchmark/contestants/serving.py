"""A contestant's process, from both sides. Each has its own threads and libraries, and is idle between its turns."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from experiments.benchmark.shapes import Shape

SHORT_TURN_SECONDS = 0.4

Turn = Callable[[], float | None]
"""Does the work once. It may return its own measure of the seconds that this took."""


def serve(prepare: Callable[[Shape, str], Turn], relay: Callable[[str], str] = str, speaks: bool = True) -> None:
    """Answer each line with a time. A line with a shape first prepares that; `relay` passes it to fellow processes."""
    while line := relay(sys.stdin.readline() if speaks else ""):
        if request := json.loads(line):
            turn = prepare(Shape(**request["shape"]), request["work"])
            needs_warming = False
        elif needs_warming:  # threads and caches have gone cold since the last turn
            turn()
        began = time.perf_counter()
        own_measure = turn()
        seconds = own_measure or time.perf_counter() - began
        needs_warming = own_measure is None and seconds < SHORT_TURN_SECONDS
        if speaks:
            print(seconds, flush=True)


class Contestant:
    def __init__(self, module: str, *words: str, launcher: Sequence[str] = (), **variables: str) -> None:
        command = [*launcher, sys.executable, "-m", f"experiments.benchmark.contestants.{module}", *words]
        pipe = subprocess.PIPE
        self._process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | variables)

    def __enter__(self) -> "Contestant":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.stdin.close()
        self._process.wait(60)

    def prepare(self, shape: Shape, work: str) -> None:
        """`work` is "train" (an epoch), "predict" (all patterns) or "one" (ONE_CALLS single patterns)."""
        self._ask({"shape": asdict(shape), "work": work})

    def __call__(self) -> float:
        return self._ask(None)

    def _ask(self, request: dict | None) -> float:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())


ONE_CALLS = 100
