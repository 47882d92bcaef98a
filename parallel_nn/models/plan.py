"""The work of one training, as the loop, `-n`, `study` and `plan` all read it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a training is cut into steps, lanes and parts. The settings and the problem decide it, never the ranks."""

    patterns: int
    """All patterns, those that validate included."""
    lanes: int
    batch: int
    """Patterns a step."""
    shuffled: bool = False
    """Whether each epoch draws its batches in a new order. Otherwise every step sees all patterns, in one order."""
    epochs: int = 1
    """Passes over the patterns, at most."""
    parts: int = 1
    """Neuron blocks or layers that different ranks may hold."""
    pipelined: bool = False
    """Whether the parts are stages, through which every lane passes on one set of ranks."""
    validation: int = 0
    """Patterns held out of training, which come in steps of their own at the end of each epoch."""
    validates_last: bool = False
    """Whether those are the last patterns, and not a random draw."""
    exact: bool = False
    """Whether `merge` gives the same bits in any order. A rank's lanes then come as one batch and skip the tree."""
    elementwise: bool = False
    """Whether `merge` treats each element alike, so that ranks can each merge a slice of the partial results."""
    replicated: bool = False
    """Whether any rank can `update` from all lanes' result. No weights need then come back from the master."""
    gathers: bool = False
    """Whether the first step only collects a row for each pattern on the master, through `rows` and `keep`."""
    together: int = 1
    """How many lanes `partial` takes at once, a power of two. It merges them as the tree would."""
    kernel_modules: tuple[str, ...] = ()
    """The modules of `kernels` that training uses. All ranks load them at once, before the clock starts."""

    def gathers_in(self, step: int) -> bool:
        return self.gathers and not step

    @property
    def training_steps(self) -> int:
        """The steps of an epoch that learn."""
        return -(-(self.patterns - self.validation) // self.batch)

    @property
    def epoch_steps(self) -> int:
        """All steps of an epoch: those that learn, then those that validate."""
        return self.training_steps + -(-self.validation // self.batch)

    @property
    def steps(self) -> int:
        """The steps of the whole training, if it does not end early."""
        return self.epochs * self.epoch_steps
