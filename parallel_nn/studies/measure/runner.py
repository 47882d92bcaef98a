"""Running a study: a warm-up, then rounds in which every point and the calibration take a turn."""

import math
import os
import pickle
import platform
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, ignore
from parallel_nn.cluster.launch import environment
from parallel_nn.cluster.launch.launcher import LaunchedJob
from parallel_nn.cluster.launch.mpiexec import LaunchCommand
from parallel_nn.cost_model.workload import Workload
from parallel_nn.data.dataset import Split
from parallel_nn.errors import ForeseenError, InputError, JobError, Stopped, setting
from parallel_nn.jobs.resuming import data_digest
from parallel_nn.resources.cores import usable_cores
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.settings.study import StudySettings
from parallel_nn.storage.files import publishing
from parallel_nn.storage.studies import Json, StudyFolder
from parallel_nn.studies.cases import Case
from parallel_nn.studies.measure import tasks
from parallel_nn.studies.measure.design import Design, differences
from parallel_nn.studies.records import Contents, Measured, Measurement, Origin, Search, Subject, Survey, TimedRun

T = TypeVar("T")
MOST_LOCAL_RANKS = 256
MARGIN_SECONDS = 5.0
"""Added to the timeout, so that the ranks' own watchdog, which knows the cause, speaks first."""


class StudyRunner:
    """Measures what a folder still lacks. Whatever fails or is interrupted, finished measurements stay."""

    def __init__(self, study: StudySettings, out: Path, *, overwrite: bool = False, tell: Listener = ignore) -> None:
        """Check what can be checked without the data."""
        self._study, self._tell = study, tell
        self._command, self._folder = LaunchCommand.of(study.launcher, study.hostfile), StudyFolder(out)
        self._counts = self._rank_counts()
        self._folder.require_usable(overwrite)
        self._is_replacing = overwrite
        """Whether the folder's old study is still to be replaced, which the first timed run does."""
        self._held_back: list[Json] = []
        self._failures: dict[str, str] = {}

    def run(self, model: str, settings: ModelSettings, data: Split, origin: Origin | None = None) -> None:
        folder, self._origin = self._folder, origin or Origin()
        folder.require_apart_from(data.files)
        earlier = None if self._is_replacing else Contents.read(folder)
        earlier_subject = earlier.subject if earlier else None
        self._design = Design(model, settings, data, self._study, self._counts, earlier_subject, self._tell)
        self._subject = self._design.subject(self._origin)
        self._require_same(earlier_subject)
        earlier = earlier or Contents(self._subject, [], [], [])
        measured = [each.case for each in earlier.runs] + [each.case for each in earlier.calibrations]
        known_cuts = dict.fromkeys(case.cut for case in measured if case.ranks > 1)
        cases = self._design.cases(known_cuts)
        try:
            with _scratch(folder.path) as self._scratch:
                with publishing(self._scratch / "data") as temporary, temporary.open("wb") as file:
                    pickle.dump(data if self._study.target_accuracy else replace(data, test=None), file, protocol=5)
                self._measure(cases, earlier)
                if (accuracy := self._study.target_accuracy) and data.test:
                    digest = data_digest(data.test.patterns)
                    aim = Search(accuracy=accuracy, test=self._origin.test, test_sha256=digest, trials=[])
                    self._seek(aim, cases, earlier)
        except KeyboardInterrupt:
            if self._is_replacing:
                raise Stopped(f"Interrupted before any run was timed. {folder.path} is as it was.") from None
            raise Stopped(f"Interrupted. Finished runs are kept in {folder.path}; the same command goes on.") from None

    def require_no_failure(self) -> None:
        if self._failures:
            (name, cause), *others = self._failures.items()
            also = f"\nSo did {' and '.join(name for name, _ in others)}." if others else ""
            raise JobError(
                f"The launch of {name} failed: {cause}{also}\n"
                f"The finished points are kept in {self._folder.path}, and the same command tries the others again."
            )

    def _measure(self, cases: list[Case], earlier: Contents) -> None:
        repeats = self._study.repeats
        timed = Counter(each.case for each in earlier.runs)
        calibrated = Counter(each.case for each in earlier.calibrations)
        self._places: dict[Case, Survey] = {each.case: each.measured.place for each in earlier.runs}
        if missing := [case for case in cases if timed[case] < repeats]:
            self._tell(Note(f"Warming up. Points to measure: {len(missing)}."))
        for case in missing:
            if place := self._launch(case.describe(), partial(tasks.warm_up, self._job(case)), case.ranks):
                self._places[case] = place
        for number in range(repeats):
            turns = [partial(self._calibrate, case) for case in self._calibrations(cases) if calibrated[case] <= number]
            turns += [partial(self._time, case) for case in missing if timed[case] <= number]
            if turns:
                self._tell(Note(f"Round {number + 1} of {repeats}."))
            for turn in reversed(turns) if number % 2 else turns:  # so that a drift in speed favours no point
                turn()

    def _time(self, case: Case) -> None:
        task = tasks.timed_recall if self._subject.probes else tasks.timed_run
        self._record(case.describe(), partial(task, self._job(case)), case)

    def _seek(self, aim: Search, cases: list[Case], earlier: Contents) -> None:
        """Once for each cut, on the most ranks that have a core each, since ranks do not change the result."""
        known = {each.case.cut: each for each in earlier.searches if each.measured.aim == aim.aim}
        is_latest = bool(earlier.searches) and earlier.searches[-1].measured.aim == aim.aim
        for case in self._widest(cases):
            if case.cut in known:
                if not is_latest:  # a folder's figures are for its latest target
                    self._folder.add(asdict(self._subject), known[case.cut].to_json())
                continue
            name = f"the search for {aim.accuracy:.1%} at batch {self._design.built(case).plan.batch}"
            self._tell(Note(f"Starting {name}."))
            job = self._job(case._replace(reduce="auto"))
            job = replace(job, settings=self._design.given(**case.cut.settings()))
            self._record(name, partial(tasks.seek_target, job, aim, self._design.most_epochs(case.cut)), case)

    def _widest(self, cases: list[Case]) -> list[Case]:
        """For the cut of each series, the largest launch that has a core for every rank."""
        fitting = [case for case in cases if case in self._places and not self._places[case].is_oversubscribed]
        cuts = dict.fromkeys(case.cut for case in [case for case in cases if case.ranks > 1] or cases)
        return [Case(cut, max([1, *(case.ranks for case in fitting if case.cut == cut)])) for cut in cuts]

    def _calibrations(self, cases: list[Case]) -> list[Case]:
        """The widest launches; two local ranks, to see a link, in place of one."""
        least = 2 if self._command.is_local and self._command.words and usable_cores() > 1 else 1
        return [case._replace(ranks=max(least, case.ranks)) for case in self._widest(cases)]

    def _calibrate(self, case: Case) -> None:
        job, work = self._job(case), Workload.of(self._design.built(case))
        counts = [1] if self._study.weak else _shares(work, [count for count in self._counts if count <= case.ranks])
        crowd = 1 if self._study.weak else case.ranks
        name = f"the calibration on {case.ranks} ranks ({case.cut.partition}, {case.cut.describe()})"
        self._record(name, partial(tasks.calibration_run, job, counts, crowd), case)

    def _job(self, case: Case) -> tasks.Job:
        design, timeout = self._design, self._study.timeout
        # Lanes stay where they are: moving them would hide the imbalance that the study is to show.
        running = RunSettings.pick(case.to_json() | {"balance": False, "timeout": timeout})
        settings, patterns = design.built(case).settings, design.unit * case.size
        steps = self._subject.steps_of(case.cut)
        return tasks.Job(design.model, settings, self._scratch / "data", patterns, steps, running, design.probes)

    def _launch(self, name: str, task: Callable[[Team], T], ranks: int) -> T | None:
        """The task's result on new ranks, or None if it has failed, now or before. A sequential run must succeed."""
        if name in self._failures:
            return None
        silence = self._study.timeout + MARGIN_SECONDS
        try:
            with LaunchedJob(self._command, ranks, shared_folder=self._scratch, silence=silence) as job:
                return job.run(task, last=True)
        except ForeseenError as error:
            if ranks == 1 and isinstance(error, InputError):
                raise
            if ranks == 1:
                raise JobError(f"The study stops, since {name} failed: {error.message}") from None
            self._failures[name] = error.message
            self._tell(Note(f"The study goes on without {name}, which failed."))
            return None

    def _record(self, name: str, task: Callable[[Team], Measured], case: Case) -> None:
        """Launch a task, and keep what it measures."""
        began = time.perf_counter()
        if not (measured := self._launch(name, task, case.ranks)):
            return
        seconds, stamp = time.perf_counter() - began, time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        launcher = self._command.for_ranks(case.ranks)
        record = Measurement(case, measured, launcher, seconds, stamp, self._origin.command).to_json()
        if not self._is_replacing:
            first = self._folder.subject()  # another job may have come first
            self._require_same(Subject.from_json(first) if first else None)
            self._folder.add(asdict(self._subject), record)
            return
        self._held_back.append(record)
        if isinstance(measured, TimedRun):
            self._folder.replace(asdict(self._subject), self._held_back)
            self._is_replacing = False

    def _require_same(self, earlier: Subject | None) -> None:
        if earlier and (found := differences(earlier, self._subject)):
            raise InputError(
                f"{self._folder.path} holds another study: {'; '.join(found)}. "
                f"Choose another folder, or pass {setting('overwrite')} to replace that study."
            )

    def _rank_counts(self) -> list[int]:
        asked, command = self._study.ranks, self._command
        if not command.words:
            if max(asked or [1]) > 1:
                raise InputError(f"No mpiexec was found to start ranks with. {environment.GET_MPI}")
            self._tell(Note(f"No mpiexec was found, so only the sequential run is timed. {environment.GET_MPI}"))
            return [1]
        if asked and command.is_local and max(asked) > MOST_LOCAL_RANKS:
            raise InputError(
                f"A study starts at most {MOST_LOCAL_RANKS} ranks on this machine. Give it a {setting('launcher')}."
            )
        if asked:
            return sorted({1, *asked})
        allocated = os.environ.get("SLURM_NTASKS", "")
        return usual_counts(int(allocated) if allocated.isdigit() and not command.is_local else usable_cores())


def usual_counts(cores: int) -> list[int]:
    """Every count up to four, then powers of two, then all cores. One core still gets two ranks, to compare weights."""
    small = range(1, min(max(cores, 2), 4) + 1)
    return sorted({*small, *(2**power for power in range(cores.bit_length())), cores})


def _shares(work: Workload, counts: list[int]) -> list[int]:
    """Rank counts whose shares are timed: up to four of the study's, and smaller shares for a plan to rest on."""
    most, largest = work.most_ranks(), counts[-1]
    spread = counts[:: math.ceil(len(counts) / 4)]
    beyond = min(most, 2 * largest)
    between = 1 << math.isqrt(beyond * most).bit_length() - 1  # the smallest share is a poor guide to those above it
    return sorted({*spread, largest, beyond, between, most})


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A private folder within the study's, which other hosts can see. What killed studies left here is removed."""
    folder.mkdir(exist_ok=True)
    prefix = f".scratch-{platform.node()}-"
    for left in folder.glob(f"{prefix}*"):
        owner = left.name.removeprefix(prefix).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(left, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-", dir=folder.resolve()))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
