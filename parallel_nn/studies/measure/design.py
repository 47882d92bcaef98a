"""What a study runs: the ways to cut the model, and the points of each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import product
from typing import Any

from parallel_nn.cluster.events import Listener, Note, ignore
from parallel_nn.cost_model.workload import Workload
from parallel_nn.data.dataset import Split
from parallel_nn.errors import InputError, flag, setting
from parallel_nn.jobs.resuming import data_digest
from parallel_nn.jobs.training import untrained
from parallel_nn.models.model import Model, Problem
from parallel_nn.settings.catalogue import settings_class
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.study import MOST_RANKS, StudySettings
from parallel_nn.settings.words import changed
from parallel_nn.studies.cases import Case, Cut
from parallel_nn.studies.measure import recall, subsets
from parallel_nn.studies.records import Origin, Subject

RUN_SECONDS, ONE_PASS_SECONDS = 1.0, 4.0
"""The nominal length of a sequential run. The steps of a model without batches differ, so it is cut short later."""
RANK_SECONDS = 0.2
"""It is longer if each rank of the largest count would get less than this."""
TARGET_PATIENCE = 4
"""The search for a target goes up to this many times the default epochs."""
FOLLOWING_THE_PARTITION = ("bidirectional", "optimizer", "precision")
"""Settings whose defaults differ where neurons are split."""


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
        tell: Listener = ignore,
    ) -> None:
        self.model, self.counts = model, counts
        self._given, self._data, self._study, self._tell = settings, data, study, tell
        self.unit = self._unit(earlier) if study.weak else len(data.train)
        """The patterns of size 1."""
        self._smallest = replace(data, train=subsets.stratified(data.train, self.unit))
        self.probes: int | None = None
        self._routes: tuple[str, ...] = study.reduce or ("auto",)
        if study.phase and model != "hopfield":
            raise InputError(f"Only a Hopfield study has phases. Leave out {setting('phase')}.")
        if earlier and earlier.model == model and earlier.given is None and study.phase != "recall":
            self._go_on_as(earlier)
        elif model == "hopfield":
            self._choose_phase(earlier)
        self._learn_alike()
        self._plain = self._build(partition=None, lanes=None, blocks=None)
        work = Workload.of(self._plain)
        seconds = max(RUN_SECONDS if work.batch else ONE_PASS_SECONDS, RANK_SECONDS * counts[-1])
        self.steps = min(study.steps or (earlier and earlier.steps) or work.steps_within(seconds), work.steps)
        if study.target_accuracy:
            self._require_target()

    def subject(self, origin: Origin) -> Subject:
        data, filled_in = self._data, asdict(self._plain.settings)
        return Subject(
            model=self.model,
            data=origin.data,
            data_sha256=data_digest(data.train),
            settings={name: filled_in[name] for name in filled_in if name not in Cut.of(self._plain).settings()},
            weak=self._study.weak,
            patterns_per_rank=self.unit if self._study.weak else None,
            steps=self.steps,
            given=changed(self._given),
            problem=Problem.of(data.train, len(data.encoding.classes), data.validation),
            reading=origin.reading,
            reading_seconds=origin.reading_seconds,
            probes=self.probes,
        )

    def cases(self, known: Iterable[Cut]) -> list[Case]:
        """Every point, the sequential runs first. A cut that the folder knows is used again if it is wide enough."""
        study, cases, known = self._study, [], list(known)
        partitions = study.partition or [getattr(self._given, "partition", None)]
        for batch, partition in product(study.batch or [None], partitions):
            cut = self._cut(partition, batch and min(batch, self.unit), known)
            parallel = list(self._parallel(cut))
            cases += [Case(cut), *(case.sequential for case in parallel), *map(Case, self._quicker(cut)), *parallel]
        return sorted(dict.fromkeys(cases), key=lambda case: case.ranks > 1)

    def given(self, **changes: Any) -> ModelSettings:
        """The settings as `train` would be given them. A change to None gives a setting its default."""
        return type(self._given).pick(asdict(self._given) | changes)

    def most_epochs(self, cut: Cut) -> int:
        """Of a search for the target."""
        patience = 1 if getattr(self._given, "epochs", None) else TARGET_PATIENCE
        return patience * self._build(**cut.settings()).plan.epochs

    def built(self, case: Case) -> Model:
        model = self._build(**case.cut.settings())
        if case.size == 1:
            return model
        grown = {"batch": model.plan.batch * case.size} if model.plan.shuffled else {}
        if case.cut.partition != "neurons":
            lanes = max(model.plan.lanes, case.size) if model.plan.exact else model.plan.lanes * case.size
            grown["lanes"] = min(lanes, MOST_RANKS)
        data = replace(self._data, train=subsets.stratified(self._data.train, self.unit * case.size))
        return untrained(self.model, replace(model.settings, **grown), data)

    def _go_on_as(self, earlier: Subject) -> None:
        """A folder of format 1 was begun with other defaults, so whatever is left open now is as it was then."""
        then = {**self._given.FORMAT_1, **earlier.settings}
        self._given = self.given(**{name: then[name] for name in then if getattr(self._given, name, None) is None})
        self._routes = self._study.reduce or ("tree",)
        self._tell(Note("An older version began this study. Settings that were left open are as in its runs."))

    def _choose_phase(self, earlier: Subject | None) -> None:
        """Time work that ranks can share: a rule's sums, or else recall."""
        study, memory = self._study, self._build()
        can_store = recall.has_sums(memory)
        if study.phase == "recall" or not (study.phase or can_store or study.setting_of_training):
            asked = study.steps * memory.chunk if study.steps else earlier and earlier.probes
            self.probes, self._routes = asked or recall.usual_probes(memory, self.counts[-1]), ("tree",)
            self._tell(Note(f"Timing the recall of {self.probes:,} probes. {setting('phase')} store times storing."))
        elif can_store:
            self._tell(Note(f"Timing how the patterns are stored. {setting('phase')} recall times their recall."))
        elif "rule" in changed(self._given):
            self._tell(Note(f"The dense rule stores by packing bits. Its work is in {setting('phase')} recall."))
        else:
            self._given = self.given(rule="hebb")
            self._tell(Note("The default rule for so many patterns only packs them, so Hebbian storing is timed."))

    def _learn_alike(self) -> None:
        """All series, and the sequential runs beside them, learn as the one that splits neurons must."""
        splitting = [each for each in self._study.partition or () if each in ("neurons", "grid")]
        if not hasattr(self._given, "optimizer"):
            return
        split = self._build(partition=splitting[0], lanes=None) if splitting else self._build()
        if split.plan.parts > 1 and not split.plan.pipelined:
            self._given = self.given(**{name: getattr(split.settings, name) for name in FOLLOWING_THE_PARTITION})

    def _require_target(self) -> None:
        target, test = setting("target_accuracy"), self._data.test
        if not self._plain.plan.shuffled or not self._plain.problem.classes:
            raise InputError(f"{target} is for a classifier that learns in batches, as elman does. Leave it out.")
        if test is None or test.patterns.y is None:
            raise InputError(f"{target} needs labelled test patterns. Give {setting('test')} or {setting('holdout')}.")

    def _unit(self, earlier: Subject | None) -> int:
        patterns, most = len(self._data.train), self.counts[-1]
        unit = self._study.patterns_per_rank or (earlier and earlier.patterns_per_rank) or patterns // most
        least = max(2, 2 * len(self._data.encoding.classes)) if self._given.purpose != "store" else 1
        if unit < least or unit * most > patterns:
            raise InputError(
                f"--weak cannot give each of {most} ranks {max(unit, least):,} patterns, since there are {patterns:,}. "
                f"Use fewer ranks, or a {setting('patterns_per_rank')} of at least {least} that fits."
            )
        return unit

    def _build(self, **changes: Any) -> Model:
        """The model of size 1."""
        model = untrained(self.model, self.given(**changes), self._smallest)
        return recall.RecallWork(model, self.probes) if self.probes else model

    def _cut(self, partition: str | None, batch: int | None, known: list[Cut]) -> Cut:
        tell = self._tell
        if partition not in (None, "patterns") and not hasattr(self._given, "partition"):
            raise InputError(f"The {self.model} model splits only its patterns. Leave out {setting('partition')}.")
        # In a comparison, --lanes and --blocks go to the partitions that have them.
        unused = {"neurons": ["lanes"], "patterns": ["blocks"], "layers": ["blocks"]}.get(partition or "", [])
        left_out = dict.fromkeys(unused if len(self._study.partition or ()) > 1 else [])
        model = self._build(partition=partition, **left_out, **({"batch": batch} if batch else {}))
        own, free = Cut.of(model, batch), self._free(model)
        if partition and own.partition != partition:
            tell(Note(f"With these settings the model splits its {own.partition}, and not its {partition}."))
        known = [cut for cut in known if (cut.partition, cut.batch) == (own.partition, batch)]
        for cut in known:
            fits = cut._replace(**{name: getattr(own, name) for name in free}) == own
            if fits and self._is_wide(self._build(**cut.settings())):
                return cut
        cut = Cut.of(self._widened(model, batch, free), batch)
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

    def _widened(self, model: Model, batch: int | None, free: list[str]) -> Model:
        """Double the lanes, and then the blocks, until the largest count has work or the problem allows no more."""
        for name in free:
            while not self._is_wide(model):
                work, cut = Workload.of(model), Cut.of(model, batch)
                more = min(1 << work.lanes.bit_length(), work.most_lanes) if name == "lanes" else 2 * work.parts
                try:
                    wider = self._build(**{**cut.settings(), name: more})
                except InputError:
                    break
                if wider.plan.lanes * wider.plan.parts <= model.plan.lanes * model.plan.parts:
                    break
                model = wider
        return model

    def _quicker(self, cut: Cut) -> list[Cut]:
        """Sequential settings that may beat a cut made for many ranks: the default, and no cut at all."""

        def choice(partition: str | None, lanes: int | None) -> Cut:
            changes = cut.settings() | {"partition": partition, "lanes": lanes, "blocks": None}
            return Cut.of(self._build(**changes), cut.batch)

        if self._study.weak or cut == choice(cut.partition, None):
            return []
        return [choice(None, None), choice("patterns", 1)]

    def _parallel(self, cut: Cut) -> Iterator[Case]:
        study, tell, work = self._study, self._tell, Workload.of(self._build(**cut.settings()))
        for dedicated, route in product([choice == "yes" for choice in study.dedicated_master], self._routes):
            if dedicated and work.pipelined and len(study.dedicated_master) + len(study.partition or ()) > 2:
                tell(Note("A pipeline has no use for a dedicated master, so that pair is left out."))
                continue
            work.grid(2, dedicated)  # refuses what cannot run
            if route != self._routes[0] and cut.partition in ("neurons", "layers"):
                continue  # one row of ranks has nothing to reduce
            for ranks in self.counts[1:]:
                case = Case(cut, ranks, route, dedicated, ranks if study.weak else 1)
                model = self.built(case)
                busy = Workload.of(model).grid(ranks, dedicated).size
                if busy < ranks and route == self._routes[0]:
                    tell(Note(f"Only {busy} of {ranks} ranks would have work, so no more start. {model.more_ranks()}"))
                if busy == ranks or (busy > 1 and not study.weak):
                    yield case._replace(ranks=busy)


def differences(earlier: Subject, subject: Subject) -> list[str]:
    """How the study in a folder differs from this one, in the user's words."""
    if earlier.model != subject.model:
        return [f"its model is {earlier.model}"]
    if earlier.data_sha256 != subject.data_sha256:
        return ["its data differs"]
    if earlier.weak != subject.weak:
        return [f"it is of {'weak' if earlier.weak else 'strong'} scaling"]
    if earlier.phase != subject.phase:
        return [f"its {flag('phase')} is {earlier.phase}"]
    if earlier.probes != subject.probes:
        return [f"it recalls {earlier.probes:,} probes"]
    kind = settings_class(subject.model)
    implied = kind.FORMAT_1 if earlier.given is None else {}  # of settings that did not exist when the study began
    then, now = (
        asdict(kind.pick({**implied, **each.settings}))
        | {"patterns_per_rank": each.patterns_per_rank, "steps": each.steps}
        for each in (earlier, subject)
    )
    typed = [(name, _typed(then.get(name)), _typed(value)) for name, value in now.items()]
    return [f"its {flag(name)} is {old}, not {new}" for name, old, new in typed if old != new]


def _typed(value: object) -> str:
    """A setting's value as the user would type it."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "left out" if value is None else str(value)
