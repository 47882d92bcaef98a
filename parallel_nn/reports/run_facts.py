"""What a run was given: its data, its split, and those of its settings that had any effect."""

from collections.abc import Callable
from dataclasses import asdict
from types import SimpleNamespace

from parallel_nn.data.dataset import listed
from parallel_nn.data.encoding import Encoding
from parallel_nn.models.elman.inputs.shapes import fed_shape
from parallel_nn.models.hopfield.couplings import SUMMED
from parallel_nn.settings.elman import ElmanSettings
from parallel_nn.storage.runs import Run

Condition = Callable[[SimpleNamespace], object]

APPLIES_IF: dict[str, dict[tuple[str, ...], Condition]] = {
    "elman": {
        ("patience", "validation"): lambda run: run.validation or run.validates,
        ("activation",): lambda run: run.cell == "elman",
        ("frame", "hop"): lambda run: (run.frame or 1) > 1,
        ("downsample",): lambda run: (run.downsample or 1) > 1,
        ("stretch", "gain"): lambda run: run.augment and run.kind != "images",
        ("shift",): lambda run: run.augment,
        ("drift",): lambda run: run.drift,
        ("differences", "anomalies"): lambda run: run.kind == "sequences" or run.differences or run.anomalies,
        ("bidirectional", "readout", "radius", "rule", "truncate"): lambda run: run.has_steps,
        ("feed",): lambda run: run.kind == "images",
        ("smoothing",): lambda run: run.task.startswith("classify"),
        ("causal",): lambda run: run.causal,
        ("blocks",): lambda run: run.partition in ("neurons", "grid"),
    },
    "hopfield": {
        ("margin", "epochs"): lambda run: run.rule == "perceptron",
        ("thresholds",): lambda run: run.rule != "dense",
        ("partition",): lambda run: run.rule in SUMMED,
        ("blocks",): lambda run: run.rule in SUMMED and run.partition == "neurons",
    },
    "linear": {
        ("ridge", "form"): lambda run: run.rule == "least-squares",
        ("epochs",): lambda run: run.rule != "least-squares",
        ("patience",): lambda run: run.rule == "perceptron",
        ("pieces",): lambda run: run.rule == "piecewise",
        ("multiclass",): lambda run: run.rule != "piecewise",
        ("degree",): lambda run: run.phi == "polynomial",
        ("phi_features", "phi_width"): lambda run: run.phi == "random",
    },
    "bayes": {("form",): lambda run: run.covariance != "diagonal"},
}
"""For each model, the settings that only act under a condition on the others."""


def settings_in_force(run: Run) -> dict[str, object]:
    settings = asdict(run.settings)
    settings |= {name: run.figures[name] for name in ("rule", "thresholds") if name in run.figures}
    has_steps = isinstance(run.settings, ElmanSettings) and fed_shape(run.settings, run.problem).steps > 1
    known = SimpleNamespace(**settings, kind=run.encoding.kind, validates=run.problem.validation, has_steps=has_steps)
    idle = {name for names, applies in APPLIES_IF.get(run.model, {}).items() if not applies(known) for name in names}
    return {name: value for name, value in settings.items() if name not in idle}


def data_facts(run: Run) -> dict[str, object]:
    encoding = run.encoding
    source = run.sources.data or "not recorded, as the run came from Python or from version 0.1.0"
    content = _content(encoding)
    content += f", {len(encoding.classes):,} classes" if encoding.classes else ""
    return {"data": f"{source} ({content})", "split": _split(run)}


def _content(encoding: Encoding) -> str:
    """A forecast's patterns are windows with added inputs, whose shape says nothing of the user's series."""
    if encoding.kind == "series":
        return f"series of {listed(encoding.outputs)}"
    if encoding.kind == "table" and len(encoding.shape) == 1:
        return f"a table of {encoding.shape[0]:,} inputs"
    return f"{encoding.kind} of shape {' x '.join(map(str, encoding.shape))}"


def _holdout_order(run: Run) -> str:
    """Recordings and arrays may be logs too, which a run file does not record; nothing is claimed of those."""
    encoding = run.encoding
    given, is_log = run.sources.split or encoding.settings.split, encoding.schema and encoding.schema.is_log
    if encoding.purpose == "forecast" or given == "last" or (is_log and not given and not encoding.settings.group):
        return ", from the end"
    is_random = given or encoding.kind == "images" or (encoding.schema and encoding.kind == "table")
    return f", at random with seed {run.settings.seed}" if is_random else ""


def _split(run: Run) -> str:
    sources, problem = run.sources, run.problem
    parts = [f"{problem.patterns - problem.validation:,} patterns train"]
    validating = f" (those of {sources.validate_on})" if sources.validate_on else ""
    parts += [f"{problem.validation:,} validate{validating}"] if problem.validation else []
    parts += [f"{run.figures['test_patterns']:,} test"] if "test_patterns" in run.figures else []
    how = ""
    if sources.test:
        how = f"; the test patterns are those of {sources.test}"
    elif sources.train_per_class:
        how = f"; the first {sources.train_per_class} of each class train, and the rest test"
    elif sources.holdout:
        how = f"; a holdout of {sources.holdout}{_holdout_order(run)}"
    return ", ".join(parts) + how
