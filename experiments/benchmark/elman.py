"""Elman training and prediction beside PyTorch, DDP, JAX and NumPy, and beside a large sgemm."""

import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from experiments.benchmark.contestants.serving import ONE_CALLS, Contestant
from experiments.benchmark.harness import REPEATS, SETTLING_SECONDS, Row, interleave
from experiments.benchmark.shapes import NAMED, Shape, random_shapes
from parallel_nn.cluster.launch.environment import ONE_THREAD
from parallel_nn.cluster.launch.mpiexec import local_launcher

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma", "OPENBLAS_CORETYPE": "Haswell"}
AVX512 = {"NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+avx512f,+avx512vl,+avx512bw,+avx512dq,-avx512bf16"}
CLOSE_REPEATS = 15
"""For ratios whose target lies within the noise of the usual number."""
SGEMM = Shape("sgemm", 1, 1, 2048, 2, 1)
FRAMEWORKS = ("PyTorch, 1 thread", "PyTorch, 2 threads", "DDP", "JAX, threads", "JAX, shard_map")
FINALISTS = 2
OURS = ["1 rank", "2 ranks"]
PRECISIONS = ("float32", "bfloat16")
SEED = int(os.environ.get("BENCHMARK_SEED", "0"))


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
        for (way, variables), precision in itertools.product({"AVX-512": AVX512, "AVX2": AVX2}.items(), PRECISIONS):
            self._starts[f"1 rank, {way}, {precision}"] = partial(Contestant, "ours", **ONE_THREAD, **variables)

    def race(self, shape: Shape, work: str, names: list[str], repeats: int = REPEATS) -> dict[str, float]:
        """Median seconds a turn. In training, only the FINALISTS of a trial at each precision go on."""
        precisions = PRECISIONS if work == "train" else PRECISIONS[:1]
        trials = {
            (name, precision): self.ready(name, replace(shape, precision=precision), work)()
            for name in names
            if name in FRAMEWORKS
            for precision in precisions
        }
        best = dict(sorted(trials, key=trials.__getitem__, reverse=True))  # each framework's quickest comes last
        field = {name: self.ready(name, shape, work) for name in names if name not in FRAMEWORKS}
        for name in sorted(best, key=lambda name: trials[name, best[name]])[:FINALISTS]:
            label = name if best[name] == "float32" else f"{name}, {best[name]}"
            field[label] = self.ready(name, replace(shape, precision=best[name]), work)
        return interleave(field, repeats)

    def ready(self, name: str, shape: Shape, work: str) -> Contestant:
        if name not in self._started:
            self._started[name] = self.enter_context(self._starts[name]())
        self._started[name].prepare(*((SGEMM, "sgemm") if name.startswith("sgemm") else (shape, work)))
        time.sleep(SETTLING_SECONDS)
        return self._started[name]


def rows(data: Path | None) -> Iterator[Row]:
    """The five named shapes, in seconds a training step."""
    with Field() as field:
        for shape, target in zip(NAMED, (6, 3, 2.5, 1.7, 2), strict=True):
            yield _row(f"train {shape}", _steps(field, shape, [*FRAMEWORKS, "NumPy"]), target)
            if shape.name in ("rows", "photo", "wide"):
                yield _two_ranks(field, shape, 1.8)


def short_rows(data: Path | None) -> Iterator[Row]:
    """The same shapes on float32 inputs in short epochs."""
    with Field() as field:
        for shape, target in zip((replace(shape, short=True) for shape in NAMED), (4, 2.5, 2, 1.6, 1.5), strict=True):
            yield _row(f"train {shape}, short epochs", _steps(field, shape, list(FRAMEWORKS)), target)
            if shape.name == "rows":
                yield _two_ranks(field, shape, 1.85)


def random_rows(data: Path | None) -> Iterator[Row]:
    """Twenty shapes drawn from the seed in $BENCHMARK_SEED."""
    with Field() as field:
        yield from _with_mean(field, random_shapes(SEED), f"the random shapes (seed {SEED})", 3.5)


def gated_rows(data: Path | None) -> Iterator[Row]:
    """Three named shapes and six random ones for each gated cell."""
    with Field() as field:
        for cell in ("gru", "lstm"):
            named = [replace(shape, cell=cell) for shape in NAMED if shape.name in ("small", "rows", "wide")]
            yield from _with_mean(field, named + random_shapes(SEED, 6, cell), f"the {cell} (seed {SEED})", 2.2)


def fallback_rows(data: Path | None) -> Iterator[Row]:
    """bfloat16 by plain multiply-adds beside float32, on one rank."""
    with Field() as field:
        for shape, way in itertools.product(NAMED[1:4], ("AVX-512", "AVX2")):
            ways = {each: field.ready(f"1 rank, {way}, {each}", _in(shape, each), "train") for each in PRECISIONS}
            plain, rounded = (seconds / shape.batches for seconds in interleave(ways).values())
            yield Row(f"{shape.name}: bfloat16 without the instruction, {way}", rounded, {"float32": plain}, 1 / 1.1)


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
            yield _row(f"train rows, {name}", _steps(field, shape, peers), None)


def peak_rows(data: Path | None) -> Iterator[Row]:
    """One rank's step beside the time that its flops would take at one thread's sgemm rate."""
    with Field() as field:
        for suffix, target in (("", 0.85), (", AVX2", 0.75)):
            for shape in NAMED[1:4]:
                names = [f"1 rank{suffix}", f"sgemm{suffix}"]
                ours, product = field.race(
                    _in(shape, "float32"), "train", names, repeats=CLOSE_REPEATS if not suffix else REPEATS
                ).values()
                rate, step = 2 * SGEMM.hidden**3 / product, ours / shape.batches
                remark = f"{shape.flops / step / 1e9:.0f} against {rate / 1e9:.0f} Gflop/s"
                yield Row(f"{shape.name}: one rank{suffix}", step, {"sgemm": shape.flops / rate}, target, remark)


def prediction_rows(data: Path | None) -> Iterator[Row]:
    """`ElmanClassifier.predict`, in seconds a pattern."""
    with Field() as field:
        for shape in NAMED:
            seconds = field.race(shape, "predict", ["1 rank", *(name for name in FRAMEWORKS if name != "DDP")])
            each = {name: value / shape.patterns for name, value in seconds.items()}
            yield Row(f"predict {shape.name}, {shape.patterns} patterns", each.pop("1 rank"), each, 2)
            seconds = field.race(shape, "one", ["1 rank", *FRAMEWORKS[:2]])
            each = {name: value / ONE_CALLS for name, value in seconds.items()}
            yield Row(f"predict {shape.name}, one pattern", each.pop("1 rank"), each, 5)


def _in(shape: Shape, precision: str) -> Shape:
    return replace(shape, options={"precision": precision})


def _with_mean(field: Field, shapes: list[Shape], name: str, target: float) -> Iterator[Row]:
    ratios = []
    for shape in shapes:
        row = _row(f"train {shape.cell}, {shape}", _steps(field, shape, list(FRAMEWORKS)), 1.6)
        ratios.append(row.ratio)
        yield row
    yield Row(f"geometric mean of {name}", 1.0, {"": statistics.geometric_mean(ratios)}, target)


def _two_ranks(field: Field, shape: Shape, target: float) -> Row:
    one, two = (turn / shape.batches for turn in field.race(shape, "train", OURS, CLOSE_REPEATS).values())
    return Row(f"{shape.name}: 2 ranks against 1", two, {"1 rank": one}, target)


def _steps(field: Field, shape: Shape, peers: list[str]) -> dict[str, float]:
    return {name: turn / shape.batches for name, turn in field.race(shape, "train", [*OURS, *peers]).items()}


def _row(case: str, seconds: dict[str, float], target: float | None) -> Row:
    """Like the peers, we get the better of our two ways to use the cores."""
    best = min(OURS, key=seconds.__getitem__)
    remark = best + (f"; {seconds['NumPy'] / seconds[best]:.1f}x NumPy" if "NumPy" in seconds else "")
    return Row(
        case, seconds[best], {name: seconds[name] for name in seconds if name.startswith(FRAMEWORKS)}, target, remark
    )
