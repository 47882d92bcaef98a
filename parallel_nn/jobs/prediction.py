"""Using a trained model."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import partial

from parallel_nn.cluster import blas, running
from parallel_nn.cluster.comm.team import Team
from parallel_nn.cluster.events import Listener
from parallel_nn.cluster.mapping import ChunkFunction, Spreader, apply_by_chunk
from parallel_nn.cluster.running import Placement
from parallel_nn.errors import InputError
from parallel_nn.models import catalogue
from parallel_nn.models.model import Model, Predictor
from parallel_nn.models.patterns import Arrays, Patterns
from parallel_nn.storage.runs import Run

_PLAIN = nullcontext()


def loaded(run: Run) -> Model:
    model = catalogue.build(run.model, run.settings, run.problem)
    model.load(run.weights)
    return model


def require_answers(path: object, run: Run, tell: Callable[[str], None]) -> None:
    """Refuse a checkpoint that cannot answer yet, and tell of one that can."""
    if run.log.finished:
        return
    stopped = f"{path} is a checkpoint at step {run.log.step:,} of an unfinished run."
    if not catalogue.build(run.model, run.settings, run.problem).predicts_unfinished:
        raise InputError(f"{stopped} Finish it with `parallel-nn train --resume`.")
    tell(stopped)


def predict(
    model: Predictor,
    patterns: Patterns,
    placement: Placement | None = None,
    listener: Listener | None = None,
    wanted: Collection[str] | None = None,
) -> Arrays:
    """The model's answers: those of its arrays that `wanted` names, or all."""
    function = model.predict if wanted is None else keeping(wanted, model.predicting(wanted))
    return shared_out(model, function, patterns, placement, listener)


def keeping(wanted: Collection[str], function: ChunkFunction) -> ChunkFunction:
    """Drop the other arrays chunk by chunk: scores for all patterns and all classes may not fit the memory."""
    return partial(_kept, wanted, function)


def _kept(wanted: Collection[str], function: ChunkFunction, patterns: Patterns, first: int) -> Arrays:
    return {name: values for name, values in function(patterns, first).items() if name in wanted}


def shared_out(
    model: Predictor,
    function: ChunkFunction,
    patterns: Patterns,
    placement: Placement | None,
    listener: Listener | None,
) -> Arrays:
    """What one of the model's methods gives for all chunks of patterns, with the same bits however they are shared.

    Without `placement` this takes one thread. Given no number of ranks, it takes a thread for each core, which spares
    starting ranks.
    """
    threads = 1
    if placement is not None and (len(patterns) > model.chunk or placement.started):
        if placement.ranks or placement.started:
            return running.run(partial(_on_ranks, function, patterns, model.chunk), placement, listener)
        threads = placement.settled(lambda cores: cores).ranks or 1
    announcing = running.announcing_compilation(listener) if listener else _PLAIN
    with announcing, blas.one_thread() if model.uses_blas else _PLAIN:
        return apply_by_chunk(function, patterns, model.chunk, threads=threads)


def _on_ranks(function: ChunkFunction, patterns: Patterns, chunk: int, team: Team) -> Arrays:
    return Spreader(team)(function, patterns, chunk)
