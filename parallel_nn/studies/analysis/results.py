"""A study's measurements, read back and grouped into series of points."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from parallel_nn.cost_model.hardware import ASSUMED_BETWEEN, ASSUMED_WITHIN, Compute, Hardware, LinkSamples, Wire
from parallel_nn.cost_model.timing import CostModel
from parallel_nn.cost_model.workload import Workload
from parallel_nn.errors import InputError
from parallel_nn.storage.studies import StudyFolder
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.records import Calibration, Contents, Measurement, Search, Subject, TimedRun


class Series(NamedTuple):
    """The points that differ only in their ranks."""

    cut: Cut
    reduce: str
    dedicated_master: bool


@dataclass
class Results:
    subject: Subject
    launches: dict[Case, list[Measurement[TimedRun]]]
    calibrations: dict[Cut, list[Calibration]]
    searches: dict[Cut, Search]
    """Those for the latest target."""

    @classmethod
    def read(cls, path: Path) -> Results:
        if not (contents := Contents.read(StudyFolder(path)) if Path(path).is_dir() else None):
            raise InputError(f"{path} holds no study. Give the folder that `parallel-nn study --out` wrote.")
        searches = {
            each.case.cut: each.measured
            for each in contents.searches
            if each.measured.aim == contents.searches[-1].measured.aim
        }
        results = cls(contents.subject, {}, {}, searches)
        for run in contents.runs:
            results.launches.setdefault(run.case, []).append(run)
        for calibration in contents.calibrations:
            results.calibrations.setdefault(calibration.case.cut, []).append(calibration.measured)
        if not results.series():
            raise InputError(f"The study in {path} has no finished sequential run. Run its command again to go on.")
        return results

    def runs(self, case: Case) -> list[TimedRun]:
        return [launch.measured for launch in self.launches.get(case, [])]

    def series(self) -> dict[Series, list[Case]]:
        """Each series' points by their ranks, from its sequential run on."""
        found: dict[Series, list[Case]] = {}
        for case in self.launches:
            if case.ranks > 1 and Case(case.cut) in self.launches and case.sequential in self.launches:
                found.setdefault(Series(case.cut, case.reduce, case.dedicated_master), [Case(case.cut)]).append(case)
        if not found:
            return {Series(case.cut, "tree", False): [case] for case in self.launches if case == Case(case.cut)}
        return {series: sorted(cases, key=lambda case: case.ranks) for series, cases in found.items()}

    def names(self) -> dict[Series, str]:
        """Short names that say how the series differ."""
        every = list(self.series())
        partitions = [(cut.partition, cut.batch) for cut in {series.cut for series in every}]
        routes = {series.reduce for series in every}

        def name(series: Series) -> str:
            words = [series.cut.partition]
            if series.cut.batch:
                words.append(f"batch {series.cut.batch}")
            if partitions.count((series.cut.partition, series.cut.batch)) > 1:
                words.append(series.cut.describe())
            if len(routes) > 1 and series.cut.partition in ("patterns", "grid"):
                words.append(series.reduce)
            if series.dedicated_master:
                words.append("dedicated master")
            return ", ".join(words)

        return {series: name(series) for series in every}

    def workload(self, case: Case) -> Workload:
        return self.runs(case)[0].workload

    def route(self, series: Series, case: Case) -> str:
        """The route that a point's runs took. The sequential run has none, and is given that of the next point."""
        taken = [each for each in self.series()[series] if each.ranks >= max(2, case.ranks)]
        return self.runs(taken[0])[0].route if taken else series.reduce

    def seconds(self, case: Case) -> list[float]:
        return [run.seconds for run in self.runs(case)]

    def startup_seconds(self, case: Case) -> float:
        """The part of a launch that is neither untimed nor timed steps."""
        return statistics.median(each.seconds_in_all - each.measured.working_seconds for each in self.launches[case])

    def labels(self, case: Case) -> list[str]:
        """What keeps a point out of every optimum."""
        applies = {
            "idle ranks": self.workload(case).grid(case.ranks, case.dedicated_master).size < case.ranks,
            "oversubscribed": any(run.place.is_oversubscribed for run in self.runs(case)),
        }
        return [label for label in applies if applies[label]]

    def within(self) -> Wire | None:
        """The link within a node, if a calibration saw one."""
        return _pooled([each.within for group in self.calibrations.values() for each in group])

    def between(self) -> Wire | None:
        """The link between nodes, if a calibration saw one."""
        return _pooled([each.between for group in self.calibrations.values() for each in group])

    def cost_model(self, series: Series, case: Case) -> CostModel | None:
        """The model of a point's problem. Of its runs it takes only the counts of work and steps."""
        if series.cut not in self.calibrations:
            return None
        hardware, steps = self.hardware(series.cut), self.runs(case)[0].steps
        return CostModel(self.workload(case), hardware, steps, self.route(series, case), series.dedicated_master)

    def hardware(self, cut: Cut) -> Hardware:
        compute = Compute.pooled([each.compute for each in self.calibrations[cut]])
        return Hardware(compute, self.within() or ASSUMED_WITHIN, self.between() or ASSUMED_BETWEEN)

    def prediction_error(self, series: Series, case: Case) -> float | None:
        """Relative to the measured time. The model does not describe ranks that share a core, so those have none."""
        model = self.cost_model(series, case)
        if not model or "oversubscribed" in self.labels(case):
            return None
        return model.seconds(self.runs(case)[0].place.hosts) / statistics.median(self.seconds(case)) - 1

    def cores_per_node(self) -> int:
        """The most usable cores that a master's host had."""
        places = [self.runs(case)[0].place for case in self.launches]
        return max(place.hardware[place.hosts[0]].cores for place in places)


def _pooled(probes: list[LinkSamples | None]) -> Wire | None:
    seen = [probe for probe in probes if probe]
    return Wire.pooled(seen) if seen else None
