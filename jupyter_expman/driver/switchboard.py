"""Where workers reach the driver: a Unix socket in a private folder, so no port is opened."""

from __future__ import annotations

import selectors
import shutil
import socket
import tempfile
from pathlib import Path

from ..model import events as ev
from ..model.messages import Message
from ..store.job_folder import JobFolder
from ..worker.line import Line

_MAX_FOLDER_LENGTH = 40  # a socket's whole path can have about 100 bytes


class Switchboard:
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
        if launch.scheduler == "local":
            return self._address
        from . import bridge

        return bridge.start(self._address, folder.keys_dir(launch.chapter), launch)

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
