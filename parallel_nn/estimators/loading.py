"""An estimator from a run file."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn.estimators.classical import BayesClassifier, LinearClassifier
from parallel_nn.estimators.elman import ElmanClassifier, ElmanRegressor
from parallel_nn.estimators.estimator import LOG, Estimator
from parallel_nn.estimators.keywords import spelling_keywords
from parallel_nn.estimators.memories import HopfieldNetwork, SynergeticClassifier
from parallel_nn.jobs.prediction import require_answers
from parallel_nn.storage.runs import read_run

_ESTIMATORS: dict[str, type[Estimator]] = {
    "elman": ElmanClassifier,
    "hopfield": HopfieldNetwork,
    "synergetic": SynergeticClassifier,
    "linear": LinearClassifier,
    "bayes": BayesClassifier,
}


@spelling_keywords
def load(path: str | PathLike[str], **keywords: Any) -> Any:
    """The fitted estimator of a run file from `save` or `parallel-nn train`. Keywords, such as `layout`, are set on it.

    Its other keywords are the run's settings, with those that the data decided filled in.
    """
    run = read_run(Path(path))
    require_answers(path, run, LOG.warning)
    kind = ElmanRegressor if run.encoding.outputs else _ESTIMATORS[run.model]
    stored = asdict(run.encoding.settings) | asdict(run.settings)
    per_class = getattr(kind, "_per_class", "")
    if len(stored.get(per_class) or ()) > 1:
        stored[per_class] = tuple(stored[per_class][k] for k in np.argsort(run.encoding.classes, kind="stable"))
    taken = {name: stored[name] for name in kind._get_param_names() if name in stored}
    estimator = kind(**(taken | keywords)).set_params(**taken)._keep((run, None))
    return estimator.set_params(**keywords)  # after the fit, so that `partial_fit` sees them as changes
