"""Hopfield storing and recall beside NumPy and the `hopfieldnetwork` package.

NumPy runs on all cores and is given its patterns ready in float32. We start from int8, so our times include packing.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from experiments.benchmark.harness import Row, interleave, timed
from parallel_nn.cluster import running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.running import Placement
from parallel_nn.data.in_memory import from_arrays
from parallel_nn.jobs.prediction import loaded
from parallel_nn.jobs.recalling import recall
from parallel_nn.jobs.training import train
from parallel_nn.kernels.compiler import FEATURES
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.settings.hopfield import HopfieldSettings
from parallel_nn.storage.runs import Run

STORING = [(1024, 65_536), (4096, 8192)]
NEURONS, STORED, FLIPS, PROBES = 1024, 60, 0.2, 4096
PACKAGE_PROBES = 20
LONG_STORING, LONG_RECALL = (262_144, 4096), (400, 4096, 16_384)
"""Patterns, neurons and probes of jobs that take one rank over a second."""


def rows(data: Path | None) -> Iterator[Row]:
    for neurons, count in STORING:
        yield from _storing(bipolar(count, neurons))
    yield from _recalling(bipolar(STORED, NEURONS))
    yield from _second_rank()


def bipolar(count: int, neurons: int) -> Array:
    return np.random.default_rng(0).integers(0, 2, (count, neurons), np.int8) * np.int8(2) - np.int8(1)


def flipped(x: Array, share: float) -> Array:
    flips = np.tile(np.arange(x.shape[1]) < share * x.shape[1], (len(x), 1))
    return np.where(np.random.default_rng(1).permuted(flips, axis=1), -x, x)


def stored(x: Array, ranks: int | None = 1, rule: str = "hebb") -> Run:
    data = from_arrays(x, None, "store")
    return train("hopfield", HopfieldSettings(rule=rule), data, placement=Placement(ranks), review=False)


def _storing(x: Array) -> Iterator[Row]:
    floats = x.astype(np.float32)
    assert np.array_equal(stored(x).weights["matrix"], floats.T @ floats - len(x) * np.eye(x.shape[1]))
    seconds = interleave(
        {
            "one": lambda: stored(x).figures["train_seconds"],
            "two": lambda: stored(x, 2).figures["train_seconds"],
            "call": timed(partial(stored, x)),
            "NumPy": timed(lambda: floats.T @ floats),
        }
    )
    case, peers = f"Hebb: store {len(x):,} patterns of {x.shape[1]:,} neurons", {"float32 X.T @ X": seconds["NumPy"]}
    target = 4 if "+avx512vpopcntdq" in FEATURES else 2
    yield Row(f"{case}, one rank", seconds["one"], peers, target, "the default at this size; NumPy has both cores")
    yield Row(
        f"{case}, 2 ranks", seconds["two"], peers, remark="new processes, whose memory is touched for the first time"
    )
    yield Row(f"{case}, the whole call", seconds["call"], peers, remark="one rank, with its checks")


def _recalling(x: Array) -> Iterator[Row]:
    from hopfieldnetwork import HopfieldNetwork

    wanted = x[np.arange(PROBES) % len(x)]
    probes, floats = flipped(wanted, FLIPS), x.astype(np.float32)
    ready, weights = probes.astype(np.float32), floats.T @ floats - len(x) * np.eye(NEURONS, dtype=np.float32)
    model, package = loaded(stored(x)), HopfieldNetwork(NEURONS)
    package.train_pattern(x.T.astype(float))
    contestants: dict[str, Callable[[], Array]] = {
        "ours": lambda: recall(model, Patterns(probes))["x"],
        "hopfieldnetwork": lambda: np.array([_by_package(package, probe) for probe in probes[:PACKAGE_PROBES]]),
        "batched NumPy": partial(batched, lambda s: s @ weights, ready),
        "batched NumPy on factors": partial(batched, lambda s: (s @ floats.T) @ floats - len(x) * s, ready),
    }
    results = {name: call() for name, call in contestants.items()}
    exact = {name: (found == wanted[: len(found)]).all(axis=1).mean() for name, found in results.items()}
    totals = interleave({name: timed(call) for name, call in contestants.items()})
    seconds = {name: total / len(results[name]) for name, total in totals.items()}
    case = f"Hebb: recall a probe, {STORED} patterns of {NEURONS:,} neurons, {FLIPS:.0%} flips, one rank"
    for peer, target in [("hopfieldnetwork", 200), ("batched NumPy", 2), ("batched NumPy on factors", None)]:
        remark = f"exact: ours {exact['ours']:.0%}, the peer {exact[peer]:.0%}"
        yield Row(case, seconds["ours"], {peer: seconds[peer]}, target, remark)


def _second_rank() -> Iterator[Row]:
    """In ranks that are running already, as `study` times them."""
    for case, seconds in running.run(_long_jobs, Placement(2)).items():
        yield Row(f"Hebb: {case}, 2 ranks against 1", seconds["two"], {"1 rank": seconds["one"]}, 1.85)


def _long_jobs(team: Team) -> dict[str, dict[str, float]]:
    data, places = (
        from_arrays(bipolar(*LONG_STORING), None, "store"),
        {"one": Placement(1), "two": Placement(team=team)},
    )
    storing = partial(train, "hopfield", HopfieldSettings(rule="hebb"), data, review=False)
    x = bipolar(*LONG_RECALL[:2])
    recalling = partial(recall, loaded(stored(x)), Patterns(flipped(x[np.arange(LONG_RECALL[2]) % len(x)], FLIPS)))
    return {
        "store {:,} patterns of {:,} neurons".format(*LONG_STORING): interleave(
            {name: lambda place=place: storing(placement=place).log.seconds for name, place in places.items()}
        ),
        "recall {2:,} probes, {0} patterns of {1:,} neurons".format(*LONG_RECALL): interleave(
            {name: timed(partial(recalling, placement=place)) for name, place in places.items()}
        ),
    }


def _by_package(network: Any, probe: Array) -> Array:
    network.set_initial_neurons_state(probe.astype(float))
    network.update_neurons(0, "async", run_max=True)
    return network.S


def batched(fields: Callable[[Array], Array], probes: Array) -> Array:
    """Synchronous updates of the probes that still move."""
    states, moving = probes.copy(), np.arange(len(probes))
    for _ in range(20):
        before = states[moving]
        states[moving] = after = np.copysign(np.float32(1), fields(before))
        moving = moving[(after != before).any(axis=1)]
        if not len(moving):
            break
    return states
