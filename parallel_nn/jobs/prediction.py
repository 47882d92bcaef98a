"""Using a trained model."""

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
    """The model's answers, with the same bits on any number of ranks. Without `where`, in this process."""
    if where is not None and (len(patterns) > model.block or where.started):
        where = where.settled(partial(ranks.for_prediction, model, len(patterns)))
        return running.run(partial(_predict, model, patterns), where, listener)
    if not model.uses_blas:
        return apply_by_block(model.predict, patterns, model.block)
    with running.one_thread():
        return apply_by_block(model.predict, patterns, model.block)


def _predict(model: Model, patterns: Patterns, team: Team) -> Arrays:
    return Spreader(team)(model.predict, patterns, model.block)
