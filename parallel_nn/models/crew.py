"""What a model may ask of the ranks of one node, which share memory and can share the work of an update."""

from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from parallel_nn.kernels.simd.memory import Numbers

Values = TypeVar("Values", bound=NDArray[Any])


class Crew(Protocol):
    """All members make the same calls in the same order."""

    place: int
    size: int

    def shared(self, values: Values) -> Values:
        """One array for all members, which starts as a copy of this contiguous one. Read it only after a `meet`."""

    def meet(self) -> None:
        """Wait for all members. What any wrote before is then seen by all."""

    def wait(self, counts: Numbers) -> None:
        """Finish a meeting at which a kernel gave up waiting; `kernels.simd.meeting` describes the counts."""


class Solo:
    """The crew of a rank that shares nothing."""

    place, size = 0, 1

    def shared(self, values: Values) -> Values:
        return values

    def meet(self) -> None:
        pass

    def wait(self, counts: Numbers) -> None:
        pass
