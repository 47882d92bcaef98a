"""Elman training and prediction beside PyTorch, DDP, JAX and NumPy, and beside a large sgemm."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from experiments.benchmark.contestants.serving import ONE_CALLS, Contestant
from experiments.benchmark.harness import REPEATS, Row, interleave
from experiments.benchmark.shapes import NAMED, Shape, random_shapes
from parallel_nn.cluster.launch.environment import ONE_THREAD
from parallel_nn.cluster.launch.mpiexec import local_launcher

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma", "OPENBLAS_CORETYPE": "Haswell"}
CLOSE_REPEATS = 15
"""For ratios whose target lies within the noise of the usual number."""
SGEMM = Shape("sgemm", 1, 1, 2048, 2, 1)
FRAMEWORKS = ("PyTorch, 1 thread", "PyTorch, 2 threads", "DDP", "JAX, threads", "JAX, shard_map")


class Field(ExitStack):
    """The contestants, each started when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        meeting = Path(self.enter_context(tempfile.TemporaryDirectory()), "ddp")
        self._started: dict[str, Contestant] = {}
        self._starts = {
            "1 rank": lambda: Contestant("ours", **ONE_THREAD),
            "2 ranks": lambda: Contestant("ours", "mpi", launcher=[*local_launcher(), "-n", "2"], **ONE_THREAD),
            "1 rank, AVX2": lambda: Contestant("ours", **ONE_THREAD, **AVX2),
            "PyTorch, 1 thread": lambda: Contestant("with_torch", "threads", "1"),
            "PyTorch, 2 threads": lambda: Contestant("with_torch", "threads", "2"),
            "DDP": lambda: Contestant("with_torch", "ddp", str(meeting), **ONE_THREAD),
            "JAX, threads": lambda: Contestant("with_jax"),
            "JAX, shard_map": lambda: Contestant("with_jax", XLA_FLAGS="--xla_force_host_platform_device_count=2"),
            "NumPy": lambda: Contestant("with_numpy"),
            "sgemm": lambda: Contestant("with_numpy", **ONE_THREAD),
            "sgemm, AVX2": lambda: Contestant("with_numpy", **ONE_THREAD, **AVX2),
        }

    def race(
        self, shape: Shape, work: str, names: list[str], finalists: int | None = None, repeats: int = REPEATS
    ) -> dict[str, float]:
        """Median seconds a turn. With `finalists`, only so many frameworks go on after a trial round."""
        for name in names:
            if name not in self._started:
                self._started[name] = self.enter_context(self._starts[name]())
            self._started[name].prepare(*((SGEMM, "sgemm") if name.startswith("sgemm") else (shape, work)))
        if finalists:
            ranking = sorted((name for name in names if name in FRAMEWORKS), key=lambda name: self._started[name]())
            names = [name for name in names if name not in ranking[finalists:]]
        return interleave({name: self._started[name] for name in names}, repeats)


def rows(data: Path | None) -> Iterator[Row]:
    """The five named shapes, in seconds a training step."""
    ratios = []
    with Field() as field:
        for shape in NAMED:
            seconds = _steps(field, shape, [*FRAMEWORKS, "NumPy"])
            row = _row(f"train {shape}", seconds, 1.5 if shape.name == "whole" else 2)
            ratios.append(row.ratio)
            yield row
            if shape.name in ("rows", "photo", "wide"):
                one, two = field.race(shape, "train", ["1 rank", "2 ranks"], repeats=CLOSE_REPEATS).values()
                steps = shape.patterns / shape.batch
                yield Row(f"{shape.name}: 2 ranks against 1", two / steps, {"1 rank": one / steps}, 1.8)
    yield _mean("geometric mean of the five shapes", ratios, 3)


def random_rows(data: Path | None) -> Iterator[Row]:
    """Twenty shapes drawn from the seed in $BENCHMARK_SEED."""
    seed, ratios = int(os.environ.get("BENCHMARK_SEED", "0")), []
    with Field() as field:
        for shape in random_shapes(seed):
            row = _row(f"train {shape}", _steps(field, shape, [*FRAMEWORKS, "NumPy"], finalists=2), 1.3)
            ratios.append(row.ratio)
            yield row
    yield _mean(f"geometric mean of the random shapes (seed {seed})", ratios, 2.5)


def variant_rows(data: Path | None) -> Iterator[Row]:
    """Each rule, activation, task and partition, on the shape `rows`."""
    variants = {
        "Elman's rule": {"rule": "elman"},
        "logistic": {"activation": "logistic"},
        "ReLU": {"activation": "relu"},
        "regression": {"task": "regress"},
        "forecast": {"task": "forecast", "classes": NAMED[1].inputs, "images": False},
        "mixed lengths": {"mixed": True},
        "dropout (ours only)": {"options": {"dropout": 0.2}},
        "two layers": {"layers": 2},
        "two layers as a pipeline": {"layers": 2, "options": {"partition": "layers"}},
        "neuron blocks": {"options": {"partition": "neurons"}},
        "grid": {"options": {"partition": "grid"}},
    }
    with Field() as field:
        for name, changes in variants.items():
            shape = replace(NAMED[1], **changes)
            in_torch = shape.rule == "bptt" and shape.activation != "logistic"
            peers = [peer for peer in FRAMEWORKS if in_torch or "JAX" in peer]
            yield _row(f"train rows, {name}", _steps(field, shape, peers, finalists=2), None)


def peak_rows(data: Path | None) -> Iterator[Row]:
    """One rank's step beside the time that its flops would take at one thread's sgemm rate."""
    with Field() as field:
        for suffix, target in (("", 0.85), (", AVX2", 0.75)):
            for shape in NAMED[1:4]:
                names = [f"1 rank{suffix}", f"sgemm{suffix}"]
                ours, product = field.race(
                    shape, "train", names, repeats=CLOSE_REPEATS if not suffix else REPEATS
                ).values()
                rate, step = 2 * SGEMM.hidden**3 / product, ours * shape.batch / shape.patterns
                remark = f"{shape.flops / step / 1e9:.0f} against {rate / 1e9:.0f} Gflop/s"
                yield Row(f"{shape.name}: one rank{suffix}", step, {"sgemm": shape.flops / rate}, target, remark)


def prediction_rows(data: Path | None) -> Iterator[Row]:
    """`ElmanClassifier.predict`, in seconds a pattern."""
    with Field() as field:
        for shape in NAMED:
            seconds = field.race(shape, "predict", ["1 rank", *(name for name in FRAMEWORKS if name != "DDP")], 2)
            each = {name: value / shape.patterns for name, value in seconds.items()}
            yield Row(f"predict {shape.name}, {shape.patterns} patterns", each.pop("1 rank"), each, 2)
            seconds = field.race(shape, "one", ["1 rank", *FRAMEWORKS[:2]])
            each = {name: value / ONE_CALLS for name, value in seconds.items()}
            yield Row(f"predict {shape.name}, one pattern", each.pop("1 rank"), each, 5)


def _steps(field: Field, shape: Shape, peers: list[str], finalists: int | None = None) -> dict[str, float]:
    seconds = field.race(shape, "train", ["1 rank", "2 ranks", *peers], finalists)
    return {name: value * shape.batch / shape.patterns for name, value in seconds.items()}


def _row(case: str, seconds: dict[str, float], target: float | None) -> Row:
    """Like the peers, we get the better of our two ways to use the cores."""
    best = min(("1 rank", "2 ranks"), key=seconds.__getitem__)
    remark = best + (f"; {seconds['NumPy'] / seconds[best]:.1f}x NumPy" if "NumPy" in seconds else "")
    return Row(case, seconds[best], {name: seconds[name] for name in FRAMEWORKS if name in seconds}, target, remark)


def _mean(case: str, ratios: list[float], target: float) -> Row:
    return Row(case, 1.0, {"": statistics.geometric_mean(ratios)}, target)
