"""What `compare` can be told, and the models that it knows."""

from dataclasses import dataclass
from typing import Any

from parallel_nn.errors import InputError
from parallel_nn.settings.options import Settings, option

CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "elman": ("elman", {}),
    "elman-whole": ("elman", {"feed": "whole"}),
    "hopfield": ("hopfield", {}),
    "synergetic": ("synergetic", {}),
    "least-squares": ("linear", {}),
    "perceptron": ("linear", {"rule": "perceptron"}),
    "piecewise": ("linear", {"rule": "piecewise"}),
    "phi-polynomial": ("linear", {"phi": "polynomial"}),
    "phi-random": ("linear", {"phi": "random"}),
    "bayes-shared": ("bayes", {}),
    "bayes-per-class": ("bayes", {"covariance": "per-class"}),
    "bayes-diagonal": ("bayes", {"covariance": "diagonal"}),
}
"""Each one's model, and its settings that differ from the defaults."""


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    models: tuple[str, ...] | None = option(
        None,
        f"Only these, whether or not they suit the data: {', '.join(CONTENDERS)}.",
        metavar="NAME,...",
    )
    folds: int | None = option(None, "Test every pattern once, in this many folds.", least=2, metavar="K")
    noise: tuple[float, ...] = option(
        (0.05, 0.1, 0.2, 0.4), "Shares of the test values to replace at random.", least=0, most=1, metavar="F,..."
    )
    seed: int = option(0, "Seed of the split, the noise and every model.", least=0, below=2**63)
    hidden: tuple[int, ...] | None = option(None, "The Elman networks' layers.", least=1, metavar="N[,N...]")
    epochs: int | None = option(None, "The Elman networks' passes over the patterns.", least=1)
    ranks_per_trial: int | None = option(
        None,
        "Ranks that share each training. Default: more where one training is most of the work.",
        least=1,
        metavar="K",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.models or ():
            if name not in CONTENDERS:
                raise InputError(f"--models has no {name!r}. Choose among {', '.join(CONTENDERS)}.")
        object.__setattr__(self, "noise", tuple(sorted({0.0, *self.noise})))
