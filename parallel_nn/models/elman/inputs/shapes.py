"""What kind of pattern a problem has, and how many steps and inputs the network makes of one."""

import math
from typing import Any, NamedTuple, TypeVar

from parallel_nn.kernels.simd.memory import Numbers
from parallel_nn.models.model import Problem
from parallel_nn.settings.elman import ElmanSettings

LEAST_IMAGE_WIDTH = 8
Count = TypeVar("Count", int, Numbers)


class FedShape(NamedTuple):
    steps: int
    """Of the longest pattern."""
    inputs: int
    mean_steps: float


def are_pixels(problem: Problem) -> bool:
    """Whether the patterns have the type and shape of 8-bit images."""
    is_grid = len(problem.shape) > 1 and not problem.mean_length
    return problem.dtype == "uint8" and is_grid and problem.shape[1] >= LEAST_IMAGE_WIDTH


def are_images(problem: Problem) -> bool:
    """Whether the patterns are taken for images: 8-bit ones, ones with colours, and squares of any type."""
    if problem.per_step and problem.classes:  # windows of recordings, which may be square by chance
        return False
    shape = problem.shape
    is_square = len(shape) == 2 and shape[0] == shape[1] >= LEAST_IMAGE_WIDTH and not problem.mean_length
    return are_pixels(problem) or len(shape) > 2 or is_square


def raw_shape(settings: ElmanSettings[Any], problem: Problem) -> FedShape:
    """Before any frames are cut. A table's row is one step, unless it is fed by columns."""
    shape = problem.shape if len(problem.shape) > 1 else (1, *problem.shape)
    steps = {"rows": shape[0], "columns": shape[1], "whole": 1}[settings.feed]
    return FedShape(steps, math.prod(shape) // steps, problem.mean_length or steps)


def fed_shape(settings: ElmanSettings[Any], problem: Problem) -> FedShape:
    """As the first layer sees them."""
    raw = raw_shape(settings, problem)
    inputs = raw.inputs * signal_count(settings) * settings.frame // settings.downsample
    mean_steps = max(1, 1 + (raw.mean_steps - settings.frame) / settings.hop)
    steps = frame_count(settings, raw.steps)
    return FedShape(steps, inputs, mean_steps if problem.mean_length else steps)


def frame_count(settings: ElmanSettings[Any], length: Count) -> Count:
    """The fewest frames that cover a sequence."""
    beyond = length - settings.frame
    return 1 + (beyond > 0) * -(-beyond // settings.hop)


def signal_count(settings: ElmanSettings[Any]) -> int:
    """What the network sees of each input: its value, and maybe its difference and its anomaly."""
    return 1 + settings.differences + settings.anomalies


def has_frames(settings: ElmanSettings[Any]) -> bool:
    """Whether a step of the network sees anything but one step of the pattern."""
    return settings.frame > 1 or settings.hop > 1 or signal_count(settings) > 1
