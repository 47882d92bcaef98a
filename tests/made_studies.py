"""Studies whose measurements are made up, so that what follows from them can be worked out by hand."""

from dataclasses import asdict, replace

from parallel_nn.models.model import Cost
from parallel_nn.storage.studies import StudyFolder
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.workload import Workload

FLOPS = 1e9


def workload(lanes=16, message=1e5, **changes):
    """A step is one second of compute at FLOPS, and there is no update."""
    cost = Cost(FLOPS / 1024, 0.0, message, message)
    return replace(Workload(10240, 1024, 10, 5, lanes, 1, False, False, 1, cost), **changes)


def link(latency, bandwidth):
    line = [(0, latency), (1e12, latency + 1e12 / bandwidth)]
    return {"one_way": line, "late": line, "conference": 0.0}


def calibration(work, **changes):
    lane_flops = work.flops(10, 1, work.parts)
    curves = {"partial": [(FLOPS, 1.0)], "update": [(FLOPS, 1.0)], "merge": [(1, 0.0)]}
    links = {"within": link(1e-6, 1e10), "between": None}
    return {**curves, **links, "lane_flops": lane_flops, "crowd": 1, "crowding": 1.0, **changes}


def write_study(path, seconds, *, work=None, cores=4, reduce="tree", other_weights=(), data="made.npz", host="a"):
    """`seconds` gives each rank count's runs."""
    work = work or workload()
    cut, folder = Cut("patterns", work.lanes, None), StudyFolder(path)
    subject = {"model": "elman", "data": data, "weak": False, "steps": 10, "settings": {"hidden": [8]}}
    path.mkdir(exist_ok=True)
    for ranks, runs in seconds.items():
        hardware = {host: {"processor": "made up", "cores": cores, "memory_bytes": 2**30, "system": "none"}}
        place = {"hosts": [host] * ranks, "binding": ["0-3"] * ranks, "hardware": hardware, "mpi": "MPI"}
        for time in runs:
            computing = [time * (0.8 if rank == 0 else 0.4) for rank in range(ranks)]
            shares = {"host": host, "setup": 0.1, "communication": 0.1 * time, "bytes_sent": 8}
            record = {
                "kind": "run",
                "case": (Case(cut, ranks, reduce) if ranks > 1 else Case(cut)).to_json(),
                "seconds": time,
                "steps": 10,
                "weights_sha256": "other" if ranks in other_weights else "same",
                "timings": [{**shares, "compute": own, "waiting": 0.9 * time - own} for own in computing],
                "workload": asdict(work),
                "startup_seconds": 0.5,
            }
            folder.add(subject, {**record, "place": place, "versions": {}, "launcher": [], "finished": "today"})
    folder.add(subject, {"kind": "calibration", "case": Case(cut, 2).to_json(), **calibration(work)})
    return path
