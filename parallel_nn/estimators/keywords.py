"""An estimator's keywords, made from the settings that the command line has as options."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import Field, dataclass, fields
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

from parallel_nn.errors import ForeseenError, spelt
from parallel_nn.settings.options import Settings, option

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class CallSettings(Settings):
    """The keywords that only Python has. They are described here, and checked where they are used."""

    n_ranks: int | None = option(None, "Ranks to start for `fit`. Left out, as many as help: 1 for a small problem.")
    comm: object = option(None, "An mpi4py communicator, all of whose ranks call `fit`. Only rank 0's data is read.")
    layout: Literal["steps-first", "channels-first"] = option(
        "steps-first", "Whether a sequence is (steps, inputs), or (channels, time) as aeon holds it."
    )
    verbose: bool = option(False, "Print each epoch's figures to standard error.")


def chosen(kind: type[Settings], only: Collection[str] | None = None, skip: Collection[str] = ()) -> list[Field[Any]]:
    return [each for each in fields(kind) if each.name not in skip and (only is None or each.name in only)]


def give_keywords(estimator: Any, settings: list[Field[Any]], **defaults: Any) -> None:
    """Give a class the `__init__` that scikit-learn expects, which only stores its keywords, and document them."""
    defaults = {each.name: defaults.get(each.name, each.default) for each in settings}

    def __init__(self: Any, **given: Any) -> None:
        if unknown := sorted(given.keys() - defaults.keys()):
            raise TypeError(f"{estimator.__name__} has no keyword {unknown[0]!r}. It takes {', '.join(defaults)}.")
        vars(self).update(defaults, **given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(s.name, keyword, default=defaults[s.name], annotation=s.type) for s in settings]
    signature = inspect.Signature([inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD), *parameters])
    vars(__init__).update(__signature__=signature)
    __init__.__qualname__ = f"{estimator.__name__}.__init__"
    estimator.__init__ = __init__
    for name, default in defaults.items():  # for a subclass whose own __init__ sets only some
        setattr(estimator, name, default)
    entries = [f"{s.name} : default={defaults[s.name]!r}\n    {in_python(s.metadata['help'])}" for s in settings]
    estimator.__doc__ = "\n".join([inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "-" * 10, *entries])


def in_python(text: str) -> str:
    """A message with its settings spelt as keywords, such as `learning_rate`."""
    return spelt(text, "`{}`".format)


def spelling_keywords(method: Callable[P, T]) -> Callable[P, T]:
    """For every public function and method: its errors name settings as Python's user knows them."""

    @wraps(method)
    def spelling(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return method(*arguments, **keywords)
        except ForeseenError as error:
            error.args = (in_python(error.message),)
            raise

    return spelling
