"""A study's figures: the object that --json prints, under the names of these fields, and that every report shows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from parallel_nn.models.model import Problem
from parallel_nn.storage.runs import RankTiming
from parallel_nn.storage.studies import Json
from parallel_nn.studies.records import Host, Trial

Interval = tuple[float, float] | None
"""A confidence interval, which takes two runs."""


@dataclass(frozen=True)
class SeriesSettings:
    """What the points of a series have in common."""

    partition: str
    lanes: int
    blocks: int | None
    batch: int | None
    """None where every step takes all patterns."""
    reduce: str
    """Of a point, the route that it took. A series may have "auto"."""
    dedicated_master: bool


@dataclass(frozen=True, kw_only=True)
class RankFigures(RankTiming):
    rank: int
    binding: str


@dataclass(frozen=True, kw_only=True)
class Point(SeriesSettings):
    """The runs of one series on one count of ranks. The manual's page on studies defines the figures."""

    series: str
    ranks: int
    labels: list[str]
    seconds: float
    seconds_interval: Interval
    speedup: float
    speedup_interval: Interval
    efficiency: float
    efficiency_interval: Interval
    serial_fraction: float | None
    serial_fraction_interval: Interval
    speedup_over_fastest: float
    speedup_over_fastest_interval: Interval
    predicted_seconds: float | None
    predicted_speedup: float | None
    prediction_error: float | None
    load_balance: float
    communication_efficiency: float
    startup_seconds: float
    identical_weights: bool
    weights_sha256: str
    patterns: int
    steps: int
    repeats: int
    repetitions: int
    """Of the training within the launch of median length."""
    all_seconds: list[float]
    per_rank: list[RankFigures]
    """Of the run of median length."""


@dataclass(frozen=True)
class OptimalRanks:
    measured: int
    measured_at_least: bool
    """Whether that is the largest count that was eligible, so that more might be faster."""
    predicted: int | None = None
    predicted_at_least: bool | None = None
    with_enough_cores: int | None = None
    closed_form: float | None = None


@dataclass(frozen=True, kw_only=True)
class SeriesFigures(SeriesSettings):
    name: str
    sequential_seconds: float
    best_seconds: float
    optimal_ranks: OptimalRanks


@dataclass(frozen=True)
class FastestSequential:
    partition: str
    lanes: int
    blocks: int | None
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    series: str
    ranks: int
    reduce: str
    speedup: float
    speedup_interval: Interval
    efficiency: float
    advice: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Choice:
    """One way to train to a target accuracy."""

    series: str
    batch: int
    ranks: int
    reduce: str
    epochs: int
    steps: int
    accuracy: float
    seconds: float
    core_hours: float
    options: list[str]
    """The words that make `train` do this run."""


@dataclass(frozen=True, kw_only=True)
class BatchFigures:
    """A search's result. The last three are None if no trial reached the target."""

    batch: int
    lanes: int
    trials: list[Trial]
    epochs: int | None
    steps: int | None
    accuracy: float | None


@dataclass(frozen=True, kw_only=True)
class TargetFigures:
    accuracy: float
    batches: list[BatchFigures]
    soonest: Choice | None
    cheapest: Choice | None
    sequential: Choice | None
    """The soonest on one rank."""


@dataclass(frozen=True)
class LinkConstants:
    latency_seconds: float
    bytes_per_second: float


@dataclass(frozen=True, kw_only=True)
class ComputeConstants:
    step_flops: float
    flops_per_second: float
    update_seconds: float
    merge_seconds: float
    partial_bytes: float
    crowding: float


@dataclass(frozen=True)
class Constants:
    """The cost model's, as far as they were measured."""

    within_nodes: LinkConstants | None
    between_nodes: LinkConstants | None
    compute: dict[str, ComputeConstants]
    """By the name of a series."""


@dataclass(frozen=True, kw_only=True)
class Environment:
    hosts: dict[str, Host]
    mpi: list[str]
    launcher: str
    versions: dict[str, str]
    began: str
    ended: str
    commands: list[str]


@dataclass(frozen=True, kw_only=True)
class Summary:
    model: str
    data: str
    problem: Problem | None
    phase: str
    """What was timed: "train", or of a Hopfield network "store" or "recall".
    """
    recommendation: Recommendation
    target: TargetFigures | None
    warnings: list[str]
    scaling: str
    steps: int
    sequential_seconds: float
    fastest_sequential: FastestSequential
    identical_weights: bool
    best_series: str
    optimal_ranks: OptimalRanks
    confidence: float | None
    """The level of the intervals, if there are any."""
    points: list[Point]
    series: list[SeriesFigures]
    constants: Constants
    environment: Environment
    settings: Mapping[str, object]

    def to_json(self) -> Json:
        """Constants that were not measured are left out."""
        stored = asdict(self)
        return stored | {"constants": {name: value for name, value in stored["constants"].items() if value}}
