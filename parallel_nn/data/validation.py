"""The user's own validation patterns, put where those that are set aside would be."""

from dataclasses import replace

import numpy as np

from parallel_nn.data.dataset import Loaded, Split, listed
from parallel_nn.data.sequences.step_classes import training_windows
from parallel_nn.errors import InputError, setting
from parallel_nn.models.patterns import Patterns
from parallel_nn.resources.memory import require_memory


def validated_on(data: Split, own: Loaded) -> Split:
    """The split with these patterns, which are in its encoding, after its training patterns."""
    if data.validation:
        raise InputError(f"With validation data of your own, none is set aside. Leave out {setting('validation')}.")
    if unseen := own.classes[len(data.encoding.classes) :]:
        raise InputError(
            f"The validation data has the class(es) {listed(unseen)}, and the training data has not, so no loss can "
            "be measured on them. Leave their patterns out."
        )
    patterns = own.patterns
    if data.encoding.purpose == "classify-steps":
        patterns = training_windows(patterns, data.encoding.settings)
    notes, files = tuple(dict.fromkeys(data.notes + own.notes)), data.files + own.files
    train, validating = end_to_end(data.train, patterns), own if data.encoding.purpose == "forecast" else None
    return replace(data, train=train, validation=len(patterns), notes=notes, files=files, validating=validating)


def end_to_end(first: Patterns, second: Patterns) -> Patterns:
    way_out = f"Give {setting('validation')}, which copies nothing."
    require_memory(first.nbytes + second.nbytes, "Joining the training and the validation patterns", way_out)
    both, starts = (first.gather(), second.gather()), None
    xs, ys = [each.x for each in both], [each.targets for each in both]
    if first.starts is not None or second.starts is not None or first.shape != second.shape:
        starts = np.concatenate([[0], first.lengths, second.lengths]).cumsum()
        xs = [x.reshape(-1, x.shape[-1]) for x in xs]
        if first.per_step:
            ys = [y.reshape(-1, y.shape[-1]) if y.dtype.kind == "f" else y.ravel() for y in ys]
    # Signed with unsigned bytes would make int16, which is no type of `Patterns`.
    kind = first.x.dtype if first.x.dtype == second.x.dtype else np.result_type(np.float32, *xs)
    return Patterns(np.concatenate(xs, dtype=kind), np.concatenate(ys), starts, first.per_step)
