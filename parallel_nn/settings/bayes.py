"""What the Bayes classifier can be told."""

from dataclasses import dataclass
from typing import Literal

from parallel_nn.settings.model import Open
from parallel_nn.settings.moments import MomentSettings
from parallel_nn.settings.options import option


@dataclass(frozen=True, kw_only=True)
class BayesSettings(MomentSettings[Open]):
    covariance: Literal["shared", "per-class", "diagonal"] = option(
        "shared", "One covariance for all classes (LDA), one for each (QDA), or variances alone (naive Bayes)."
    )
    shrinkage: float | None = option(
        None,
        "Weight of a spherical covariance mixed in. Left out, it follows from the data's size and ranges.",
        least=0,
        most=1,
    )
    priors: tuple[float, ...] | None = option(
        None,
        "Relative priors in the classes' order; one number makes all equal. Left out, the classes' shares.",
        above=0,
        metavar="P,P,...",
    )
