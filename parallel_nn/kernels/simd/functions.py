"""Activations and the exponential on vectors. The C library's are slow, and differ from one machine to the next."""

from typing import Any

from parallel_nn.kernels.compiler import helper
from parallel_nn.kernels.recurrent.records import LOGISTIC, TANH
from parallel_nn.kernels.simd.vector import add, divide, fill, fma, if_less, magnitude, multiply, power_of_two, subtract


@helper
def tanh(x: Any) -> Any:
    """x P(x^2) / Q(x^2), a minimax fit on [-8, 8] that is good to a few units in the last place."""
    x = if_less(x, -8.0, -8.0, if_less(8.0, x, 8.0, x))
    s = multiply(x, x)
    above = fma(fma(fma(fma(1.5292448e-08, s, 2.1939115e-05), s, 0.0035743127), s, 0.13446794), s, 1.0)
    below = fma(fma(fma(fma(8.5476887e-07, s, 0.00034157178), s, 0.026174802), s, 0.46780124), s, 1.0)
    return divide(multiply(x, above), below)


@helper
def logistic(x: Any) -> Any:
    return multiply(add(tanh(multiply(x, 0.5)), 1.0), 0.5)


@helper
def tanh_slope(h: Any) -> Any:
    return fma(subtract(0.0, h), h, 1.0)


@helper
def logistic_slope(h: Any) -> Any:
    return multiply(h, subtract(1.0, h))


@helper
def exponential(x: Any) -> Any:
    """e^x for x <= 0, as 2^n e^r with |r| <= ln(2) / 2 and e^r by its Taylor series. It stops falling at e^-60."""
    x = if_less(x, -60.0, -60.0, x)
    n = subtract(fma(x, 1.442695041, 12582912.0), 12582912.0)  # adding 1.5 * 2^23 rounds to a whole number
    r = fma(n, 2.12194440e-4, fma(n, -0.693359375, x))
    series = fill(1 / 5040)
    for coefficient in (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = fma(series, r, coefficient)
    return multiply(series, power_of_two(if_less(n, 1.0, n, 0.0)))


@helper
def activate(x: Any, activation: int) -> Any:
    if activation == TANH:
        return tanh(x)
    if activation == LOGISTIC:
        return logistic(x)
    return if_less(x, 0.0, 0.0, x)


@helper
def slope(h: Any, activation: int) -> Any:
    """The activation's derivative, from its value."""
    if activation == TANH:
        return tanh_slope(h)
    if activation == LOGISTIC:
        return logistic_slope(h)
    return if_less(0.0, h, 1.0, 0.0)


@helper
def flushed(x: Any, least: float) -> Any:
    """Zero for values on their way to becoming denormal, which many CPUs take a hundred times longer over."""
    return if_less(magnitude(x), least, 0.0, x)
