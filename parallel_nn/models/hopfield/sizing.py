"""Which rule suits a load, and whether its weights fit in memory."""

import math
from dataclasses import replace
from typing import Never, cast

from parallel_nn.errors import InputError, setting
from parallel_nn.kernels.simd.memory import WIDTH
from parallel_nn.models.hopfield.couplings import SUMMED, WIDE, is_factored
from parallel_nn.models.hopfield.sums import sum_type
from parallel_nn.models.model import ONE_PASS_LANES
from parallel_nn.models.sizes import memory_limit
from parallel_nn.resources.memory import GB
from parallel_nn.settings.hopfield import HopfieldSettings

LARGEST_AUTOMATIC_BASIS = 2**26
"""Values. Beyond this the projection rule costs a gigabyte a rank, and the dense rule recalls as well."""


def resolved(settings: HopfieldSettings[None], patterns: int, neurons: int) -> HopfieldSettings[Never]:
    """The settings with the rule and the thresholds chosen, and with a partition that the rule has."""
    rule = settings.rule
    if rule == "auto":
        light = 4 * patterns <= neurons and patterns * neurons <= LARGEST_AUTOMATIC_BASIS
        rule = "projection" if light or settings.thresholds == "midpoint" else "dense"
        rule = "hebb" if settings.thresholds == "banded" else rule
    thresholds = settings.thresholds or ("midpoint" if rule == "centred" else "zero")
    partition = settings.partition if rule in SUMMED else "patterns"
    lanes = (settings.lanes or ONE_PASS_LANES) if partition == "patterns" else 1
    chosen = replace(settings, rule=rule, thresholds=thresholds, partition=partition, lanes=lanes)
    return cast("HopfieldSettings[Never]", chosen)


def check_memory(settings: HopfieldSettings[Never], patterns: int, neurons: int, rows: int) -> None:
    """Refuse weights that are too large for a rank that holds `rows` rows of the matrix."""
    limit = memory_limit(settings.memory)
    matrix, working = _matrix_bytes(settings, patterns, neurons), _working_bytes(settings, patterns, neurons)
    beside = working * (settings.thresholds == "midpoint")
    needed = max(matrix * rows / neurons + beside, working)
    if needed <= limit:
        return
    ways = ["--rule dense, which keeps only the patterns" if settings.rule != "dense" else "fewer patterns"]
    if working < limit and (ranks := _ranks_needed(settings, neurons, (limit - beside) / matrix * neurons)):
        ways.append(f"--partition neurons with -n {ranks} or more")
    ways += [
        f"a smaller {setting('size')}",
        f"--memory {math.ceil(max(needed, 0.1 * GB) / GB * 10) / 10:g} if there is that much",
    ]
    whole = f" (the {neurons:,} x {neurons:,} matrix is {matrix / GB:.3g} GB)" if matrix else ""
    raise InputError(
        f"The {settings.rule} rule needs {needed / GB:.3g} GB of memory on a rank for {patterns:,} patterns of "
        f"{neurons:,} neurons{whole}, and the limit is {limit / GB:.3g} GB. Use {'; '.join(ways[:-1])}; or {ways[-1]}."
    )


def blocks(settings: HopfieldSettings[Never], neurons: int) -> int:
    """The blocks of rows, each of which is made of whole panels of neurons."""
    return min(settings.blocks, math.ceil(neurons / WIDTH))


def rows_of(parts: range, count: int, neurons: int) -> slice:
    """The rows of some of `count` blocks."""
    panels = math.ceil(neurons / WIDTH)
    return slice(*(min(neurons, WIDTH * (part * panels // count)) for part in (parts.start, parts.stop)))


def _ranks_needed(settings: HopfieldSettings[Never], neurons: int, most_rows: float) -> int | None:
    count, panels = blocks(settings, neurons), math.ceil(neurons / WIDTH)
    largest = {ranks: WIDTH * math.ceil(math.ceil(count / ranks) * panels / count) for ranks in range(2, count + 1)}
    return next((ranks for ranks, rows in largest.items() if rows <= most_rows), None)


def _matrix_bytes(settings: HopfieldSettings[Never], patterns: int, neurons: int) -> int:
    return sum_type(patterns).itemsize * neurons**2 if settings.rule in SUMMED else 0


def _working_bytes(settings: HopfieldSettings[Never], patterns: int, neurons: int) -> float:
    """The peak of learning or recall beside the stored sums: factors or a matrix in floating point, and copies."""
    rule, values = settings.rule, patterns * neurons
    # The factors are bytes for each value of the patterns or the matrix, summed over the arrays held at once.
    midpoint = 12 * (settings.thresholds == "midpoint")
    if rule == "dense":
        return values / 2
    if rule == "projection":
        side = min(patterns, neurons)
        return 40 * side**2 + (13 + midpoint) * side * neurons
    if is_factored(rule, patterns, neurons):
        arranged = 4 * (patterns >= WIDE)
        return values * (5 + arranged + midpoint if rule in SUMMED else 44 + midpoint)
    return neurons**2 * (8 + midpoint if rule == "hebb" else 28) + 22 * values * (rule == "perceptron")
