"""What a model that is split into parts may ask of the ranks that hold its other parts."""

from collections.abc import Sequence
from typing import Protocol

from parallel_nn.models.patterns import Array


class Exchange(Protocol):
    """The ranks that together hold one copy of a model, each a run of its parts (neuron blocks or layers).

    Values only travel here; they are never summed. The model sums them in the order of its parts, which keeps the
    bits independent of who holds what. All arrays are contiguous.
    """

    holdings: Sequence[range]
    """Each holder's parts, in order."""
    place: int
    """This rank's index in `holdings`."""

    def swap(self, outgoing: Sequence[Array], incoming: Sequence[Array]) -> None:
        """Send `outgoing[i]` to holder i and fill `incoming[i]` from it, for every holder but this one."""

    def send(self, place: int, values: Array) -> None:
        """Send to one holder."""

    def receive(self, place: int, values: Array) -> None:
        """Fill `values` from one holder."""


class Alone:
    """The exchange of a rank that holds every part."""

    place = 0

    def __init__(self, parts: int) -> None:
        self.holdings: Sequence[range] = [range(parts)]

    def swap(self, outgoing: Sequence[Array], incoming: Sequence[Array]) -> None:
        pass

    def send(self, place: int, values: Array) -> None:
        raise ValueError("there is no other holder")

    def receive(self, place: int, values: Array) -> None:
        raise ValueError("there is no other holder")
