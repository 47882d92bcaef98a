"""What keeps a training from using more ranks, and which setting would lift that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from parallel_nn.cost_model import optimum
from parallel_nn.cost_model.hardware import Hardware, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.errors import InputError, flag
from parallel_nn.studies.analysis.candidates import Candidate

FACTOR = 4
"""By which a setting is raised on trial."""
WORTH_TELLING = 1.05
ENDLESS_BYTES_PER_SECOND = 1e20

LARGER_BATCH = f"`study {flag('target_accuracy')} A {flag('batch')} N,N` measures whether a larger batch pays."
REASONS = {
    "max-ranks": f"It is still gaining at {flag('max_ranks')}; raise that to see where it ends.",
    "lanes": f"Every lane has a rank, and further ranks would be idle; {flag('lanes')} lifts that, up to the batch.",
    "batch": f"Every rank is down to one pattern a step. {LARGER_BATCH}",
    "patterns": "Every rank is down to one pattern; only more data lifts that.",
    "probes": "Every rank is down to one chunk of probes; only more probes lift that.",
    "blocks": f"Every block of neurons has a rank; {flag('blocks')} lifts that, and so does {flag('partition')} grid.",
    "layers": f"Every layer has a rank; {flag('partition')} patterns or grid can use more.",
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
    options: list[str]


@dataclass(frozen=True)
class Diagnosis:
    limit: str
    """A key of `REASONS`."""
    advice: str
    remedies: list[Remedy]


def diagnosis(candidate: Candidate, seconds: Mapping[int, float], max_ranks: int, cores_per_node: int) -> Diagnosis:
    """The limit of a predicted curve, and each change of setting that is predicted to pay, the best first."""
    limit, remedies = _limit(candidate, seconds, cores_per_node), []
    for setting, changed in _changes(candidate):
        curve = optimum.search(changed.model, max_ranks, cores_per_node)
        if min(seconds.values()) > WORTH_TELLING * min(curve.values()):
            ranks = optimum.fastest(curve)
            remedies.append(Remedy(setting, ranks, curve[ranks], changed.recipe.options(ranks, changed.model.strategy)))
    advice = REASONS[limit] + (_way_out(candidate) if limit in ("bandwidth", "latency", "overhead") else "")
    return Diagnosis(limit, advice, sorted(remedies, key=lambda remedy: remedy.seconds))


def _limit(candidate: Candidate, seconds: Mapping[int, float], cores_per_node: int) -> str:
    model, partition = candidate.model, candidate.cut.partition
    work, best = model.work, optimum.fastest(seconds)
    if best == work.most_ranks(model.dedicated):
        if candidate.recipe.results.subject.probes:
            return "probes"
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
        endless = Wire.described(latency_share * wire.latency, ENDLESS_BYTES_PER_SECOND)
        return replace(endless, conference=latency_share * wire.conference)

    real = model.hardware
    return replace(model, hardware=Hardware(real.compute, ideal(real.within), ideal(real.between), longest_nap=0.0))


def _way_out(candidate: Candidate) -> str:
    model, partition = candidate.model, flag("partition")
    ways = [f"{flag('reduce')} tree"] if model.strategy == "star" and model.work.lanes > 3 else []
    if not model.work.batch:
        ways.append("more patterns")
    elif candidate.cut.partition == "patterns":
        ways.append(f"{partition} neurons (for a large network)")
    else:
        ways.append(f"{partition} patterns")
    lifted = f" That may be lifted by {', by '.join(ways)}, or by more cores on one node."
    return f"{lifted} {LARGER_BATCH}" if model.work.batch else lifted


def _changes(candidate: Candidate) -> Iterator[tuple[str, Candidate]]:
    """Those that leave the learning alone but for rounding. Another batch would need a measurement."""
    work, cut = candidate.model.work, candidate.cut
    if candidate.model.strategy == "star":
        yield f"{flag('reduce')} tree", candidate.by("tree")
    lanes = min(FACTOR * work.lanes, work.most_lanes)
    finer = {"lanes": lanes} if cut.partition != "neurons" and lanes > work.lanes else {}
    for name, count in (finer | ({"blocks": FACTOR * cut.blocks} if cut.blocks else {})).items():
        try:
            yield f"{flag(name)} {count}", candidate.changed(**{name: count})
        except InputError:  # the problem allows no more
            continue
