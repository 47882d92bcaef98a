"""Messages between two ranks. No call blocks inside MPI, and the time that each takes is booked."""

import os
import time
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from parallel_nn.cluster.comm import serialization
from parallel_nn.models.patterns import Array

CHUNK_BYTES = 1 << 28
"""Well under the 2 GiB at which some MPI libraries fail."""
SPIN_SECONDS = 0.002
NAP_SHARE, LONGEST_NAP = 0.02, 0.002
_yield = getattr(os, "sched_yield", lambda: None)


def poll(ready: Callable[..., Any], *arguments: Any) -> None:
    """Wait until `ready`: first by yielding the core, then in naps of a fiftieth of the wait so far.

    A blocking MPI call would burn a core, starve ranks that share it and keep signal handlers from running. The
    watchdog ends a wait that would never end.
    """
    began = perf_counter()
    while not ready(*arguments):
        waited = perf_counter() - began
        if waited < SPIN_SECONDS:
            _yield()
        else:
            time.sleep(min(waited * NAP_SHARE, LONGEST_NAP))


class Link:
    """One rank's end of a communicator. Messages from one rank to another arrive in the order in which they left."""

    def __init__(self, comm: Any) -> None:
        from mpi4py import MPI

        self._comm, self._byte, self._status = comm, MPI.BYTE, MPI.Status()
        self._posted: list[Any] = []
        self.waiting = 0.0
        """Seconds until a message began to arrive, or until its receiver took it."""
        self.communication = 0.0
        """Seconds in which data moved."""
        self.bytes_sent = 0

    def post(self, rank: int, values: Array) -> None:
        """Start to send. The values must stay as they are until `settle`."""
        began = perf_counter()
        for chunk in serialization.chunks(values, CHUNK_BYTES):
            self._posted.append(self._comm.Isend([chunk, self._byte], rank))
        self.bytes_sent += values.nbytes
        self.communication += perf_counter() - began

    def settle(self) -> None:
        """Wait until all that was posted has left."""
        began = perf_counter()
        while self._posted:
            poll(self._posted.pop().Test)
        self.waiting += perf_counter() - began

    def send(self, rank: int, values: Array) -> None:
        """Send, and wait until the receiver has the values, so that the next message does not compete for the link."""
        began = perf_counter()
        for chunk in serialization.chunks(values, CHUNK_BYTES):
            poll(self._comm.Issend([chunk, self._byte], rank).Test)
        self.bytes_sent += values.nbytes
        self.communication += perf_counter() - began

    def receive(self, rank: int, values: Array) -> None:
        began = self._arrival(rank)
        for chunk in serialization.chunks(values, CHUNK_BYTES):
            poll(self._comm.Irecv([chunk, self._byte], rank, 0).Test)
        self.communication += perf_counter() - began

    def invite(self, rank: int) -> None:
        """Tell a rank that this one is ready for its messages."""
        self.post(rank, np.zeros(1, np.uint8))

    def await_invitation(self, rank: int) -> None:
        self.receive(rank, np.empty(1, np.uint8))

    def send_object(self, rank: int, value: Any) -> None:
        header, buffers = serialization.pack(value)
        for buffer in [np.frombuffer(header, np.uint8), *buffers]:
            self.post(rank, buffer)
        self.settle()

    def receive_object(self, rank: int) -> Any:
        self._arrival(rank)
        header = np.empty(self._status.Get_count(self._byte), np.uint8)
        self.receive(rank, header)
        return serialization.unpack(header, lambda buffer: self.receive(rank, buffer))

    def _arrival(self, rank: int) -> float:
        began = perf_counter()
        poll(self._comm.Iprobe, rank, 0, self._status)
        now = perf_counter()
        self.waiting += now - began
        return now
