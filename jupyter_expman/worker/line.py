"""One connection between a driver and a worker."""

from __future__ import annotations

import socket
from contextlib import suppress

from ..model import messages


class Line:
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
