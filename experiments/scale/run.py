"""Memory, mapped data and a slow rank, on copies of Fashion-MNIST. Linux only.

python -m experiments.scale.run [memory] [mapping] [slow_rank]
"""

import json
import resource
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from parallel_nn.data.loading import load_training
from parallel_nn.settings.data import DataSettings
from parallel_nn.storage.runs import read_run
from tests.processes import PROGRAM, Job, mpiexec, run_cli

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
CAP = 500_000_000
HALF_SPEED = """
import os, time
if os.environ.get("PMI_RANK") == "1":
    from parallel_nn.models.elman.model import Elman
    usual = Elman.partial
    def partial(self, batch, out):
        began = time.perf_counter()
        usual(self, batch, out)
        until = 2 * time.perf_counter() - began
        while time.perf_counter() < until:
            pass
    Elman.partial = partial
"""


def words(data: Path, *more: object) -> list[object]:
    return ["train", "elman", data, "--epochs", 1, "--out", data.with_name("run.h5"), "--overwrite", "--json", *more]


def peaks(data: Path, ranks: int) -> tuple[list[float], float]:
    """Each rank's peak resident megabytes, and the job's seconds."""
    found, began = dict.fromkeys(range(ranks), 0.0), time.perf_counter()
    with Job([*mpiexec(ranks), *PROGRAM, *words(data)], data.parent) as job:
        job.wait_for(lambda: len(job.ranks()) == ranks)
        processes = job.ranks()
        while job.process.poll() is None:
            for rank, process in processes.items():
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    found[rank] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
            time.sleep(0.05)
        assert job.process.returncode == 0, job.output
    return list(found.values()), time.perf_counter() - began


def copies(folder: Path, x: np.ndarray, y: np.ndarray, count: int) -> Path:
    np.savez(path := folder / f"{count}.npz", x=np.tile(x, (count, 1, 1)), y=np.tile(y, count))
    return path


def prepared(path: Path) -> Path:
    run_cli("prepare", path, "--out", path.with_suffix(".h5"))
    return path.with_suffix(".h5")


def capped() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def memory(folder: Path, x: np.ndarray, y: np.ndarray) -> None:
    twenty = copies(folder, x, y, 20)
    for data in (twenty, prepared(twenty)):
        slave = max(peaks(data, 4)[0][1:])
        print(
            f"20 copies as {data.suffix}, 4 ranks: a slave's peak is {slave:.0f} MB, its share {5 * x.nbytes / 1e6:.0f}"
        )
    for count in (1, 10):
        sizes, seconds = peaks(copies(folder, x, y, count), 2)
        print(f"{count} x Fashion-MNIST, 2 ranks, one epoch: {seconds:.1f} s, {sum(sizes):.0f} MB in all")


def mapping(folder: Path, x: np.ndarray, y: np.ndarray) -> None:
    large = copies(folder, x, y, 43)
    mapped, done = prepared(large), []
    for _ in range(2):
        for data, limit in ((large, None), (mapped, capped)):
            done.append(json.loads(run_cli(*words(data), under=mpiexec(2), preexec_fn=limit, timeout=600).stdout))
    rates = [statistics.mean(run["patterns_per_second"] for run in done[first::2]) for first in (0, 1)]
    same = len({run["weights_sha256"] for run in done}) == 1
    print(f"{43 * x.nbytes / 1e6:.0f} MB mapped under a cap of {CAP / 1e6:.0f} MB a rank: {rates[1] / rates[0]:.0%} of")
    print(f"  the in-memory rate; same weights: {same}")


def slow_rank(folder: Path, x: np.ndarray, y: np.ndarray) -> None:
    data = copies(folder, x, y, 1)
    (folder / "sitecustomize.py").write_text(HALF_SPEED)
    slow, epochs, digests = {"PYTHONPATH": str(folder)}, {}, set()
    cases = {"healthy": ([], {}), "slow": (["--no-balance"], slow), "slow, balanced": ([], slow)}
    for name, (options, variables) in [*cases.items()] * 3:
        run_cli(*words(data, "--epochs", 5, "--lanes", 16, "-n", 2, *options), env=variables)
        run = read_run(folder / "run.h5")
        epochs.setdefault(name, []).append([epoch["seconds"] for epoch in run.log.history[1:]])
        digests.add(run.weights_sha256)
    for name in list(cases)[1:]:
        ratios = np.median(epochs[name], axis=0) / np.median(epochs["healthy"])
        print(f"{name}: epochs 2 to 5 take {', '.join(f'{ratio:.2f}' for ratio in ratios)} times the healthy time")
    print(f"  same weights: {len(digests) == 1}")


if __name__ == "__main__":
    source = load_training(str(FASHION), DataSettings(), "classify", 0).train
    for part in (memory, mapping, slow_rank):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch), source.x, source.targets)
