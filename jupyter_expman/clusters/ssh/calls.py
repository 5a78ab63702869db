"""The messages between this machine and its agent on another: a line of JSON, then raw bytes."""

from __future__ import annotations

import errno
import json
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO, Any

from ...files import BLOCK_BYTES, DamagedError, Entry
from ...model import events as ev
from ...model.errors import ExpmanError
from ...store.job_folder import JobFolder
from ...store.mirror import Cursor
from ..schedulers.base import Job, JobState, SchedulerError
from ..schedulers.batch import Queue

_RECORDS: dict[str, Callable[..., Any]] = {
    kind.__name__: kind for kind in (Entry, Queue, Cursor, Job, ev.Launched)
}
_ERRORS = {kind.__name__: kind for kind in (SchedulerError, DamagedError)}


def encode(value: Any) -> tuple[bytes, list[bytes]]:
    """Return the line, and the bytes that follow it."""
    blobs: list[bytes] = []

    def tagged(item: Any) -> Any:
        kind = type(item).__name__
        match item:
            case bytes():
                blobs.append(item)
                return {"bytes": len(item)}
            case PurePath():
                return {"path": item.as_posix()}
            case JobFolder():
                return {"folder": item.path.as_posix()}
            case JobState():
                return {"state": item.name}
            case OSError():  # systems number the same error differently
                name = errno.errorcode.get(item.errno or 0, "EIO")
                return {"os": [name, item.strerror or str(item), str(item.filename or "")]}
            case Exception():
                return {"error": [kind, str(item) if isinstance(item, ExpmanError) else repr(item)]}
            case _ if kind in _RECORDS:
                return {kind: tagged(item._asdict() if hasattr(item, "_asdict") else vars(item))}
            case dict():
                return {"dict": {key: tagged(member) for key, member in item.items()}}
            case list() | tuple() | set():
                return [tagged(member) for member in item]
        return item

    return json.dumps(tagged(value)).encode() + b"\n", blobs


def write(stream: IO[bytes], value: Any, moved: Callable[[], None] = lambda: None) -> None:
    line, blobs = encode(value)
    stream.write(line)
    for blob in blobs:
        for start in range(0, len(blob), BLOCK_BYTES):
            stream.write(blob[start : start + BLOCK_BYTES])
            moved()
    stream.flush()


def read(stream: IO[bytes], moved: Callable[[], None] = lambda: None) -> Any:
    """Return the next message. A stream that ends, even inside one, raises `EOFError`."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError

    def blob(size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (block := stream.read(min(size - len(data), BLOCK_BYTES))):
                raise EOFError
            data += block
            moved()
        return bytes(data)

    def plain(item: Any) -> Any:
        if isinstance(item, list):
            return [plain(member) for member in item]
        if not isinstance(item, dict):
            return item
        ((tag, body),) = item.items()
        match tag:
            case "bytes":
                return blob(body)
            case "path":
                return Path(body)
            case "folder":
                return JobFolder(Path(body))
            case "state":
                return JobState[body]
            case "os":
                return OSError(getattr(errno, body[0], errno.EIO), body[1], body[2] or None)
            case "error":
                return _ERRORS.get(body[0], ExpmanError)(body[1])
            case "dict":
                return {key: plain(member) for key, member in body.items()}
        return _RECORDS[tag](**plain(body))

    moved()
    return plain(json.loads(line))


def name_of(operation: Callable[..., Any]) -> str:
    return f"{operation.__module__}:{operation.__name__}"
