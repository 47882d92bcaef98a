"""The private connection between a process that starts ranks and their master."""

import threading
from multiprocessing.connection import Connection
from typing import Any

from parallel_nn.cluster.comm import serialization
from parallel_nn.models.patterns import Array

ADDRESS, KEY = "PARALLEL_NN_CONDUIT", "PARALLEL_NN_CONDUIT_KEY"
"""The variables that tell the master where to connect. Only a holder of the key gets in."""
CHUNK_BYTES = 1 << 17


class Conduit:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sending = threading.Lock()

    def send(self, value: Any) -> None:
        header, buffers = serialization.pack(value)
        with self._sending:
            self._connection.send_bytes(header)
            for buffer in buffers:
                for chunk in serialization.chunks(buffer, CHUNK_BYTES):
                    self._connection.send_bytes(chunk.data)

    def receive(self) -> Any:
        return serialization.unpack(self._connection.recv_bytes(), self._fill)

    def close(self) -> None:
        self._connection.close()

    def _fill(self, buffer: Array) -> None:
        for chunk in serialization.chunks(buffer, CHUNK_BYTES):
            self._connection.recv_bytes_into(chunk.data)
