"""What a study's folder holds. `storage.studies` keeps each record as JSON, under the names of these fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Generic, TypeVar

from parallel_nn.cost_model.hardware import ComputeSamples, LinkSamples
from parallel_nn.cost_model.workload import Workload
from parallel_nn.models.model import Problem
from parallel_nn.storage.runs import RankTiming
from parallel_nn.storage.studies import Json, StudyFolder
from parallel_nn.studies.cases import Case, Cut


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
    """Of a timed run, at the batch of `settings`."""
    given: Mapping[str, object] | None = None
    """The model's settings that were not left to their defaults. Format 1 has neither these nor the problem."""
    problem: Problem | None = None
    reading: Mapping[str, object] = field(default_factory=dict)
    """The data's options, as they were given."""
    reading_seconds: float = 0.0
    probes: int | None = None
    """Set if recall is timed, and not training."""

    @classmethod
    def from_json(cls, stored: Json) -> Subject:
        if problem := stored.get("problem"):
            stored = stored | {"problem": Problem(**problem | {"shape": tuple(problem["shape"])})}
        return cls(**stored)

    @property
    def phase(self) -> str:
        return "recall" if self.probes else "store" if self.model == "hopfield" else "train"

    def steps_of(self, cut: Cut) -> int:
        """Runs of every batch see about as many patterns."""
        usual = self.settings.get("batch")
        return -(-self.steps * usual // cut.batch) if cut.batch and isinstance(usual, int) else self.steps


@dataclass(frozen=True)
class Origin:
    """Where a study's data came from, and what asked for it."""

    data: str = ""
    reading: Mapping[str, object] = field(default_factory=dict)
    reading_seconds: float = 0.0
    test: str | None = None
    command: str | None = None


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
    route: str
    repetitions: int
    """A training that is too short to time is repeated within its launch. This is the one of median length."""

    @classmethod
    def from_json(cls, stored: Json) -> TimedRun:
        stored = {"route": stored["case"]["reduce"], "repetitions": 1} | stored  # which format 1 lacks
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


@dataclass(frozen=True)
class Trial:
    """One whole training."""

    epochs: int
    steps: int
    accuracy: float
    """On the test patterns."""
    weights_sha256: str


@dataclass(frozen=True, kw_only=True)
class Search:
    """The trainings that were tried for a target accuracy. Ranks change none of this."""

    accuracy: float
    test: str | None
    """The test data's name, unless it was held out."""
    test_sha256: str
    trials: list[Trial]

    @classmethod
    def from_json(cls, stored: Json) -> Search:
        nested: Json = {"trials": [Trial(**trial) for trial in stored["trials"]]}
        return cls(**_fields_of(cls, stored) | nested)

    def to_json(self) -> Json:
        return asdict(self)

    @property
    def aim(self) -> tuple[float, str]:
        """Searches compare only if they have this in common."""
        return self.accuracy, self.test_sha256

    @property
    def shortest(self) -> Trial | None:
        """Of those that reached the target."""
        return next((trial for trial in self.trials if trial.accuracy >= self.accuracy), None)


Measured = TypeVar("Measured", TimedRun, Calibration, Search)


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
    command: str | None
    """The study's."""

    def to_json(self) -> Json:
        outside = {"launcher": self.launcher, "seconds_in_all": self.seconds_in_all, "finished": self.finished}
        stored = {"case": self.case.to_json(), **outside, "command": self.command, **self.measured.to_json()}
        if isinstance(self.measured, TimedRun):
            return {"kind": "run", **stored, "startup_seconds": self.seconds_in_all - self.measured.working_seconds}
        return {"kind": "search" if isinstance(self.measured, Search) else "calibration", **stored}


@dataclass(frozen=True)
class Contents:
    """All that a folder holds, oldest first."""

    subject: Subject
    runs: list[Measurement[TimedRun]]
    calibrations: list[Measurement[Calibration]]
    searches: list[Measurement[Search]]

    @classmethod
    def read(cls, folder: StudyFolder) -> Contents | None:
        """None before the first measurement."""
        if not (subject := folder.subject()):
            return None
        records = folder.records()
        return cls(
            Subject.from_json(subject),
            [_measurement(each, TimedRun.from_json(each)) for each in records if each["kind"] == "run"],
            [_measurement(each, Calibration.from_json(each)) for each in records if each["kind"] == "calibration"],
            [_measurement(each, Search.from_json(each)) for each in records if each["kind"] == "search"],
        )


def _measurement(stored: Json, measured: Measured) -> Measurement[Measured]:
    outside = stored["launcher"], stored["seconds_in_all"], stored["finished"], stored.get("command")
    return Measurement(Case.from_json(stored["case"]), measured, *outside)


def _fields_of(kind: type[TimedRun | ComputeSamples | Search], stored: Json) -> Json:
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}
