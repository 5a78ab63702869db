"""The parts of an output that no pickle can hold, and that are no part of a result: locks, files and the like."""

from __future__ import annotations

import io
import socket
import threading
import types
import weakref
from typing import Any

from ..restore import rebuild
from . import pickling

_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_OTHERS = (io.IOBase, socket.socket, threading.Thread, threading.local, weakref.ref)
_IN_MEMORY = (io.BytesIO, io.StringIO)


def is_plumbing(value: Any) -> bool:
    kind = type(value)
    return (
        kind in _LOCKS
        or kind is types.GeneratorType
        or (isinstance(value, _OTHERS) and not isinstance(value, _IN_MEMORY))
        or kind.__module__.startswith(
            ("multiprocessing.", "concurrent.futures.", "queue", "_queue")
        )
        or kind.__name__.endswith("DataLoaderIter")
    )


def leaving_it_out(left_out: set[str]) -> type[pickling.Pickler]:
    """Return a pickler that stores a new lock for a lock, and None for the rest. It names what it met."""

    class Leaving(pickling.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if not is_plumbing(obj):
                return super().reducer_override(obj)
            if type(obj) in _LOCKS:
                return _LOCKS[type(obj)], ()
            left_out.add(type(obj).__name__)
            return rebuild.itself, (None,)

    return Leaving
