"""The master and its slaves. The sequential run is a team of one, which never loads MPI."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from parallel_nn.cluster.comm import topology
from parallel_nn.cluster.comm.point_to_point import Link
from parallel_nn.cluster.events import Listener, ignore
from parallel_nn.cluster.launch.signals import StopRequest
from parallel_nn.cluster.launch.watchdog import Watchdog
from parallel_nn.models.patterns import Array

T = TypeVar("T")


class Traffic(NamedTuple):
    """One rank's seconds of communication and of waiting, and its bytes sent, so far."""

    communication: float
    waiting: float
    bytes_sent: int


class Team:
    """Slaves wait in `serve` until the master has `everyone` call a function."""

    link: Link
    """Absent from a team of one."""

    def __init__(self, comm: Any = None, watchdog: Watchdog | None = None, stop: StopRequest | None = None) -> None:
        self.rank: int = 0 if comm is None else comm.rank
        self.size: int = 1 if comm is None else comm.size
        if comm is not None:
            self.link = Link(comm)
        self._comm, self._children = comm, topology.children(self.rank, self.size, "tree")
        self.nodes: list[int] = []
        """As `find_nodes` gives them, once that has been called."""
        self.watchdog = watchdog
        self.stop = stop or StopRequest()
        self.tell: Listener = ignore
        self.engaged = False
        """Whether the ranks are inside a function together, so that one cannot leave without stranding the others."""

    @property
    def is_master(self) -> bool:
        return self.rank == 0

    def everyone(self, function: Callable[..., T], *arguments: Any, **for_master: Any) -> T:
        """Call `function(team, *arguments)` on every rank. Keyword arguments go to the master's call alone."""
        self.engaged = True
        self.broadcast((function, arguments))
        result = function(self, *arguments, **for_master)
        self.engaged = False
        return result

    def serve(self) -> Any:
        """Be a slave until the master calls `dismiss`; return what it passed."""
        while True:
            function, arguments = self.broadcast()
            if function is None:
                return arguments
            function(self, *arguments)

    def dismiss(self, parting: Any) -> None:
        self.broadcast((None, parting))

    def broadcast(self, value: Any = None) -> Any:
        """The master's value, on every rank."""
        if not self.is_master:
            value = self.link.receive_object(topology.parent(self.rank, "tree"))
        for child in reversed(self._children):
            self.link.send_object(child, value)
        return value

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in order, on the master."""
        values = [value]
        for child in self._children:
            values += self.link.receive_object(child)
        if not self.is_master:
            self.link.send_object(topology.parent(self.rank, "tree"), values)
        return values

    def gather_rows(self, row: Sequence[float]) -> Array:
        """Every rank's numbers, as the rows of a table on the master. Unlike `gather`, this pickles nothing."""
        below = topology.descendants(self.rank, self.size, "tree")
        table = np.empty((len(below), len(row)))
        table[0] = row
        for child in self._children:
            ranks = topology.descendants(child, self.size, "tree")
            self.link.receive(child, table[ranks.start - self.rank : ranks.stop - self.rank])
        if not self.is_master:
            self.link.post(topology.parent(self.rank, "tree"), table)
            self.link.settle()
        return table

    def find_nodes(self) -> list[int]:
        """On all ranks at once: for each rank, the first one that can share memory with it."""
        if self.size > 1 and not self.nodes:
            from mpi4py import MPI

            near = self._comm.Split_type(MPI.COMM_TYPE_SHARED, key=self.rank)
            groups = near.group, self._comm.group
            (first,) = groups[0].Translate_ranks([0], groups[1])
            for each in (*groups, near):
                each.Free()
            self.nodes = self.broadcast(self.gather(first))
        return self.nodes or [0]

    def communicator(self, ranks: range) -> Any:
        """A new communicator of some ranks, which they alone make, all at once."""
        everyone = self._comm.group
        group = everyone.Incl(list(ranks))
        made = self._comm.Create_group(group, tag=1)
        group.Free()
        everyone.Free()
        return made

    def traffic(self) -> Traffic:
        if self.size == 1:
            return Traffic(0.0, 0.0, 0)
        return Traffic(self.link.communication, self.link.waiting, self.link.bytes_sent)

    def set_timeout(self, seconds: float) -> None:
        if self.watchdog:
            self.watchdog.set_timeout(seconds)

    def close(self) -> None:
        """Give back the communicators, of which a process may hold only a few thousand."""
        assert self.watchdog
        self.watchdog.close()
        self._comm.Free()
