"""What the linear classifiers can be told."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.settings.model import Open
from parallel_nn.settings.moments import MomentSettings
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class LinearSettings(MomentSettings[Open]):
    rule: Literal["perceptron", "least-squares", "piecewise"] = option("least-squares", "How the boundaries are found.")
    multiclass: Literal["argmax", "cascade"] = option(
        "argmax", "The highest score wins, or the first class that is told from all later ones."
    )
    ridge: float | None = option(
        None,
        "Least squares: penalty on squared weights. Left out, 1, and less for features that span under 1.",
        least=0,
    )
    epochs: int | Open = option(None, "Perceptron and piecewise: passes over the patterns, at most.", least=1)
    patience: int = option(20, "Perceptron: stop after this many epochs without fewer errors.", least=1)
    pieces: int = option(8, "Piecewise: prototypes, and so linear pieces, of each class.", least=1)
    phi: Literal["none", "polynomial", "random"] = option("none", "A fixed map of the features before the rule.")
    degree: int = option(2, "Highest degree of the polynomial map.", least=1, most=16)
    phi_features: int = option(1024, "Features that the random map makes.", least=1)
    phi_width: float = option(1.0, "Width of the random map's Gaussian kernel, in spreads of the data.", above=0)
    rescale: bool = option(True, "Measure each feature in its range, for the perceptron, the pieces and the map.")
