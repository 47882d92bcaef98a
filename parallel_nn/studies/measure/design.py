"""What a study runs: the ways to cut the model, and the points of each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import product
from typing import Any

from parallel_nn.cluster.events import Listener, Note
from parallel_nn.cost_model.workload import Workload
from parallel_nn.data.dataset import Split
from parallel_nn.errors import InputError, flag
from parallel_nn.jobs.resuming import data_digest
from parallel_nn.jobs.training import untrained
from parallel_nn.models.model import Model
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.study import MOST_RANKS, StudySettings
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.measure import subsets
from parallel_nn.studies.records import Subject

RUN_SECONDS, ONE_PASS_SECONDS = 1.0, 4.0
"""The nominal length of a sequential run. The steps of a model without batches differ, so it is cut short later."""


class Design:
    """`earlier` is what the folder studies already. Its steps and sizes hold unless the user names others."""

    def __init__(
        self,
        model: str,
        settings: ModelSettings,
        data: Split,
        study: StudySettings,
        counts: list[int],
        earlier: Subject | None,
    ) -> None:
        self.model, self.counts = model, counts
        self._given, self._data, self._study = settings, data, study
        self.unit = self._unit(earlier) if study.weak else len(data.train)
        """The patterns of size 1."""
        self._smallest = replace(data, train=subsets.stratified(data.train, self.unit))
        self._plain = self._build(partition=None, lanes=None, blocks=None)
        work = Workload.of(self._plain)
        usual = work.steps_within(RUN_SECONDS if work.batch else ONE_PASS_SECONDS)
        self.steps = min(study.steps or (earlier and earlier.steps) or usual, work.steps)

    def subject(self, source: str) -> Subject:
        """`source` names the data in reports."""
        return Subject(
            model=self.model,
            data=source,
            data_sha256=data_digest(self._data.train),
            settings={name: value for name, value in asdict(self._plain.settings).items() if name not in Cut._fields},
            weak=self._study.weak,
            patterns_per_rank=self.unit if self._study.weak else None,
            steps=self.steps,
        )

    def cases(self, known: Iterable[Cut], tell: Listener) -> list[Case]:
        """Every point, the sequential runs first. A cut that the folder knows is used again if it is wide enough."""
        study, cases = self._study, []
        for partition in study.partition or [getattr(self._given, "partition", None)]:
            cut = self._cut(partition, list(known), tell)
            cases += [Case(cut, size=size) for size in (self.counts if study.weak else [1])]
            cases += [Case(other) for other in self._quicker(cut)]
            cases += self._parallel(cut, tell)
        return sorted(dict.fromkeys(cases), key=lambda case: case.ranks > 1)

    def built(self, case: Case) -> Model:
        model = self._build(**case.cut._asdict())
        if case.size == 1:
            return model
        grown = {"batch": model.plan.batch * case.size} if model.plan.shuffled else {}
        if case.cut.partition != "neurons":
            lanes = max(model.plan.lanes, case.size) if model.plan.exact else model.plan.lanes * case.size
            grown["lanes"] = min(lanes, MOST_RANKS)
        data = replace(self._data, train=subsets.stratified(self._data.train, self.unit * case.size))
        return untrained(self.model, replace(model.settings, **grown), data)

    def _unit(self, earlier: Subject | None) -> int:
        patterns, most = len(self._data.train), self.counts[-1]
        unit = self._study.patterns_per_rank or (earlier and earlier.patterns_per_rank) or patterns // most
        least = max(2, 2 * len(self._data.encoding.classes)) if self._given.purpose != "store" else 1
        if unit < least or unit * most > patterns:
            raise InputError(
                f"--weak cannot give each of {most} ranks {max(unit, least):,} patterns, since there are {patterns:,}. "
                f"Use fewer ranks, or a --patterns-per-rank of at least {least} that fits."
            )
        return unit

    def _build(self, **changes: Any) -> Model:
        """The model of size 1. A change to None gives a setting its default."""
        return untrained(self.model, type(self._given).pick(asdict(self._given) | changes), self._smallest)

    def _cut(self, partition: str | None, known: list[Cut], tell: Listener) -> Cut:
        if partition not in (None, "patterns") and not hasattr(self._given, "partition"):
            raise InputError(f"The {self.model} model splits only its patterns. Leave out --partition.")
        # In a comparison, --lanes and --blocks go to the partitions that have them.
        unused = {"neurons": ["lanes"], "patterns": ["blocks"], "layers": ["blocks"]}.get(partition or "", [])
        left_out = dict.fromkeys(unused if len(self._study.partition or ()) > 1 else [])
        model = self._build(partition=partition, **left_out)
        own, free = Cut.of(model), self._free(model)
        if partition and own.partition != partition:
            tell(Note(f"With these settings the model splits its {own.partition}, and not its {partition}."))
        known = [cut for cut in known if cut.partition == own.partition]
        for cut in known:
            fits = cut._replace(**{name: getattr(own, name) for name in free}) == own
            if fits and self._is_wide(self._build(**cut._asdict())):
                return cut
        cut = Cut.of(self._widened(model, free))
        if cut != own:
            tell(Note(f"To give {self.counts[-1]} ranks work, every run has {cut.describe()}."))
        if known and cut not in known:
            tell(Note(f"The folder's points have {known[0].describe()}, so those with {cut.describe()} stand apart."))
        return cut

    def _free(self, model: Model) -> list[str]:
        """The settings that the study may raise."""
        partition = Cut.of(model).partition
        names = {"patterns": ["lanes"], "neurons": ["blocks"], "layers": [], "grid": ["lanes", "blocks"]}[partition]
        defaults = type(self._given)()
        return [name for name in names if getattr(self._given, name) == getattr(defaults, name)]

    def _is_wide(self, model: Model) -> bool:
        grows = self._study.weak and Cut.of(model).partition != "neurons"
        return grows or Workload.of(model).most_ranks() >= self.counts[-1]

    def _widened(self, model: Model, free: list[str]) -> Model:
        """Double the lanes, and then the blocks, until the largest count has work or the problem allows no more."""
        for name in free:
            while not self._is_wide(model):
                work, cut = Workload.of(model), Cut.of(model)
                more = min(1 << work.lanes.bit_length(), work.most_lanes) if name == "lanes" else 2 * work.parts
                try:
                    wider = self._build(**{**cut._asdict(), name: more})
                except InputError:
                    break
                if wider.plan.lanes * wider.plan.parts <= model.plan.lanes * model.plan.parts:
                    break
                model = wider
        return model

    def _quicker(self, cut: Cut) -> list[Cut]:
        """Sequential settings that may beat a cut made for many ranks: the default, and no cut at all."""
        if self._study.weak or cut == Cut.of(self._build(partition=cut.partition, lanes=None, blocks=None)):
            return []
        choices = [(None, None), ("patterns", 1)]
        return [Cut.of(self._build(partition=partition, lanes=lanes, blocks=None)) for partition, lanes in choices]

    def _parallel(self, cut: Cut, tell: Listener) -> Iterator[Case]:
        study, work = self._study, Workload.of(self._build(**cut._asdict()))
        for dedicated, route in product([choice == "yes" for choice in study.dedicated_master], study.reduce):
            if dedicated and work.pipelined and len(study.dedicated_master) + len(study.partition or ()) > 2:
                tell(Note("A pipeline has no use for a dedicated master, so that pair is left out."))
                continue
            work.grid(2, dedicated)  # refuses what cannot run
            if route != study.reduce[0] and cut.partition in ("neurons", "layers"):
                continue  # one row of ranks has nothing to reduce
            for ranks in self.counts[1:]:
                yield Case(cut, ranks, route, dedicated, ranks if study.weak else 1)


def differences(earlier: Subject, subject: Subject) -> list[str]:
    """How the study in a folder differs from this one, in the user's words."""
    if earlier.model != subject.model:
        return [f"its model is {earlier.model}"]
    if earlier.data_sha256 != subject.data_sha256:
        return ["its data differs"]
    if earlier.weak != subject.weak:
        return [f"it is of {'weak' if earlier.weak else 'strong'} scaling"]
    implied = settings_class(subject.model).FORMAT_1  # of settings that did not exist when the study began
    then, now = (
        {**implied, **each.settings, "patterns_per_rank": each.patterns_per_rank, "steps": each.steps}
        for each in (earlier, subject)
    )
    typed = [(name, _typed(then.get(name)), _typed(value)) for name, value in now.items()]
    return [f"its {flag(name)} is {old}, not {new}" for name, old, new in typed if old != new]


def _typed(value: object) -> str:
    """A setting's value as the user would type it."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "left out" if value is None else str(value)
