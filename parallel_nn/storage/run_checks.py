"""Whether the parts of a run agree. Kernels trust the shapes that the settings imply, and check no bounds."""

from typing import TYPE_CHECKING

from parallel_nn.models import catalogue
from parallel_nn.storage.scores import NO_CLASS, ClassScores

if TYPE_CHECKING:
    from parallel_nn.storage.runs import Run


def require_consistent(run: "Run") -> None:
    """Raise ValueError, with the reason, unless the settings, the pre-processing and the arrays describe one model."""
    model = catalogue.build(run.model, run.settings, run.problem)
    check = model.check if run.log.finished or model.predicts_unfinished else model.check_unfinished
    check(run.weights, run.progress)
    _require_encoding(run, model.any_length)
    _require_mistakes(run)
    if not isinstance(run.log.step, int) or run.log.step < 0:
        raise ValueError(f"its step is {run.log.step!r}")


def _require_encoding(run: "Run", any_length: bool) -> None:
    """The encoding shapes later data, and the problem shapes the model."""
    problem, encoding = run.problem, run.encoding
    fixed = slice(1 if any_length else 0, None)  # `partial_fit` may have brought sequences of another length
    pairs: dict[str, tuple[object, object]] = {
        "task": (encoding.purpose, run.settings.purpose),
        "shape": (encoding.shape[fixed], problem.shape[fixed]),
        "classes": (len(encoding.classes), problem.classes),
        "outputs": (len(encoding.outputs), problem.outputs),
        "targets for each step": (encoding.per_step, problem.per_step),
    }
    recipe = encoding.forecast
    if encoding.features is not None and not (recipe and recipe.horizon):
        pairs["input columns"] = len(encoding.features), problem.shape[-1]
    if recipe:
        widths = {len(row) for tail in recipe.tails for row in tail.values}
        pairs["last rows"] = widths, {len(encoding.features or encoding.outputs)}
        steps, inputs = recipe.window + (recipe.horizon or 0), recipe.inputs(len(encoding.outputs), max(widths))
        pairs["forecast's patterns"] = (steps, inputs), problem.shape
    for name, (read, modelled) in pairs.items():
        if read != modelled:
            raise ValueError(f"its pre-processing and its model disagree on the {name}: {read} and {modelled}")


def _require_mistakes(run: "Run") -> None:
    if (mistakes := run.mistakes) is None:
        return
    classes = len(run.assessment.classes) if isinstance(run.assessment, ClassScores) else 0
    arrays = mistakes.truth, mistakes.prediction, mistakes.ids, mistakes.pictures
    if len({len(values) for values in arrays if values is not None}) > 1 or not all(
        ((numbers >= NO_CLASS) & (numbers < classes)).all() for numbers in (mistakes.truth, mistakes.prediction)
    ):
        raise ValueError("its mistakes do not fit its assessment")
