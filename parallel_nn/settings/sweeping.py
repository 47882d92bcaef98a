"""What `sweep` can be told, besides the settings that it varies."""

from dataclasses import dataclass

from parallel_nn.errors import setting
from parallel_nn.settings.options import Settings, option

MOST_TRIALS = 10_000
USUAL_MEMBERS = 8


@dataclass(frozen=True, kw_only=True)
class SweepSettings(Settings):
    trials: int | None = option(
        None, "Try this many settings, drawn at random. Default: the whole grid.", least=1, most=MOST_TRIALS
    )
    folds: int | None = option(
        None,
        "Score on this many folds. Default: 3, or one validation set for a series or many patterns.",
        least=2,
        metavar="K",
    )
    seeds: int = option(1, "Train each trial from this many seeds.", least=1, most=100, metavar="K")
    halving: bool = option(True, "Stop weak trials early. With --no-halving every trial gets all folds and seeds.")
    combine: int | None = option(
        None,
        f"End in an ensemble of up to K trials, if it validates as well. Default: {USUAL_MEMBERS}; "
        f"1 with {setting('vary')}.",
        least=1,
        most=64,
        metavar="K",
    )
    ranks_per_trial: int = option(1, "Ranks that share each training.", least=1, metavar="K")
