"""Linear machines: least squares, the perceptron and piecewise-linear boundaries, each with an optional Φ map.

Weights: "origin" and "units" (features,), and the "phi_..." of a map; "coefficients" (features, scores) and
"intercepts" (scores,), which apply to the features less the origin. The piecewise rule has a score for each piece,
and "owners" gives the pieces' classes; the other rules have one for each class.
"""

from parallel_nn.models.linear.least_squares import LeastSquares
from parallel_nn.models.linear.perceptron import Perceptron
from parallel_nn.models.linear.piecewise import Piecewise
from parallel_nn.models.model import Model, Problem
from parallel_nn.settings.linear import LinearSettings


def build(settings: LinearSettings[None], problem: Problem) -> Model:
    if settings.rule == "least-squares":
        return LeastSquares(settings, problem)
    return Perceptron(settings, problem) if settings.rule == "perceptron" else Piecewise(settings, problem)
