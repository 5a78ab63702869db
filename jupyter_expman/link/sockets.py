"""The lines between a driver and its workers: Unix sockets in a private folder, so no port is opened."""

from __future__ import annotations

import selectors
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from ..clusters import schedulers
from ..model import events as ev
from ..store.job_folder import JobFolder
from . import messages
from .messages import Message

_MAX_FOLDER_LENGTH = 40  # a socket's whole path can have about 100 bytes


class Line:
    """One connection between a driver and a worker."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = b""
        self.open = True
        self.heard = False  # from the other end, at least once

    def fileno(self) -> int:
        return self._socket.fileno()

    def greet(self) -> None:
        self._send(b"\n")

    def send(self, message: messages.Message) -> None:
        self._send(messages.encode(message))

    def _send(self, data: bytes) -> None:
        with suppress(OSError):  # `receive` finds the line closed, after what was still said on it
            self._socket.sendall(data)

    def receive(self) -> list[messages.Message]:
        """Call it when the line is readable."""
        try:
            data = self._socket.recv(1 << 20)
        except OSError:
            data = b""
        self.open, self.heard = bool(data), self.heard or bool(data)
        *lines, self._buffer = (self._buffer + data).split(b"\n")
        return [messages.decode(line) for line in lines if line]

    def close(self) -> None:
        self.open = False
        self._socket.close()


class Switchboard:
    """Where the workers reach their driver."""

    def __init__(self, name: str) -> None:
        base = tempfile.gettempdir()
        base = base if len(base.encode()) <= _MAX_FOLDER_LENGTH else "/tmp"
        for left_by_predecessor in Path(base).glob(f"{name}-*"):
            shutil.rmtree(left_by_predecessor, ignore_errors=True)
        self._folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=base))
        self._address = str(self._folder / "driver")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self._address)
        self._listener.listen(1024)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    def open(self, folder: JobFolder, launch: ev.Launched) -> str:
        """Return the address to dial. On a cluster, Dask carries the lines from the other nodes."""
        if not schedulers.of(launch).spans_hosts:
            return self._address
        from . import dask_relay

        return dask_relay.start_scheduler(self._address, folder.keys_dir(launch.chapter), launch)

    def fileno(self) -> int:
        """It is readable when there is something to listen to."""
        return int(self._selector.fileno())

    def listen(self, timeout_s: float) -> list[tuple[Line, Message | None]]:
        """Return the messages that came in, and a None for each line that closed."""
        heard: list[tuple[Line, Message | None]] = []
        for key, _ in self._selector.select(timeout_s):
            line = key.fileobj
            if isinstance(line, Line):
                heard += [(line, said) for said in line.receive()]
                if not line.open:
                    self._selector.unregister(line)
                    line.close()
                    heard.append((line, None))
            else:
                line = Line(self._listener.accept()[0])
                line.greet()
                self._selector.register(line, selectors.EVENT_READ)
        return heard

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
