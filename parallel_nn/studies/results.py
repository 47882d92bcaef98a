"""A study's measurements, read back and grouped into series of points."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from parallel_nn.errors import InputError
from parallel_nn.storage.studies import Record, StudyFolder
from parallel_nn.studies import machine
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.constants import ASSUMED, Compute, Hardware, Wire
from parallel_nn.studies.cost_model import CostModel
from parallel_nn.studies.workload import Workload


class Series(NamedTuple):
    """The points that differ only in their ranks."""

    cut: Cut
    reduce: str
    dedicated_master: bool

    def to_json(self) -> Record:
        return {**self.cut._asdict(), "reduce": self.reduce, "dedicated_master": self.dedicated_master}


@dataclass
class Results:
    subject: Record
    runs: dict[Case, list[Record]]
    calibrations: dict[Cut, list[Record]]

    @classmethod
    def read(cls, path: Path) -> Results:
        folder = StudyFolder(path)
        if not (subject := folder.subject() if folder.path.is_dir() else None):
            raise InputError(f"{path} holds no study. Give the folder that `parallel-nn study --out` wrote.")
        results = cls(subject, {}, {})
        for record in folder.records():
            case = Case.from_json(record["case"])
            if record["kind"] == "run":
                results.runs.setdefault(case, []).append(record)
            else:
                results.calibrations.setdefault(case.cut, []).append(record)
        if not results.series():
            raise InputError(f"The study in {path} has no finished sequential run. Run its command again to go on.")
        return results

    def series(self) -> dict[Series, list[Case]]:
        """Each series' points by their ranks, from its sequential run on."""
        found: dict[Series, list[Case]] = {}
        for case in self.runs:
            if case.ranks > 1 and Case(case.cut) in self.runs and case.sequential in self.runs:
                found.setdefault(Series(case.cut, case.reduce, case.dedicated_master), [Case(case.cut)]).append(case)
        alone = [case for case in self.runs if case == Case(case.cut) and (case.cut in self.calibrations or not found)]
        found = found or {Series(case.cut, "tree", False): [case] for case in alone}
        return {series: sorted(cases, key=lambda case: case.ranks) for series, cases in found.items()}

    def names(self) -> dict[Series, str]:
        """Short names that say how the series differ."""
        every = list(self.series())
        partitions = [cut.partition for cut in {series.cut for series in every}]
        routes = {series.reduce for series in every}

        def name(series: Series) -> str:
            cut, words = series.cut, [series.cut.partition]
            words += [cut.describe()] * (partitions.count(cut.partition) > 1)
            words += [series.reduce] * (len(routes) > 1 and cut.partition in ("patterns", "grid"))
            return ", ".join(words + ["dedicated master"] * series.dedicated_master)

        return {series: name(series) for series in every}

    def workload(self, case: Case) -> Workload:
        return Workload.from_json(self.runs[case][0]["workload"])

    def labels(self, case: Case) -> list[str]:
        """What keeps a point out of every optimum."""
        idle = self.workload(case).grid(case.ranks, case.dedicated_master).size < case.ranks
        crowded = any(machine.is_oversubscribed(run["place"]) for run in self.runs[case])
        return ["idle ranks"] * idle + ["oversubscribed"] * crowded

    def wire(self, name: str) -> Wire | None:
        """The link "within" or "between" nodes, if a calibration saw one."""
        probes = [each[name] for group in self.calibrations.values() for each in group if each[name]]
        return Wire.pooled(probes) if probes else None

    def cost_model(self, series: Series, case: Case) -> CostModel | None:
        """The model of a point's problem. Of its runs it takes only the counts of work and steps."""
        if series.cut not in self.calibrations:
            return None
        within, between = (self.wire(name) or ASSUMED[name] for name in ("within", "between"))
        hardware = Hardware(Compute.pooled(self.calibrations[series.cut]), within, between)
        steps = self.runs[case][0]["steps"]
        return CostModel(self.workload(case), hardware, steps, series.reduce, series.dedicated_master)

    def cores_per_node(self) -> int:
        """The most usable cores that a master's host had."""
        places = [runs[0]["place"] for runs in self.runs.values()]
        return max(place["hardware"][place["hosts"][0]]["cores"] for place in places)
