"""The largest rank's peak memory while Hopfield networks store and recall large images on 2 ranks. Linux only.

Usage: python experiments/large_memories/run.py orl-faces caltech101-vehicles
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

LARGE = [
    "",
    "--rule hebb",
    "--rule hebb --partition neurons",
    "--rule centred",
    "--rule storkey",
    "--rule perceptron --epochs 3",
    "--rule dense",
]


def measured(*words: str) -> tuple[dict, str]:
    """A command's result, and the highest resident size that any of its processes reached, or else its message."""
    command, peak = [sys.executable, "-m", "parallel_nn", *words, "-n", "2", "--json"], 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(command, stdout=out, stderr=errors, stdin=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):  # a process may end at any moment
                for each in [process, *process.children(recursive=True)]:
                    peak = max(peak, int(Path(f"/proc/{each.pid}/status").read_text().split("VmHWM:")[1].split()[0]))
            time.sleep(0.02)
        out.seek(0), errors.seek(0)
        return ({}, errors.read().strip()) if process.returncode else (json.load(out), f"{peak * 1024 / 1e9:.2f}")


def main(faces: str, photographs: str) -> None:
    cases = [(faces, "128x128", options) for options in LARGE]
    cases += [(photographs, "400x200", options) for options in ("", "--rule dense", "--rule hebb")]
    print("| Size | Options | Rule | Storing, GB | Recall, GB | Exact from 10% flips |\n|---|---|---|---|---|---|")
    for images, size, options in cases:
        with tempfile.TemporaryDirectory() as folder:
            run = f"{folder}/run.h5"
            trained, storing = measured("train", "hopfield", images, "--size", size, *options.split(), "--out", run)
            if not trained:
                print(f"\n{size} {options}: {storing}")
                continue
            found, recalling = measured("recall", run, images, "--noise", "0.1")
            cells = [size, options or "defaults", trained["rule"], storing, recalling, f"{found['exact_fraction']:.1%}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
