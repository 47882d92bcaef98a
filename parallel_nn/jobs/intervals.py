"""95% intervals for scores on a sample of patterns."""

import math

Z = 1.959963984540054
"""Standard errors to each side."""


def wilson(right: float, count: int) -> list[float]:
    """Wilson's interval for a share: the p for which right / count lies within Z standard errors of p."""
    middle, half = right + Z**2 / 2, Z * math.sqrt(right * (count - right) / count + Z**2 / 4)
    return [max(0.0, (middle - half) / (count + Z**2)), min(1.0, (middle + half) / (count + Z**2))]


def of_root_mean(mean: float, mean_square: float, count: int) -> list[float]:
    """The normal interval for the mean of `count` squared errors, under the root."""
    half = Z * math.sqrt(max(0.0, mean_square - mean**2) / max(1, count - 1))
    return [math.sqrt(max(0.0, mean - half)), math.sqrt(mean + half)]
