"""The private connection between a process that starts ranks, the starter, and their master.

On one machine it is a socket. Across hosts it is a folder that both see, so no port is opened to the network.
"""

import os
import pickle
import secrets
import shutil
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any, Protocol

from parallel_nn.cluster.comm import serialization
from parallel_nn.errors import JobError
from parallel_nn.models.patterns import Array

KEY_VARIABLE = "PARALLEL_NN_CHANNEL_KEY"
"""Holds the key to a socket. It is not among the arguments, which other users can read."""
CHUNK_BYTES = 1 << 17
LONGEST_SOCKET_FOLDER = 64
"""In bytes. A socket's whole path may have only about a hundred."""


class Channel(Protocol):
    """One end of a connection that carries Python objects in order. Several threads may send."""

    def send(self, value: object) -> None: ...

    def receive(self) -> Any:
        """Wait for the next object. Raises EOFError or OSError once none can come."""


class Endpoint(Protocol):
    """Where the starter waits for the master."""

    arguments: list[str]
    """What the master passes to `connect`."""
    variables: dict[str, str]
    """What the master needs in its environment."""

    def accept(self) -> Channel: ...

    def close(self) -> None: ...


def connect(kind: str, address: str) -> Channel:
    """The master's end."""
    if kind == "socket":
        return SocketChannel(Client(address, authkey=bytes.fromhex(os.environ[KEY_VARIABLE])))
    return FolderChannel(Path(address), is_master=True)


class SocketChannel:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sending = threading.Lock()

    def send(self, value: object) -> None:
        header, buffers = serialization.pack(value)
        with self._sending:
            self._connection.send_bytes(header)
            for buffer in buffers:
                for chunk in serialization.chunks(buffer, CHUNK_BYTES):
                    self._connection.send_bytes(chunk.data)

    def receive(self) -> Any:
        return serialization.unpack(self._connection.recv_bytes(), self._fill)

    def _fill(self, buffer: Array) -> None:
        for chunk in serialization.chunks(buffer, CHUNK_BYTES):
            self._connection.recv_bytes_into(chunk.data)


class SocketEndpoint:
    """A socket in a private folder, or on Windows a named pipe. Only a holder of the key gets in."""

    def __init__(self) -> None:
        self._folder, address, key = None, None, secrets.token_bytes(32)
        if sys.platform != "win32":
            is_short = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_SOCKET_FOLDER
            self._folder = tempfile.mkdtemp(prefix="parallel_nn-", dir=None if is_short else "/tmp")
            address = f"{self._folder}/socket"
        self._listener = Listener(address, authkey=key)
        self.arguments, self.variables = ["socket", str(self._listener.address)], {KEY_VARIABLE: key.hex()}

    def accept(self) -> Channel:
        connection = self._listener.accept()
        self.close()  # now, so that a starter that is killed leaves nothing behind
        return SocketChannel(connection)

    def close(self) -> None:
        self._listener.close()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


class FolderChannel:
    """Each object is a numbered file, which appears by rename and is deleted by its reader."""

    FIRST_NAP, NAP_GROWTH = 0.002, 1.5

    def __init__(self, folder: Path, *, is_master: bool) -> None:
        self._folder = folder
        self._own, self._other = ("master", "starter") if is_master else ("starter", "master")
        self._longest_nap = 0.5 if is_master else 0.05  # the master may be timing a run
        self._sent = self._received = 0
        self._sending = threading.Lock()
        self.has_other_end = True
        """The starter clears this once the launch has ended."""

    def send(self, value: object) -> None:
        with self._sending:
            unfinished = self._folder / f"{self._own}-writing"
            try:
                with unfinished.open("wb") as file:
                    pickle.dump(value, file, protocol=5)
                unfinished.replace(self._folder / f"{self._own}-{self._sent}")
            except OSError as error:
                raise JobError(f"Nothing can be written in {self._folder} ({error.strerror}).") from None
            self._sent += 1

    def receive(self) -> Any:
        path, nap = self._folder / f"{self._other}-{self._received}", self.FIRST_NAP
        while True:
            could_come = self.has_other_end
            # NFS remembers for a minute that a name did not exist, but a listing makes it look again.
            if path in self._folder.iterdir():
                break
            if not could_come:
                raise EOFError
            time.sleep(nap)
            nap = min(nap * self.NAP_GROWTH, self._longest_nap)
        with path.open("rb") as file:
            value = pickle.load(file)
        path.unlink()
        self._received += 1
        return value


class FolderEndpoint:
    """A private folder within one that the master's host sees."""

    def __init__(self, shared: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix=".channel-", dir=shared.resolve()))
        self.channel = FolderChannel(self._folder, is_master=False)
        self.arguments = ["folder", str(self._folder)]
        self.variables: dict[str, str] = {}

    def accept(self) -> Channel:
        return self.channel

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
