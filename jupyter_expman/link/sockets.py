"""The lines between a run's processes: Unix sockets in a private folder, so no port is opened."""

from __future__ import annotations

import glob
import os
import selectors
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

from .. import files
from ..background import in_background
from ..clusters import runtime, schedulers
from ..log import logged
from ..model import events as ev
from ..store.job_folder import JobFolder
from . import messages
from .messages import Message

_MAX_FOLDER_LENGTH = 40  # a socket's whole path can have about 100 bytes


class Line:
    """One connection between two of a run's processes."""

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


class Peer(Protocol):
    """The far end of a line, on this node or on another."""

    def send(self, message: Message) -> None: ...


Heard = tuple[Peer, Message | None]  # with None, its line has closed


class Switchboard:
    """Where others reach this process."""

    def __init__(self, name: str, *, for_container: bool = False) -> None:
        """A container may not see this node's temporary folder, but it shares Linux's abstract sockets."""
        self._folder: Path | None = None
        if for_container and sys.platform == "linux":
            self.address = f"@{name}-{files.random_name()}"
        else:
            self._folder = _private_folder(name)
            self.address = str(self._folder / "line")  # for this node
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(_as_bound(self.address))
        self._listener.listen(1024)
        self._from_afar: SimpleQueue[Heard] = SimpleQueue()
        self._wake_in, self._wake_out = socket.socketpair()
        self._wake_in.setblocking(False)
        self._selector = selectors.DefaultSelector()
        for own in (self._listener, self._wake_out):
            self._selector.register(own, selectors.EVENT_READ)

    def open(self, folder: JobFolder, launch: ev.Launched) -> str:
        """Return the address for any node. On a cluster, Dask carries the lines from the others."""
        if not schedulers.of(launch).spans_hosts:
            return self.address
        from . import dask_relay

        return dask_relay.start_scheduler(self._hear, folder.keys_dir(launch.chapter), launch)

    def _hear(self, peer: Peer, message: Message | None) -> None:
        """In Dask's thread."""
        self._from_afar.put((peer, message))
        self.wake()

    def wake(self) -> None:
        """From any thread: let `listen` return."""
        with suppress(BlockingIOError):  # it has been rung already
            self._wake_in.send(b"!")

    def add(self, line: Line) -> None:
        line.greet()
        self._selector.register(line, selectors.EVENT_READ)

    def fileno(self) -> int:
        """It is readable when there is something to listen to."""
        return int(self._selector.fileno())

    def listen(self, timeout_s: float) -> list[Heard]:
        heard: list[Heard] = []
        for key, _ in self._selector.select(timeout_s):
            line = key.fileobj
            if isinstance(line, Line):
                heard += [(line, said) for said in line.receive()]
                if not line.open:
                    self._selector.unregister(line)
                    line.close()
                    heard.append((line, None))
            elif line is self._wake_out:
                self._wake_out.recv(1 << 16)
            else:
                self._accept()
        while not self._from_afar.empty():
            heard.append(self._from_afar.get())
        return heard

    def _accept(self) -> None:
        connection = self._listener.accept()[0]
        if (
            self._folder or _user_at(connection) == os.geteuid()
        ):  # any user can dial an abstract socket
            self.add(Line(connection))
        else:
            connection.close()

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _private_folder(name: str) -> Path:
    base = tempfile.gettempdir()
    base = base if len(base.encode()) <= _MAX_FOLDER_LENGTH else "/tmp"
    for left_by_predecessor in Path(base).glob(f"{glob.escape(name)}-*"):
        shutil.rmtree(left_by_predecessor, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=base))


def _as_bound(address: str) -> str:
    return "\0" + address[1:] if address.startswith("@") else address


def _user_at(connection: socket.socket) -> int:
    credentials = connection.getsockopt(
        socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII")
    )
    return int(struct.unpack("iII", credentials)[1])


def connect(address: str) -> socket.socket:
    """Connect to a switchboard on this node."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(_as_bound(address))
    except OSError:
        connection.close()
        raise
    return connection


def dial(address: str, keys: Path, *, may_have_threads: bool) -> Line:
    """Open a line to a switchboard. It has `heard` once the other end has answered."""
    if not address.startswith("tls://"):
        return Line(connect(address))
    ours, theirs = socket.socketpair()
    if may_have_threads:
        in_background(lambda: _relay(theirs, address, keys))
    else:  # a process that forks cannot have Dask's threads, so Dask gets its own process
        with theirs:
            command = [sys.executable, str(runtime.IMPORT_ROOT), "relay", address, str(keys)]
            subprocess.Popen(command, stdin=theirs.fileno())
    return Line(ours)


def _relay(connection: socket.socket, address: str, keys: Path) -> None:
    with connection, logged(f"reach {address}", Exception):
        from . import dask_relay

        dask_relay.relay(connection, address, keys)


def most_lines(launch: ev.Launched) -> int:
    """Raise the limit on open files as far as allowed, and return how many lines fit in it."""
    import resource

    with logged("raise the limit on open files", OSError, ValueError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0] % (1 << 31)  # no limit is -1
    return max(1, (limit - 64) // 2 if schedulers.of(launch).spans_hosts else limit - 24)
