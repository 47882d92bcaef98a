"""A study's figures: the object that --json prints, under the names of these fields, and that every report shows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from parallel_nn.storage.runs import RankTiming
from parallel_nn.storage.studies import Json
from parallel_nn.studies.records import Host

Interval = tuple[float, float] | None
"""A confidence interval, which takes two runs."""


@dataclass(frozen=True)
class SeriesSettings:
    """What the points of a series have in common."""

    partition: str
    lanes: int
    blocks: int | None
    reduce: str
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


@dataclass(frozen=True, kw_only=True)
class Summary:
    model: str
    data: str
    scaling: str
    steps: int
    sequential_seconds: float
    fastest_sequential: FastestSequential
    identical_weights: bool
    best_series: str
    optimal_ranks: OptimalRanks
    confidence: float
    points: list[Point]
    series: list[SeriesFigures]
    constants: Constants
    environment: Environment
    settings: Mapping[str, object]

    def to_json(self) -> Json:
        """Constants that were not measured are left out."""
        stored = asdict(self)
        return stored | {"constants": {name: value for name, value in stored["constants"].items() if value}}
