"""What training, predicting and recalling each ask of a model, and the records that they exchange with it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Never, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError, setting
from parallel_nn.models.crew import Crew
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan
from parallel_nn.settings.model import ModelSettings
from parallel_nn.settings.recall import AttentionSettings, RecallSettings

ONE_PASS_LANES = 64
GATHERED_SHARE = 0.5
"""Gathered rows reach the master once, which costs about what a reduction of half their bytes does."""


@dataclass(frozen=True)
class Problem:
    """All that a model knows of its training data before it sees any. Stored in the run file."""

    patterns: int
    shape: tuple[int, ...]
    """One pattern's shape; for sequences of different lengths, the longest's."""
    classes: int = 0
    outputs: int = 0
    """Real-valued targets of a pattern or, with `per_step`, of a step."""
    per_step: bool = False
    mean_length: float | None = None
    """Set for sequences of different lengths only."""
    dtype: str = "float64"
    validation: int = 0
    """How many of the patterns, the last ones, were set aside to validate on."""

    @classmethod
    def of(cls, patterns: Patterns, classes: int, validation: int = 0) -> Problem:
        outputs = patterns.y.shape[-1] if patterns.y is not None and patterns.y.dtype.kind == "f" else 0
        mean_length = None if patterns.starts is None else float(patterns.lengths.mean())
        dtype = patterns.x.dtype.name
        return cls(len(patterns), patterns.shape, classes, outputs, patterns.per_step, mean_length, dtype, validation)

    def features(self, model: str) -> int:
        """The values in a pattern, for a model that needs the same number in each."""
        if self.mean_length is not None:
            raise InputError(f"The {model} model needs patterns of one length, and these differ. Use the elman model.")
        return int(np.prod(self.shape))


@dataclass(slots=True)
class Batch:
    """The patterns that a run of lanes gives to one step, lane after lane. Any lane may give none."""

    step: int
    lanes: range
    source: Patterns
    picks: Array
    """Where the patterns lie in the arrays of `source`, which has no selection of its own."""
    numbers: Array
    """Each pattern's number in the training set, which is the same on any rank."""
    edges: Array
    """Where each lane starts in `picks`, and where the last one ends."""

    @property
    def patterns(self) -> Patterns:
        return self.source.select(self.picks)

    def in_order(self) -> Patterns:
        """The patterns by rising number."""
        return self.source.select(self.picks[np.argsort(self.numbers)])

    def part(self, first: int, count: int) -> Batch:
        """The batch of `count` of these lanes, from lane number `first`."""
        edges = self.edges[first - self.lanes.start : first - self.lanes.start + count + 1]
        span = slice(edges[0], edges[-1])
        lanes = range(first, first + count)
        return Batch(self.step, lanes, self.source, self.picks[span], self.numbers[span], edges - edges[0])


class UpdateSharing(NamedTuple):
    """How the update divides among the members of a crew."""

    serial: float = 1.0
    """The share of it that each member does for itself."""
    most_members: int = 2**16
    meetings: int = 0
    """Within the update."""
    exchanged_bytes: float = 0.0
    """What a member reads during the update, of which all but its own share comes from other cores' caches."""


@dataclass(frozen=True)
class Cost:
    """The counted work of an average step, for the cost model."""

    pattern_flops: float
    """Work for one pattern, which divides among lanes and among parts."""
    update_flops: float
    """The master's work after the reduction, which divides among parts only."""
    partial_bytes: float
    """One partial result, over all parts."""
    shared_bytes: float
    """What the master sends back, over all parts."""
    swaps: tuple[tuple[int, float], ...] = ()
    """Calls of `Exchange.swap`, as (calls a step, bytes a pattern that all parts together put into one call)."""
    scatters: tuple[tuple[int, float], ...] = ()
    """As `swaps`, where each holder is sent only the values that concern its own neurons."""
    stage_shares: tuple[float, ...] = ()
    """In a pipeline, each part's share of `pattern_flops`."""
    stage_bytes: float = 0.0
    """In a pipeline, the bytes a pattern that pass between two neighbouring parts, each way."""
    sharing: UpdateSharing = field(default_factory=UpdateSharing)


@dataclass(frozen=True)
class Review:
    """What a trained model has to say of itself: figures for the result, and sentences for the user."""

    figures: dict[str, str | float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Spread(ABC):
    """Applies a function to fixed chunks of patterns, on whatever ranks there are."""

    @abstractmethod
    def __call__(self, function: Callable[[Patterns, int], Arrays], patterns: Patterns, chunk: int, /) -> Arrays:
        """The arrays of `function(chunk of patterns, number of its first pattern)`, joined along their first axis.

        The function is pickled, so a bound method brings its model along.
        """


class Described(Protocol):
    """What every model says of itself."""

    name: ClassVar[str]
    problem: Problem
    settings: ModelSettings[Never]
    """The settings, with those that were left open filled in."""


class Stateful(Protocol):
    """How a model's state is made, dealt to the ranks and collected for a checkpoint.

    A state is a mapping of arrays. Names that start with "weights/" are the learned result; those that start with
    "progress/" are only needed to go on training.
    """

    @abstractmethod
    def initial(self, patterns: Patterns) -> Arrays:
        """The state before the first step. Only the master calls this, with all training patterns."""

    def continued(self, state: Arrays, patterns: Patterns) -> Arrays:
        """In place of `initial`: the state in which a trained model goes on to learn from other patterns."""
        return state

    @abstractmethod
    def start(self, state: Arrays, exchange: Exchange) -> None:
        """Get ready to train from a state, cut to this rank's parts as `region` says."""

    @abstractmethod
    def state(self) -> Arrays:
        """This rank's parts of the state, between two steps. Only a part's master is asked."""

    def region(self, name: str, parts: range) -> tuple[slice, ...] | None:
        """Where the holder of `parts` keeps an array of the state: () for all of it, None for none of it."""
        return ()


class Trainable(Described, Stateful, Protocol):
    """What the training loop asks of a model. It is copied to every rank, where a step runs

    partial (each run of lanes) -> merge (up the lanes' tree) -> update (master) -> shared (back to the slaves)
    """

    plan: Plan
    finished: bool = False
    """Set by `update` at the end of an epoch to end the training early."""

    @abstractmethod
    def partial_spec(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        """The shape and type of this rank's partial results in a step."""

    def begin(self, batch: Batch) -> None:
        """See all of this rank's patterns for a step, before any `partial`."""
        return

    @abstractmethod
    def partial(self, batch: Batch, out: Array) -> None:
        """Overwrite `out` with the result of at most `plan.together` lanes. An empty lane must add nothing."""

    def merge(self, left: Array, right: Array, step: int) -> None:
        """Merge the result of the later lanes, `right`, into `left`."""
        left += right

    @abstractmethod
    def update(self, total: Array, step: int) -> None:
        """Learn from all lanes' result, whose buffer is used again afterwards. Only a part's master calls this."""

    def rows(self, batch: Batch) -> Arrays:
        """In place of `partial`, in a step that gathers: arrays with a row for each of `batch.in_order()`."""
        return {}

    def keep(self, rows: Arrays) -> None:
        """In place of `update`, in a step that gathers: take over the rows of all patterns."""
        return

    def shared(self, step: int) -> list[Array]:
        """The contiguous arrays that slaves need after `update`. The master's are copied into the slaves' in place."""
        return []

    def crew_bytes(self) -> int:
        """What `join` will share, for a model whose plan is `replicated`."""
        return 0

    def join(self, crew: Crew) -> None:
        """After `start`: from now on all members of the crew call `update` together, and divide its work."""
        return

    def history(self) -> dict[str, float]:
        """Figures of the epoch that has just ended, on the master."""
        return {}


class Counted(Protocol):
    """What `-n`, `study` and `plan` ask of a model, to choose the number of ranks."""

    plan: Plan

    @abstractmethod
    def cost(self) -> Cost:
        """The counted work of a step."""

    def master_bytes(self, ranks: int) -> int:
        """The memory that training takes on the master, where the model does not check that itself."""
        return 0

    def more_ranks(self) -> str:
        """A sentence on which setting would put more ranks to work."""
        return f"The patterns are dealt into {self.plan.lanes} lanes; raise {setting('lanes')} to use more ranks."


class Predictor(Described, Protocol):
    """What answering asks of a trained model."""

    predicts_unfinished: ClassVar[bool] = False
    """Whether the weights of a checkpoint can predict."""
    chunk: int = 256
    """Patterns that `predict` takes at once."""
    any_length: bool = False
    """Whether `predict` takes patterns with another number of steps."""
    uses_blas: bool = True
    """Whether `predict` calls BLAS, whose threads must then be held to one."""

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        """Raise ValueError, with the reason, if a run file's arrays are not those that the settings make."""
        return

    def check_unfinished(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:
        """As `check`, for a checkpoint, which may lack the arrays that later steps make."""
        self.check(weights, progress)

    @abstractmethod
    def load(self, weights: Mapping[str, Array]) -> None:
        """Get ready to predict from whole weights, named without "weights/". A run file reads each on access."""

    @abstractmethod
    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        """For a chunk of patterns: "prediction" (class numbers, -1 for none; or targets), and maybe "probabilities".

        `first` is the number of the chunk's first pattern, which keys any randomness. Several threads may call this
        at once.
        """

    def predicting(self, wanted: Collection[str]) -> Callable[[Patterns, int], Arrays]:
        """`predict`, or a quicker way to the same values of just these arrays."""
        return self.predict

    def review(self, patterns: Patterns, spread: Spread) -> Review:
        """Judge the loaded model on its training patterns."""
        return Review()


@runtime_checkable
class Recaller(Predictor, Protocol):
    """What `recall` asks of an associative memory."""

    outcomes: ClassVar[tuple[str, ...]]
    """The ways in which a recall can end."""

    def attend(self, settings: AttentionSettings, class_names: Sequence[object]) -> None:
        """Take the attention for all later recalls, if the memory has any."""
        return

    @abstractmethod
    def recall(self, patterns: Patterns, first: int, settings: RecallSettings, details: bool = False) -> Arrays:
        """For a chunk of probes: the recalled patterns "x", and each one's "outcome", a number into `outcomes`."""

    def like_input(self, found: Arrays) -> Arrays:
        """The joined results of `recall`, with the patterns in the range of values that the user's have."""
        return found


class Model(Trainable, Counted, Predictor):
    """A whole model, as the catalogue builds it. Code that needs only one side of it names that protocol.

    The constructor is cheap: it checks the settings against the problem, fills in those left open and sets `plan`.
    """

    def __init__(self, settings: ModelSettings[None], problem: Problem) -> None:
        """One pass over all patterns, for a subclass that makes no other plan."""
        lanes = settings.lanes or ONE_PASS_LANES
        self.settings, self.problem = cast("ModelSettings[Never]", replace(settings, lanes=lanes)), problem
        self.plan = Plan(patterns=problem.patterns, batch=problem.patterns, lanes=lanes)
