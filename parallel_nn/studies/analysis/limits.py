"""What keeps a training from using more ranks, and which setting would lift that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import Curve, Hardware, Wire
from parallel_nn.cost_model.timing import CostModel

FACTOR = 4
"""By which a setting is raised on trial."""
WORTH_TELLING = 1.05

REASONS = {
    "max-ranks": "It is still gaining at --max-ranks; raise that to see where it ends.",
    "lanes": "Every lane has a rank, and further ranks would be idle; --lanes lifts that, up to the batch.",
    "batch": "Every rank is down to one pattern a step; a larger --batch, with more --lanes, lifts that.",
    "patterns": "Every rank is down to one pattern; only more data lifts that.",
    "blocks": "Every block of neurons has a rank; --blocks lifts that, and so does --partition grid.",
    "layers": "Every layer has a rank; --partition patterns or grid can use more.",
    "bandwidth": "More ranks would spend more on moving bytes than they save.",
    "latency": "More ranks would spend more on the latency of messages than they save.",
    "overhead": "A rank's share is too small to outweigh the fixed costs of a step: merges, the update and the loop.",
}


@dataclass(frozen=True)
class Remedy:
    """What a change of setting is predicted to give."""

    setting: str
    optimal_ranks: int
    seconds: float


@dataclass(frozen=True)
class Diagnosis:
    limit: str
    """A key of `REASONS`."""
    advice: str
    remedies: list[Remedy]


def diagnosis(
    model: CostModel, partition: str, seconds: Mapping[int, float], max_ranks: int, cores_per_node: int
) -> Diagnosis:
    """The limit of a predicted curve, and each change of setting that is predicted to pay, the best first."""
    limit, remedies = _limit(model, partition, seconds, max_ranks, cores_per_node), []
    for setting, changed in _changes(model, partition):
        curve = optimum.curve(changed, max_ranks, cores_per_node)
        if min(seconds.values()) > WORTH_TELLING * min(curve.values()):
            remedies.append(Remedy(setting, optimum.fastest(curve), min(curve.values())))
    advice = REASONS[limit] + (_way_out(model, partition) if limit in ("bandwidth", "latency", "overhead") else "")
    return Diagnosis(limit, advice, sorted(remedies, key=lambda remedy: remedy.seconds))


def resized(model: CostModel, batch: int | None = None, lanes: int | None = None) -> CostModel:
    """The same epochs with another batch or other lanes."""
    work = replace(model.work, lanes=lanes or model.work.lanes)
    if batch:
        batch = min(batch, work.patterns)
        work = replace(work, batch=batch, epoch_steps=-(-work.patterns // batch))
    # The kernels go on taking about as many patterns at once, in a power of two of lanes.
    patterns_at_once = model.work.together * model.work.most_lanes / model.work.lanes
    lanes_at_once = max(1, int(patterns_at_once * work.lanes / work.most_lanes))
    together = 2 ** (lanes_at_once.bit_length() - 1)
    work = replace(work, together=together if model.work.together > 1 else 1)
    return replace(model, work=work, steps=max(1, model.steps * work.epoch_steps // model.work.epoch_steps))


def _limit(model: CostModel, partition: str, seconds: Mapping[int, float], max_ranks: int, cores_per_node: int) -> str:
    work, best = model.work, optimum.fastest(seconds)
    if best == work.most_ranks(model.dedicated):
        if partition in ("neurons", "layers"):
            return "blocks" if partition == "neurons" else "layers"
        return "lanes" if work.lanes < work.most_lanes else "batch" if work.most_lanes < work.patterns else "patterns"
    if best == max(seconds):
        return "max-ranks"
    # At twice the best count, see what is won by links of endless bandwidth, and then by links without latency too.
    beyond = min((ranks for ranks in seconds if ranks >= 2 * best), default=max(seconds))
    latent, free = (_with_ideal_links(model, share).seconds_on(beyond, cores_per_node) for share in (1.0, 0.0))
    losses = {"bandwidth": seconds[beyond] - latent, "latency": latent - free, "overhead": free - seconds[1] / beyond}
    return max(losses, key=losses.__getitem__) if free < seconds[best] else "overhead"


def _with_ideal_links(model: CostModel, latency_share: float) -> CostModel:
    """With endless bandwidth, and a share of each link's latency."""

    def ideal(wire: Wire) -> Wire:
        flat = Curve([(0, latency_share * wire.latency)])
        return Wire(flat, flat, latency_share * wire.conference)

    real = model.hardware
    return replace(model, hardware=Hardware(real.compute, ideal(real.within), ideal(real.between), longest_nap=0.0))


def _way_out(model: CostModel, partition: str) -> str:
    ways = ["--reduce tree"] if model.strategy == "star" and model.work.lanes > 3 else []
    if model.work.batch:
        other = "--partition neurons (for a large network)" if partition == "patterns" else "--partition patterns"
        ways += ["a larger --batch", other]
    else:
        ways.append("more patterns")
    return f" That is lifted by {', by '.join(ways)}, or by more cores on one node."


def _changes(model: CostModel, partition: str) -> Iterator[tuple[str, CostModel]]:
    work = model.work
    if model.strategy == "star":
        yield "--reduce tree", replace(model, strategy="tree")
    if partition != "neurons" and (lanes := min(FACTOR * work.lanes, work.most_lanes)) > work.lanes:
        yield f"--lanes {lanes}", resized(model, lanes=lanes)
    if work.batch and (batch := min(FACTOR * work.batch, work.patterns)) > work.batch:
        lanes = work.lanes if partition == "neurons" else min(FACTOR * work.lanes, batch)
        yield f"--batch {batch}" + f" --lanes {lanes}" * (lanes > 1), resized(model, batch, lanes)
