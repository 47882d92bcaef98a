"""Studies whose measurements are made up, so that what follows from them can be worked out by hand."""

from dataclasses import asdict, replace

from parallel_nn.cost_model.hardware import ComputeSamples, LinkSamples
from parallel_nn.cost_model.workload import Workload
from parallel_nn.models.model import Cost
from parallel_nn.storage.studies import StudyFolder
from parallel_nn.studies.cases import Case, Cut

FLOPS = 1e9


def workload(lanes=16, message=1e5, **changes):
    """A step is one second of compute at FLOPS, and there is no update."""
    cost = Cost(FLOPS / 1024, 0.0, message, message)
    return replace(Workload(10240, 1024, 10, 5, lanes, 1, False, False, 1, cost), **changes)


def link(latency, bandwidth):
    line = [(0, latency), (1e12, latency + 1e12 / bandwidth)]
    return LinkSamples(line, line, conference=0.0)


def calibration(work, **changes):
    curves = {"partial": [(FLOPS, 1.0)], "update": [(FLOPS, 1.0)], "merge": [(1, 0.0)]}
    return ComputeSamples(**curves | changes, lane_flops=work.flops(10, 1, work.parts))


def write_study(
    path,
    seconds,
    *,
    work=None,
    cores=4,
    reduce="tree",
    other_weights=(),
    data="made.npz",
    host="a",
    hosts=1,
    paces=(1.0,),
):
    """`seconds` gives each rank count's runs, and `paces` each calibration's step.

    The records are spelt out as format 1 stores them.
    """
    work = work or workload()
    cut, folder = Cut("patterns", work.lanes, None), StudyFolder(path)
    subject = {"model": "elman", "data": data, "weak": False, "steps": 10, "settings": {"hidden": [8]}}
    subject |= {"data_sha256": "made up", "patterns_per_rank": None}
    path.mkdir(exist_ok=True)
    for ranks, runs in seconds.items():
        names = [host if hosts == 1 else f"{host}{rank // cores}" for rank in range(ranks)]
        node = {"processor": "made up", "cores": cores, "memory_bytes": 2**30, "system": "none"}
        hardware = dict.fromkeys(names, node)
        place = {"hosts": names, "binding": ["0-3"] * ranks, "hardware": hardware, "mpi": "MPI"}
        launch = {"place": place, "launcher": [], "finished": "today"}
        for time in runs:
            computing = [time * (0.8 if rank == 0 else 0.4) for rank in range(ranks)]
            shares = {"setup": 0.1, "communication": 0.1 * time, "bytes_sent": 8}
            record = {
                "kind": "run",
                "case": (Case(cut, ranks, reduce) if ranks > 1 else Case(cut)).to_json(),
                "seconds": time,
                "steps": 10,
                "weights_sha256": "other" if ranks in other_weights else "same",
                "timings": [
                    {**shares, "host": name, "compute": own, "waiting": 0.9 * time - own}
                    for name, own in zip(names, computing, strict=True)
                ],
                "workload": asdict(work),
                "settings": {},
                "versions": {},
                "working_seconds": time,
                "seconds_in_all": time + 0.5,
                "startup_seconds": 0.5,
            }
            folder.add(subject, record | launch)
    links = {"within": asdict(link(1e-6, 1e10)), "between": asdict(link(2e-6, 1e10)) if hosts > 1 else None}
    record = {"kind": "calibration", "case": Case(cut, 2).to_json(), "seconds_in_all": 1.0}
    for seconds_a_step in paces:
        folder.add(subject, record | asdict(calibration(work, partial=[(FLOPS, seconds_a_step)])) | links | launch)
    return path
