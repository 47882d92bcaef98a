"""An estimator from a run file, or from the modules of PyTorch."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from parallel_nn.data.encoding import Label
from parallel_nn.data.labels import numbered
from parallel_nn.errors import InputError
from parallel_nn.estimators.classical import BayesClassifier, LinearClassifier
from parallel_nn.estimators.classifier import as_given, label_column
from parallel_nn.estimators.elman import ElmanClassifier, ElmanRegressor
from parallel_nn.estimators.estimator import LOG, Estimator
from parallel_nn.estimators.forecasting import SERIES_KEYWORDS
from parallel_nn.estimators.keywords import spelling_keywords
from parallel_nn.estimators.memories import HopfieldNetwork, SynergeticClassifier
from parallel_nn.jobs.prediction import require_answers
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.storage.runs import read_run

_ESTIMATORS: dict[str, type[Estimator]] = {
    "elman": ElmanClassifier,
    "hopfield": HopfieldNetwork,
    "synergetic": SynergeticClassifier,
    "linear": LinearClassifier,
    "bayes": BayesClassifier,
}
TORCH_TASKS = ("classify", "classify-steps", "regress", "regress-steps")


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
    if run.encoding.purpose != "forecast":  # there, all of X is inputs
        stored = {name: value for name, value in stored.items() if name not in SERIES_KEYWORDS}
    taken = {name: stored[name] for name in kind._get_param_names() if name in stored}
    estimator = kind(**(taken | keywords)).set_params(**taken)._keep((run, None))
    estimator._loaded = {name: value for name, value in taken.items() if name not in keywords}
    return estimator.set_params(**keywords)  # after the fit, so that `partial_fit` sees them as changes


@spelling_keywords
def from_torch(rnn: Any, linear: Any, *, task: str | None = None, classes: Any = None, **keywords: Any) -> Any:
    """The fitted estimator that answers as a torch.nn.RNN, GRU or LSTM does under a torch.nn.Linear.

    `linear` reads the top layer's final state, of each direction in turn. If it is two or three times as wide, it also
    reads the states' mean and their maximum; `readout` says otherwise. `task` is "classify", "classify-steps",
    "regress" or "regress-steps"; left out, it is "regress" for one output and "classify" for more. `classes` are the
    outputs' labels, 0, 1, ... if left out. Other keywords are set on the estimator.
    """
    from parallel_nn.estimators import pytorch

    pytorch.require_modules(rnn, linear)
    task = task or ("regress" if linear.out_features == 1 and classes is None else "classify")
    if task not in TORCH_TASKS or (task.startswith("regress") and classes is not None):
        raise InputError(f"task must be one of {', '.join(TORCH_TASKS)}, and only the first two have classes.")
    kind: type[Estimator] = ElmanRegressor
    known: tuple[Label, ...] = ()
    order, labels = np.arange(linear.out_features), None
    if task.startswith("classify"):
        count = max(2, linear.out_features)
        classes = label_column(range(count) if classes is None else classes)
        numbers, known = numbered(classes, "classes")
        if not len(classes) == len(known) == count:
            raise InputError(f"classes must be {count} different labels, in the order of linear's outputs.")
        kind, order, labels = ElmanClassifier, np.argsort(numbers), as_given(classes, numbers)
    run = pytorch.as_run(rnn, linear, known, order, task.endswith("steps"), keywords.pop("readout", None))
    network = {name: getattr(run.settings, name) for name in ("task", *ElmanSettings.NETWORK)}
    return kind(**(network | keywords))._keep((run, labels))
