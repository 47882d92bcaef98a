"""Named tuples as arguments of kernels."""

from typing import Any

from numba import types
from numba.core.typeconv import Conversion
from numba.extending import models, register_model


class NamedTupleOf(types.NamedTuple):
    """The type of a named tuple whose members convert as plain arguments do: a contiguous array to any strides, say.

    numba's own type for a named tuple accepts exact matches only.
    """

    def __init__(self, kind: Any, **members: Any) -> None:
        super().__init__([members[name] for name in kind._fields], kind)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        if getattr(other, "instance_class", None) is not self.instance_class:
            return None
        ways = [context.can_convert(given, wanted) for given, wanted in zip(other, self, strict=True)]
        return Conversion.safe if all(way is not None and way <= Conversion.safe for way in ways) else None


register_model(NamedTupleOf)(models.TupleModel)
