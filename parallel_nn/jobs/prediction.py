"""Using a trained model."""

from contextlib import nullcontext
from functools import partial

from parallel_nn.cluster import running
from parallel_nn.cluster.events import Listener
from parallel_nn.cluster.running import Where
from parallel_nn.cluster.spreading import Spreader, apply_by_block
from parallel_nn.cluster.team import Team
from parallel_nn.jobs import ranks
from parallel_nn.models import catalogue
from parallel_nn.models.model import Model
from parallel_nn.models.patterns import Arrays, Patterns
from parallel_nn.storage.runs import Run


def loaded(run: Run) -> Model:
    model = catalogue.build(run.model, run.settings, run.problem)
    model.load(run.weights)
    return model


def predict(model: Model, patterns: Patterns, where: Where | None = None, listener: Listener | None = None) -> Arrays:
    """The model's answers, with the same bits however they are shared out.

    Without `where` this takes one thread. Given no number of ranks, it takes a thread for each core if the model allows
    that, which spares starting ranks.
    """
    threads = 1
    if where is not None and (len(patterns) > model.block or where.started):
        if where.ranks or where.started or not model.threaded:
            where = where.settled(partial(ranks.for_prediction, model, patterns))
            return running.run(partial(_predict, model, patterns), where, listener)
        threads = where.settled(lambda cores: cores).ranks or 1
    with running.one_thread() if model.uses_blas else nullcontext():
        return apply_by_block(model.predict, patterns, model.block, threads=threads)


def _predict(model: Model, patterns: Patterns, team: Team) -> Arrays:
    return Spreader(team)(model.predict, patterns, model.block)
