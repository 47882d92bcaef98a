"""From a dataset to patterns: the encoding is fitted on the training side alone, and applied to both."""

from dataclasses import replace

import numpy as np

from parallel_nn.data import limits
from parallel_nn.data.arrays.stacks import Stack, narrowed, require_finite
from parallel_nn.data.dataset import Dataset, Loaded, Split, listed
from parallel_nn.data.encoding import Column, Encoding, Label
from parallel_nn.data.images.pictures import levels_of
from parallel_nn.data.labels import matched, numbered, value_of
from parallel_nn.data.scales import on_training_scale, scale_of
from parallel_nn.data.sequences import step_classes
from parallel_nn.data.sequences.windows import covering, squared, window_counts, windowed
from parallel_nn.data.splits import TEST, TRAIN, VALIDATION, Division
from parallel_nn.data.tables.columns import encode_columns, fit_columns
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Array, Patterns
from parallel_nn.settings.data import LaterSettings
from parallel_nn.settings.model import Task


def in_hand(data: Dataset) -> Dataset:
    """The dataset with its values read, or mapped, once and for all."""
    return replace(
        data,
        values=Stack.of(
            data.values.name, data.values.view() if data.columns else data.values.array(), data.values.file
        ),
    )


def fit(division: Division, purpose: Task, like: Encoding | None = None) -> Split:
    """Patterns to train on, followed by those to validate on, and any to test on.

    `like` is the encoding of a network to start from, whose inputs these patterns must have.
    """
    data, learned = in_hand(division.data), division.rows(TRAIN, VALIDATION)
    columns = None if data.columns is None else fit_columns(data, division.rows(TRAIN))
    if like and like.columns:
        data, columns = replace(_named(data, like), schema=data.schema or like.schema), like.columns
    y, classes, every = _fit_targets(data, purpose, learned)
    patterns, notes = _patterns(data, columns, y)
    patterns = on_training_scale(data.name, patterns, like, None) if like else patterns
    train = _training_side(data, patterns, learned, every)
    outputs = _outputs(data, y) if purpose == "regress" else ()
    settings = replace(data.settings, holdout=None, train_per_class=None, split=None)
    scale = None if data.categories or data.starts is not None else scale_of(patterns)
    levels = levels_of(patterns.x[:1000]) if scale and data.kind == "table" else data.levels
    encoding = Encoding(
        *(data.kind, purpose, train.patterns.shape, classes, outputs, data.per_step, columns, data.schema),
        *(settings, data.usual_ink, levels),
        scale=scale,
    )
    test = _side(data, patterns, division.rows(TEST), every) if TEST in division.sides else None
    notes = [*data.notes, *notes, *train.notes, *(test.notes if test else ()), *_unseen(every, classes)]
    validation = _validation_count(data, patterns.select(np.flatnonzero(division.sides == VALIDATION)), train.patterns)
    test = test and replace(test, notes=())
    return Split(train.patterns, test, encoding, tuple(dict.fromkeys(notes)), validation, data.files)


def _validation_count(data: Dataset, aside: Patterns, train: Patterns) -> int:
    """How many of the patterns `train` come from the patterns or recordings `aside`."""
    window = data.settings.window
    if window is None or not len(aside):
        return len(aside)
    if _has_step_classes(data, aside):
        return len(step_classes.training_windows(aside, data.settings))
    count = int(window_counts(aside.lengths, window, data.settings.stride).sum())
    if not 0 < count < len(train):
        raise InputError(
            f"{setting('validation')} leaves no whole window of {window} steps to {'train' if count else 'validate'} "
            f"on. Give another fraction, or a smaller {setting('window')}."
        )
    return count


def apply(
    data: Dataset,
    encoding: Encoding,
    any_length: bool | None = None,
    later: LaterSettings | None = None,
    every_step: bool = False,
) -> Loaded:
    """Later data as patterns.

    `any_length` says whether the model takes another number of steps than it trained on, and `every_step` whether
    windows must leave no step out.
    """
    is_stepwise = encoding.purpose == "classify-steps"
    data = in_hand(step_classes.as_recordings(data) if is_stepwise else data)
    y, classes = _later_targets(data, encoding)
    patterns, notes = _patterns(_named(data, encoding), encoding.columns, y)
    levels, from_files = later and later.levels, data.kind == "images" and data.ids is not None
    if from_files and levels:
        raise InputError(f"Image files state their own scale. Leave out {setting('levels')}.")
    patterns = patterns if from_files else on_training_scale(data.name, patterns, encoding, levels or None)
    window = data.settings.window
    if is_stepwise:
        loaded = Loaded(patterns, data.names(), classes)
    elif every_step and window and len(patterns.shape) == 2:
        loaded = Loaded(*covering(patterns, data.names(), window, data.settings.stride, encoding.per_step), classes)
    else:
        loaded = _side(data, patterns, None, classes)
    any_length = encoding.kind == "sequences" if any_length is None else any_length
    patterns = _shaped(data.name, loaded.patterns, encoding, any_length)
    notes += [*loaded.notes, *_unseen(classes, encoding.classes)]
    order = np.argsort(data.rows) if is_stepwise and data.rows is not None else None
    return Loaded(patterns, loaded.ids, classes, (*data.notes, *notes), data.files, order)


def _later_targets(data: Dataset, encoding: Encoding) -> tuple[Array | None, tuple[Label, ...]]:
    """y, and the training classes followed by any new ones."""
    if data.targets is None:
        return None, encoding.classes
    if encoding.purpose == "regress":
        y = _real_targets(data)
        if y.shape[-1] != len(encoding.outputs) or data.per_step != encoding.per_step:
            each = f"{len(encoding.outputs)} for each {'step' if encoding.per_step else 'pattern'}"
            raise InputError(f"{data.name} has targets of shape {y.shape}, but the model was trained on {each}.")
        return y, ()
    numbers, found = numbered(data.targets, data.name)
    _check_classes(data, found, encoding.purpose)
    renumbered, classes = matched(found, encoding.classes)
    return renumbered[numbers], classes


def require_like_training(data: Split, any_length: bool) -> None:
    """Refuse test patterns of another length, once it is known whether the model takes them."""
    if data.test:
        _shaped("The test data", data.test.patterns, data.encoding, any_length)


def _fit_targets(
    data: Dataset, purpose: Task, rows: Array | None
) -> tuple[Array | None, tuple[Label, ...], tuple[Label, ...]]:
    """y for all patterns, the classes of the training rows, and those followed by the other rows' classes."""
    if data.targets is None:
        return None, (), ()
    if purpose == "regress":
        return _real_targets(data), (), ()
    numbers, found = numbered(data.targets, data.name)
    _check_classes(data, found, purpose)
    learned = Patterns(numbers, numbers, data.starts, data.per_step, rows).targets
    trained = np.bincount(learned, minlength=len(found)) > 0
    order = np.argsort(~trained, kind="stable")
    every = tuple(found[number] for number in order)
    if purpose != "store" and trained.sum() < 2:
        raise InputError(f"{data.name} has only one class to train on, {every[0]!r}. A classifier needs two or more.")
    return np.argsort(order)[numbers], every[: trained.sum()], every


def require_classes(data: Dataset, purpose: Task) -> None:
    """Refuse targets that are no classes, before a split tries to keep them in proportion."""
    if data.targets is not None and purpose != "regress":
        _check_classes(data, numbered(data.targets, data.name)[1], purpose)


def _check_classes(data: Dataset, found: tuple[Label, ...], purpose: Task) -> None:
    way_out = f"For a quantity, give {setting('task')} regress; for another column, {setting('target')}."
    if len(found) > limits.CLASSES and purpose != "store":
        raise InputError(f"{data.name} has {len(found):,} classes, above the limit of {limits.CLASSES:,}. {way_out}")
    values = [value_of(label) for label in found]
    numbers = [value for value in values if value is not None]
    if purpose == "store" or len(numbers) < len(found):
        return
    count = data.values.shape[0] if data.per_step else len(data)
    fractional = any(number % 1 for number in numbers) and len(found) > min(20, count / 2)
    # Whole numbers in a table that are many, rarely repeated and not consecutive are counts or prices.
    scattered = data.schema and len(found) > max(50, count / 4) and max(numbers) - min(numbers) > 1.2 * len(found)
    if fractional or scattered:
        raise InputError(f"The targets of {data.name} are continuous, such as {found[-1]}, not classes. {way_out}")


def _real_targets(data: Dataset) -> Array:
    assert data.targets is not None
    try:
        y = np.ascontiguousarray(data.targets, np.float64)
    except (ValueError, TypeError):
        raise InputError(
            f"The targets of {data.name} are labels such as {listed(data.targets.ravel()[:1])}, and "
            f"{setting('task')} regress "
            f"needs numbers. Give {setting('task')} classify."
        ) from None
    require_finite(f"{data.name}: y", y)
    return y[..., None] if y.ndim == (2 if data.per_step and data.starts is None else 1) else y


def _outputs(data: Dataset, y: Array | None) -> tuple[str, ...]:
    assert y is not None
    return data.outputs or (("y",) if y.shape[-1] == 1 else tuple(f"y{n + 1}" for n in range(y.shape[-1])))


def _named(data: Dataset, encoding: Encoding) -> Dataset:
    """An array has no names, so it is taken to hold the training table's inputs in order."""
    if data.columns is None and encoding.columns is not None and data.values.shape[-1] != encoding.shape[-1]:
        raise InputError(
            f"{data.name} has {data.values.shape[-1]} features, but the model was trained on {encoding.shape[-1]}: "
            f"{listed(encoding.features or ())}."
        )
    if data.columns is not None and encoding.columns is not None:
        if data.schema and encoding.schema and not (data.schema.headed and encoding.schema.headed):
            data = _by_position(data, encoding.schema.inputs)
        have = {(name, name in data.categories) for name in data.columns or ()}
        if lacking := [c.name for c in encoding.columns if (c.name, c.categories is not None) not in have]:
            raise InputError(f"{data.name} lacks {listed(lacking)} as the model was trained on it. Prepare it alike.")
    if data.columns is not None and encoding.columns is None:
        if data.categories:
            raise InputError(f"{data.name} has text in {listed(list(data.categories))}; the model takes only numbers.")
        require_finite(data.name, data.values.view())
    return data


def _by_position(data: Dataset, inputs: tuple[str, ...]) -> Dataset:
    """A prepared table under the training table's names, where either had no header."""
    assert data.columns is not None
    if len(data.columns) != len(inputs):
        return data
    names = dict(zip(data.columns, inputs, strict=True))
    return replace(data, columns=inputs, categories={names[name]: texts for name, texts in data.categories.items()})


def _patterns(data: Dataset, columns: tuple[Column, ...] | None, y: Array | None) -> tuple[Patterns, list[str]]:
    x, file, notes = data.values.view(), data.values.file, list[str]()
    if data.columns is not None:
        values = x
        if columns is not None:
            x, notes = encode_columns(data, values, columns)
        if x is not values or file is None:
            x, file = narrowed(data.name, x), None
    return squared(Patterns(x, y, data.starts, data.per_step and y is not None, file=file)), notes


def _has_step_classes(data: Dataset, patterns: Patterns) -> bool:
    return data.per_step and patterns.y is not None and patterns.y.dtype.kind != "f"


def _training_side(data: Dataset, patterns: Patterns, rows: Array | None, classes: tuple[Label, ...]) -> Loaded:
    side = _side(data, patterns, rows, classes)
    if not _has_step_classes(data, patterns):
        return side
    return Loaded(step_classes.training_windows(side.patterns, data.settings), (), classes)


def _side(data: Dataset, patterns: Patterns, rows: Array | None, classes: tuple[Label, ...]) -> Loaded:
    patterns, ids = patterns if rows is None else patterns.select(rows), data.names(rows)
    if data.settings.window is None or _has_step_classes(data, patterns):
        return Loaded(patterns, ids, classes)
    if len(patterns.shape) != 2:
        raise InputError(f"--window cuts recordings of (steps, inputs), and {data.name} has none. Leave it out.")
    patterns, ids, notes = windowed(patterns, ids, data.settings.window, data.settings.stride)
    return Loaded(patterns, ids, classes, tuple(notes))


def _shaped(name: str, patterns: Patterns, encoding: Encoding, any_length: bool) -> Patterns:
    have, want = patterns.shape, encoding.shape
    if any_length and len(have) == len(want) == 2 and have[1] == want[1]:
        return patterns
    if patterns.starts is not None:
        raise InputError(
            f"{name} has sequences of {patterns.lengths.min()} to {have[0]} steps of {have[1]} inputs, but the model "
            f"takes patterns of shape {want}."
        )
    if have == want:
        return patterns
    if np.prod(have) == np.prod(want) and min(np.count_nonzero(np.array(shape) > 1) for shape in (have, want)) <= 1:
        values = Stack.of(name, patterns.x, patterns.file).reshaped(want)
        return replace(patterns, x=values.array(), file=values.file)
    if any_length and len(have) == 1 and want[1:] == (1,):
        return replace(patterns, x=patterns.x[..., None], file=None)
    way_out = (
        f"Train with {setting('size')} to have every image resized."
        if encoding.kind == "images"
        else "Give data like that."
    )
    raise InputError(f"{name} has patterns of shape {have}, but the model was trained on shape {want}. {way_out}")


def _unseen(every: tuple[Label, ...], classes: tuple[Label, ...]) -> list[str]:
    if not classes or len(every) == len(classes):
        return []
    return [f"No training pattern is of class {listed(every[len(classes) :])}; patterns of it count as wrong."]
