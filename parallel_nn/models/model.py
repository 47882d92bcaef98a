"""What the training loop asks of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from parallel_nn.errors import InputError
from parallel_nn.models.exchange import Exchange
from parallel_nn.models.patterns import Array, Arrays, Patterns
from parallel_nn.models.plan import Plan

ONE_PASS_LANES = 64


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

    def part(self, first: int, count: int) -> Batch:
        """The batch of `count` of these lanes, from lane number `first`."""
        edges = self.edges[first - self.lanes.start : first - self.lanes.start + count + 1]
        span = slice(edges[0], edges[-1])
        lanes = range(first, first + count)
        return Batch(self.step, lanes, self.source, self.picks[span], self.numbers[span], edges - edges[0])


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


@dataclass(frozen=True)
class Review:
    """What a trained model has to say of itself: figures for the result, and sentences for the user."""

    figures: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Spread(ABC):
    """Applies a function to fixed blocks of patterns, on whatever ranks there are."""

    @abstractmethod
    def __call__(self, function: Any, patterns: Patterns, block: int) -> Arrays:
        """The arrays of `function(block of patterns, number of its first pattern)`, joined along their first axis.

        The function is pickled, so a bound method brings its model along.
        """


class Model(ABC):
    """A model that learns from lanes of patterns.

    The constructor is cheap: it checks the settings against the problem, fills in those left as None and sets the
    attributes below. The model is then copied to every rank, where a step runs

        partial (each run of lanes) -> merge (up the lanes' tree) -> update (master) -> shared (back to the slaves)

    A state is a mapping of arrays. Names that start with "weights/" are the learned result; those that start with
    "progress/" are only needed to go on training.
    """

    name: ClassVar[str]
    settings: Any
    """The settings, with every None that the problem decides filled in."""
    lanes: int
    parts: int = 1
    """Neuron blocks or layers that different ranks may hold."""
    pipelined: bool = False
    """Whether the parts are stages, through which every lane passes on one set of ranks."""
    batch: int | None = None
    """Patterns a step. None gives every step all patterns, in the same order."""
    validation: int = 0
    """Patterns held out of training, which come in steps of their own at the end of each epoch."""
    validates_last: bool = False
    """Whether those are the last patterns, as in a series, and not a random draw."""
    any_length: bool = False
    """Whether `predict` takes patterns with another number of steps."""
    epochs: int = 1
    """Passes over the patterns, at most."""
    exact: bool = False
    """Whether `merge` gives the same bits in any order. A rank's lanes then come as one batch and skip the tree."""
    together: int = 1
    """How many lanes `partial` takes at once, a power of two. It merges them as the tree would."""
    kernel_modules: tuple[str, ...] = ()
    """The modules of `kernels` that training uses. All ranks load them at once, before the clock starts."""
    block: int = 256
    """Patterns that `predict` takes at once."""
    uses_blas: bool = True
    """Whether `predict` calls BLAS, whose threads must then be held to one."""
    finished: bool = False
    """Set by `update` at the end of an epoch to end the training early."""

    def __init__(self, settings: Any, problem: Problem) -> None:
        self.settings = settings
        self.problem = problem
        self.lanes = settings.lanes or ONE_PASS_LANES

    @property
    def training_steps(self) -> int:
        """The steps of an epoch that learn."""
        return -(-(self.problem.patterns - self.validation) // self.batch) if self.batch else 1

    @property
    def epoch_steps(self) -> int:
        """All steps of an epoch: those that learn, then those that validate."""
        return self.training_steps + -(-self.validation // (self.batch or self.problem.patterns))

    @property
    def plan(self) -> Plan:
        names = [
            "lanes",
            "epochs",
            "parts",
            "pipelined",
            "validation",
            "validates_last",
            "exact",
            "together",
            "kernel_modules",
        ]
        patterns = self.problem.patterns
        chosen = {name: getattr(self, name) for name in names}
        return Plan(patterns=patterns, batch=self.batch or patterns, shuffled=bool(self.batch), **chosen)

    # Training

    @abstractmethod
    def initial(self, patterns: Patterns) -> Arrays:
        """The state before the first step. Only the master calls this, with all training patterns."""

    @abstractmethod
    def start(self, state: Arrays, exchange: Exchange) -> None:
        """Get ready to train from a state, cut to this rank's parts as `region` says."""

    @abstractmethod
    def layout(self, step: int) -> tuple[tuple[int, ...], DTypeLike]:
        """The shape and type of this rank's partial results in a step."""

    def begin(self, batch: Batch) -> None:  # noqa: B027
        """See all of this rank's patterns for a step, before any `partial`."""

    @abstractmethod
    def partial(self, batch: Batch, out: Array) -> None:
        """Overwrite `out` with the result of at most `together` lanes. A lane without patterns must add nothing."""

    def merge(self, left: Array, right: Array, step: int) -> None:
        """Merge the result of the later lanes, `right`, into `left`."""
        left += right

    @abstractmethod
    def update(self, total: Array, step: int) -> None:
        """Learn from all lanes' result, whose buffer is used again afterwards. Only a part's master calls this."""

    def shared(self, step: int) -> list[Array]:
        """The contiguous arrays that slaves need after `update`. The master's are copied into the slaves' in place."""
        return []

    @abstractmethod
    def state(self) -> Arrays:
        """This rank's parts of the state, between two steps. Only a part's master is asked."""

    def region(self, name: str, parts: range) -> tuple[slice, ...] | None:
        """Where the holder of `parts` keeps an array of the state: () for all of it, None for none of it."""
        return ()

    def history(self) -> dict[str, float]:
        """Figures of the epoch that has just ended, on the master."""
        return {}

    def master_bytes(self, ranks: int) -> int:
        """The memory that training takes on the master, where the model does not check that itself."""
        return 0

    def more_ranks(self) -> str:
        """A sentence on which setting would put more ranks to work."""
        if self.parts > 1:
            return f"The model has {self.lanes} lanes and {self.parts} blocks; raise --lanes or --blocks."
        return f"The patterns are dealt into {self.lanes} lanes; raise --lanes to use more ranks."

    @abstractmethod
    def cost(self) -> Cost:
        """The counted work of a step."""

    def check(self, weights: Mapping[str, Array], progress: Mapping[str, Array]) -> None:  # noqa: B027
        """Raise ValueError, with the reason, if a run file's arrays are not those that the settings make."""

    # Use

    @abstractmethod
    def load(self, weights: Mapping[str, Array]) -> None:
        """Get ready to predict from whole weights, named without "weights/". A run file reads each on access."""

    @abstractmethod
    def predict(self, patterns: Patterns, first: int = 0) -> Arrays:
        """For a block of patterns: "prediction" (class numbers, -1 for none; or targets), and maybe "probabilities".

        `first` is the number of the block's first pattern, which keys any randomness. Several threads may call this
        at once.
        """

    def review(self, patterns: Patterns, spread: Spread) -> Review:
        """Judge the loaded model on its training patterns."""
        return Review()
