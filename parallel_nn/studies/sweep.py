"""Running a study: a warm-up, then rounds in which every point and the calibration take a turn."""

import os
import pickle
import platform
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil

from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener, Note, ignore
from parallel_nn.cluster.launch import environment
from parallel_nn.data.dataset import Split
from parallel_nn.errors import ForeseenError, InputError, JobError, Stopped
from parallel_nn.resources.cores import usable_cores
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.running import RunSettings
from parallel_nn.settings.study import StudySettings
from parallel_nn.storage.files import publishing
from parallel_nn.storage.studies import Record, StudyFolder
from parallel_nn.studies import machine, tasks
from parallel_nn.studies.cases import Case
from parallel_nn.studies.design import Design, differences
from parallel_nn.studies.launching import Launcher
from parallel_nn.studies.workload import Workload

MOST_LOCAL_RANKS = 256


class Sweep:
    """Measures what a folder still lacks. Whatever fails or is interrupted, finished measurements stay."""

    def __init__(self, study: StudySettings, out: Path, *, overwrite: bool = False, tell: Listener = ignore) -> None:
        """Check what can be checked without the data."""
        self._study, self._overwrite, self._tell = study, overwrite, tell
        self._launcher, self._folder = Launcher(study), StudyFolder(out)
        self._counts = self._rank_counts()
        self._folder.require_usable(overwrite)
        self._failures: dict[str, str] = {}

    def run(self, model: str, settings: ModelSettings, data: Split, source: str = "") -> None:
        """`source` names the data in reports."""
        folder = self._folder
        earlier = None if self._overwrite else folder.subject()
        self._design = Design(model, settings, data, self._study, self._counts, earlier or {})
        self._subject = {**self._design.subject, "data": source}
        self._require_same(earlier)
        records = folder.records() if earlier else []
        swept = [case.cut for case in (Case.from_json(each["case"]) for each in records) if case.ranks > 1]
        cases = self._design.cases(list(dict.fromkeys(swept)), self._tell)
        if self._overwrite:
            folder.clear()
        try:
            with _scratch(folder.path) as self._scratch:
                with publishing(self._scratch / "data") as temporary, temporary.open("wb") as file:
                    pickle.dump(replace(data, test=None), file, protocol=5)
                self._measure(cases, records)
        except KeyboardInterrupt:
            raise Stopped(f"Interrupted. Finished runs are kept in {folder.path}; the same command goes on.") from None

    def require_no_failure(self) -> None:
        if self._failures:
            (name, cause), *others = self._failures.items()
            also = f"\nSo did {' and '.join(name for name, _ in others)}." if others else ""
            raise JobError(
                f"The launch of {name} failed: {cause}{also}\n"
                f"The finished points are kept in {self._folder.path}, and the same command tries the others again."
            )

    def _measure(self, cases: list[Case], records: list[Record]) -> None:
        repeats = self._study.repeats
        done = Counter((each["kind"], Case.from_json(each["case"])) for each in records)
        self._places = {Case.from_json(each["case"]): each["place"] for each in records if each["kind"] == "run"}
        if missing := [case for case in cases if done["run", case] < repeats]:
            self._tell(Note(f"Warming up. Points to measure: {len(missing)}."))
        for case in missing:
            self._run(case, timed=False)
        for number in range(repeats):
            runs = [partial(self._run, case) for case in missing if done["run", case] <= number]
            due = [case for case in self._calibrations(cases) if done["calibration", case] <= number]
            probes = [partial(self._calibrate, case) for case in due]
            if turns := [*probes, *runs]:
                self._tell(Note(f"Round {number + 1} of {repeats}."))
            for turn in reversed(turns) if number % 2 else turns:  # so that a drift in speed favours no point
                turn()

    def _run(self, case: Case, timed: bool = True) -> None:
        if not (record := self._launch(case.describe(), partial(tasks.timed_run, self._job(case), timed), case.ranks)):
            return
        self._places[case] = record["place"]
        if timed:
            self._keep("run", case, {**record, "startup_seconds": record["seconds_in_all"] - record["working_seconds"]})

    def _calibrations(self, cases: list[Case]) -> list[Case]:
        """For each cut, the largest launch that has a core for every rank; two local ranks, to see a link, if none."""
        fitting = [case for case in cases if case in self._places and not machine.is_oversubscribed(self._places[case])]
        least = 2 if self._launcher.is_local and self._launcher.words and usable_cores() > 1 else 1
        cuts = dict.fromkeys(case.cut for case in cases if case.ranks == self._counts[-1])
        return [Case(cut, max([least, *(case.ranks for case in fitting if case.cut == cut)])) for cut in cuts]

    def _calibrate(self, case: Case) -> None:
        job, work = self._job(case), Workload.of(self._design.built(case))
        counts = [1] if self._study.weak else _shares(work, [count for count in self._counts if count <= case.ranks])
        crowd = 1 if self._study.weak else case.ranks
        task = partial(tasks.calibration, job, counts, crowd)
        if record := self._launch(f"the calibration on {case.ranks} ranks ({case.cut.partition})", task, case.ranks):
            self._keep("calibration", case, record)

    def _job(self, case: Case) -> tasks.Job:
        design, timeout = self._design, self._study.timeout
        # Lanes stay where they are: moving them would hide the imbalance that the study is to show.
        running = RunSettings.pick(case.to_json() | {"balance": False, "timeout": timeout})
        settings, patterns = design.built(case).settings, design.unit * case.size
        return tasks.Job(design.model, settings, self._scratch / "data", patterns, design.steps, running)

    def _launch(self, name: str, task: Callable[[Team], Record], ranks: int) -> Record | None:
        """A point that has failed is not tried again. Without a sequential run there is no study."""
        if name in self._failures:
            return None
        try:
            record, seconds = self._launcher.run(task, ranks, self._scratch)
        except ForeseenError as error:
            if ranks == 1 and isinstance(error, InputError):
                raise
            if ranks == 1:
                raise JobError(f"The study stops, since {name} failed: {error}") from None
            self._failures[name] = str(error)
            self._tell(Note(f"The study goes on without {name}, which failed."))
            return None
        return {**record, "seconds_in_all": seconds, "launcher": self._launcher.command(ranks)}

    def _keep(self, kind: str, case: Case, record: Record) -> None:
        self._require_same(self._folder.subject())  # another job may have come first
        stamp = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        self._folder.add(self._subject, {"kind": kind, "case": case.to_json(), "finished": stamp, **record})

    def _require_same(self, earlier: Record | None) -> None:
        if earlier and (found := differences(earlier, self._subject)):
            raise InputError(
                f"{self._folder.path} holds another study: {'; '.join(found)}. "
                "Choose another folder, or pass --overwrite to replace that study."
            )

    def _rank_counts(self) -> list[int]:
        asked, launcher = self._study.ranks, self._launcher
        if not launcher.words:
            if max(asked or [1]) > 1:
                raise InputError(f"No mpiexec was found to start ranks with. {environment.GET_MPI}")
            self._tell(Note(f"No mpiexec was found, so only the sequential run is timed. {environment.GET_MPI}"))
            return [1]
        if asked and launcher.is_local and max(asked) > MOST_LOCAL_RANKS:
            raise InputError(f"A study starts at most {MOST_LOCAL_RANKS} ranks on this machine. Give it a --launcher.")
        if asked:
            return sorted({1, *asked})
        allocated = os.environ.get("SLURM_NTASKS", "")
        return usual_counts(int(allocated) if allocated.isdigit() and not launcher.is_local else usable_cores())


def usual_counts(cores: int) -> list[int]:
    """Every count up to four, then powers of two, then all cores. One core still gets two ranks, to compare weights."""
    return sorted({*range(1, min(max(cores, 2), 4) + 1), *(2**power for power in range(cores.bit_length())), cores})


def _shares(work: Workload, counts: list[int]) -> list[int]:
    """Rank counts whose shares are timed: a few of the study's, and smaller shares for a plan to rest on."""
    most, largest = work.most_ranks(), counts[-1]
    return sorted({*counts[:: -(-len(counts) // 4)], largest, min(most, 2 * largest), most})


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
