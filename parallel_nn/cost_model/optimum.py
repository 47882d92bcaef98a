"""The best number of ranks: searched over the cost model, and in closed form."""

import math
from collections.abc import Mapping

from parallel_nn.cost_model.hardware import Wire
from parallel_nn.cost_model.timing import CostModel

EVERY_COUNT_UP_TO = 64
LOSING = 2.0
"""A count on several nodes that takes this many times the best one's time ends a search."""
EFFICIENT = 0.8
SHARDED_LATENCIES = 3
"""What each doubling of the ranks adds to a sharded step: a round in each of its three barriers."""


def curve(
    model: CostModel, max_ranks: int, cores_per_node: int, known: Mapping[int, float] | None = None
) -> dict[int, float]:
    """Predicted seconds for each of the `candidates`, of which some may be `known`."""
    counts, known = candidates(model, max_ranks, cores_per_node), known or {}
    return {ranks: known.get(ranks) or model.seconds_on(ranks, cores_per_node) for ranks in counts}


def search(model: CostModel, max_ranks: int, cores_per_node: int) -> dict[int, float]:
    """Enough of the `curve` to find its least: doublings until they clearly lose, then all counts near the best."""
    counts, spare = candidates(model, max_ranks, cores_per_node), model.dedicated * model.work.parts
    seconds: dict[int, float] = {}
    for ranks in counts:
        if ranks in (1, cores_per_node, counts[-1]) or (ranks - spare).bit_count() == 1:
            seconds[ranks] = model.seconds_on(ranks, cores_per_node)
            if ranks > 2 * cores_per_node and seconds[ranks] > LOSING * min(seconds.values()):
                break
    best = fastest(seconds)
    near = (ranks for ranks in counts if best / 2 < ranks < 2 * best and ranks not in seconds)
    return seconds | {ranks: model.seconds_on(ranks, cores_per_node) for ranks in near}


def candidates(model: CostModel, max_ranks: int, cores_per_node: int) -> list[int]:
    """The counts worth asking for, none of which leaves a rank idle: all small ones, and then 2^k and 3 x 2^k."""
    most = min(max_ranks, model.work.most_ranks(model.dedicated))
    spare = model.dedicated * model.work.parts
    sparse = {
        factor * 2**power + extra for power in range(most.bit_length()) for factor in (1, 3) for extra in (0, spare)
    }
    counts = sorted({*range(1, EVERY_COUNT_UP_TO + 1), *sparse, cores_per_node, most})
    return [ranks for ranks in counts if ranks <= most and model.work.grid(ranks, model.dedicated).size == ranks]


def fastest(seconds: Mapping[int, float]) -> int:
    return min(sorted(seconds), key=seconds.__getitem__)


def largest_efficient(seconds: Mapping[int, float]) -> int:
    return max(ranks for ranks, time in seconds.items() if seconds[1] >= EFFICIENT * ranks * time)


def closed_form(model: CostModel, cores_per_node: int) -> float:
    """p* of T(p) = A / p + S + messages(p), which knows nothing of whole lanes; no more than the model can use."""
    within = _root(model, model.hardware.within)
    return within if within <= cores_per_node else max(float(cores_per_node), _root(model, model.hardware.between))


def _root(model: CostModel, wire: Wire) -> float:
    """Set dT/dp to zero. With A a step's divisible time, U its update and h one hop up and back down:

    star      T = A/p + (p - 1) h                       p* = sqrt(A / h)
    tree      T = A/p + h log2 p                        p* = A ln 2 / h
    sharded   as the tree, with three latencies for h: its bytes hardly grow with p
    neurons   T = (A + U)/p + (p - 1) (M + G/p)         p* = sqrt((A + U - G) / M)
    layers    T = A (1 + (L - 1)/p) / L + 2 (p - 1) t   p* = sqrt(A (L - 1) / (2 L t))

    M is the latency of all swaps and G the time of their bytes; each of L lanes takes t to pass between two stages.
    A grid takes its rows from the first two, and then its columns from the third.
    """
    work, cost, compute = model.work, model.work.cost, model.hardware.compute
    divisible = compute.partial(work.flops(model.steps, work.lanes, work.parts))
    if work.pipelined:
        passing = wire.one_way(cost.stage_bytes * work.step_patterns(model.steps) / work.lanes)
        return _clamped(math.sqrt(divisible * (work.lanes - 1) / (2 * work.lanes * passing)), work.parts)
    hop = wire.one_way(cost.partial_bytes) + compute.merge(cost.partial_bytes) + wire.one_way(cost.shared_bytes)
    if model.strategy == "sharded" and work.elementwise:
        hop = SHARDED_LATENCIES * wire.latency
    rows = _clamped(
        math.sqrt(divisible / hop) if model.strategy == "star" else math.log(2) * divisible / hop, work.lanes
    )
    latencies = wire.latency * sum(count for count, _ in (*cost.swaps, *cost.scatters))
    gathering = work.step_patterns(model.steps) * sum(count * size for count, size in cost.swaps) / wire.bandwidth
    gain = max(0.0, (divisible - gathering) / rows + compute.update(cost.update_flops))
    return (rows + model.dedicated) * _clamped(math.sqrt(gain / latencies) if latencies else math.inf, work.parts)


def _clamped(count: float, most: int) -> float:
    return float(min(max(count, 1), most))
