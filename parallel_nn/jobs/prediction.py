"""Using a trained model."""

from contextlib import nullcontext
from functools import partial

from parallel_nn.cluster import running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener
from parallel_nn.cluster.mapping import BlockFunction, Spreader, apply_by_block
from parallel_nn.cluster.running import Placement
from parallel_nn.models import catalogue
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Arrays, Patterns
from parallel_nn.storage.runs import Run

_PLAIN = nullcontext()


def loaded(run: Run) -> Model:
    model = catalogue.build(run.model, run.settings, run.problem)
    model.load(run.weights)
    return model


def predict(
    model: Model, patterns: Patterns, placement: Placement | None = None, listener: Listener | None = None
) -> Arrays:
    return shared_out(model, model.predict, patterns, placement, listener)


def shared_out(
    model: Model, function: BlockFunction, patterns: Patterns, placement: Placement | None, listener: Listener | None
) -> Arrays:
    """What one of the model's methods gives for all blocks of patterns, with the same bits however they are shared.

    Without `placement` this takes one thread. Given no number of ranks, it takes a thread for each core, which spares
    starting ranks.
    """
    threads = 1
    if placement is not None and (len(patterns) > model.block or placement.started):
        if placement.ranks or placement.started:
            return running.run(partial(_on_ranks, function, patterns, model.block), placement, listener)
        threads = placement.settled(lambda cores: cores).ranks or 1
    announcing = running.announcing_compilation(listener) if listener else _PLAIN
    with announcing, running.one_thread() if model.uses_blas else _PLAIN:
        return apply_by_block(function, patterns, model.block, threads=threads)


def _on_ranks(function: BlockFunction, patterns: Patterns, block: int, team: Team) -> Arrays:
    return Spreader(team)(function, patterns, block)
