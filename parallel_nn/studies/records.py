"""What a study's folder holds. `storage.studies` keeps each record as JSON, under the names of these fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Generic, TypeVar

from parallel_nn.cost_model.hardware import ComputeSamples, LinkSamples
from parallel_nn.cost_model.workload import Workload
from parallel_nn.storage.runs import RankTiming
from parallel_nn.storage.studies import Json, StudyFolder
from parallel_nn.studies.cases import Case


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What is studied. All measurements of a folder have this in common."""

    model: str
    data: str
    """Its name, for reports."""
    data_sha256: str
    settings: Mapping[str, object]
    """The model's, by name, but for those of a `Cut`."""
    weak: bool
    patterns_per_rank: int | None
    steps: int


@dataclass(frozen=True)
class Host:
    processor: str
    cores: int
    """Those that its ranks can use."""
    memory_bytes: int
    system: str


@dataclass(frozen=True)
class Survey:
    """Where the ranks of a launch ran."""

    hosts: list[str]
    """Each rank's."""
    binding: list[str]
    """The hardware threads that each rank may use, such as "0-3,8"."""
    hardware: dict[str, Host]
    mpi: str | None
    """The library, unless the run was sequential."""

    @classmethod
    def from_json(cls, stored: Json) -> Survey:
        hardware = {name: Host(**host) for name, host in stored["hardware"].items()}
        return cls(stored["hosts"], stored["binding"], hardware, stored["mpi"])

    @property
    def is_oversubscribed(self) -> bool:
        """Whether some host had more ranks than cores to run them."""
        return any(ranks > self.hardware[host].cores for host, ranks in Counter(self.hosts).items())


@dataclass(frozen=True, kw_only=True)
class TimedRun:
    """What the master measures of one training."""

    seconds: float
    """Of the steps alone."""
    steps: int
    weights_sha256: str
    timings: list[RankTiming]
    settings: Mapping[str, object]
    workload: Workload
    place: Survey
    versions: dict[str, str]
    working_seconds: float
    """From the first untimed step to the end of the task."""

    @classmethod
    def from_json(cls, stored: Json) -> TimedRun:
        nested: Json = {
            "timings": [RankTiming(**timing) for timing in stored["timings"]],
            "workload": Workload.from_json(stored["workload"]),
            "place": Survey.from_json(stored["place"]),
        }
        return cls(**_fields_of(cls, stored) | nested)

    def to_json(self) -> Json:
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What the master measures of the cost model's constants."""

    compute: ComputeSamples
    within: LinkSamples | None
    """The link to another rank of its node, if there was one."""
    between: LinkSamples | None
    """The link to another node, if there was one."""
    place: Survey

    @classmethod
    def from_json(cls, stored: Json) -> Calibration:
        within, between = (LinkSamples(**stored[name]) if stored[name] else None for name in ("within", "between"))
        compute = ComputeSamples(**_fields_of(ComputeSamples, stored))
        return cls(compute=compute, within=within, between=between, place=Survey.from_json(stored["place"]))

    def to_json(self) -> Json:
        stored = asdict(self)
        return stored.pop("compute") | stored


Measured = TypeVar("Measured", TimedRun, Calibration)


@dataclass(frozen=True)
class Measurement(Generic[Measured]):
    """One launch: what its master measured, and what the study saw of it from outside."""

    case: Case
    measured: Measured
    launcher: list[str]
    seconds_in_all: float
    """From the launch's start to its exit."""
    finished: str
    """The date and time."""

    def to_json(self) -> Json:
        outside = {"launcher": self.launcher, "seconds_in_all": self.seconds_in_all, "finished": self.finished}
        stored = {"case": self.case.to_json(), **outside, **self.measured.to_json()}
        if isinstance(self.measured, TimedRun):
            return {"kind": "run", **stored, "startup_seconds": self.seconds_in_all - self.measured.working_seconds}
        return {"kind": "calibration", **stored}


@dataclass(frozen=True)
class Contents:
    """All that a folder holds, oldest first."""

    subject: Subject
    runs: list[Measurement[TimedRun]]
    calibrations: list[Measurement[Calibration]]

    @classmethod
    def read(cls, folder: StudyFolder) -> Contents | None:
        """None before the first measurement."""
        if not (subject := folder.subject()):
            return None
        records = folder.records()
        runs = [_measurement(each, TimedRun.from_json(each)) for each in records if each["kind"] == "run"]
        calibrations = [_measurement(each, Calibration.from_json(each)) for each in records if each["kind"] != "run"]
        return cls(Subject(**subject), runs, calibrations)


def _measurement(stored: Json, measured: Measured) -> Measurement[Measured]:
    case = Case.from_json(stored["case"])
    return Measurement(case, measured, stored["launcher"], stored["seconds_in_all"], stored["finished"])


def _fields_of(kind: type[TimedRun | ComputeSamples], stored: Json) -> Json:
    return {field.name: stored[field.name] for field in fields(kind)}
