"""A digest of a function and its values that stays the same when a notebook is run again.

Pickles do not: they hold cells' names, line numbers, the order of sets and which strings are shared.
"""

from __future__ import annotations

import copyreg
import hashlib
import io
import math
import pickle
import sys
import types
import typing
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from ...log import logger
from . import pickling

_ATOMS = {type(None), bool, int, float, complex, str, bytes}
_INCIDENTAL = ("__firstlineno__", "__slotnames__", "_cloudpickle_submodules")
_CODE = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_name"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_exceptiontable"),
)
_MAX_TEXTS = 5000
_COST_OF_A_WORD = 500  # in the bytes that could be read in the same time


class Fingerprint:
    def __init__(self, words: Sequence[str] = (), most_bytes: float = math.inf) -> None:
        self._room = most_bytes
        self.texts: dict[str, None] = {}  # the strings that were met, some of which may name files
        self._digest = hashlib.sha256()
        self._seen: dict[int, tuple[int, Any]] = {}  # which keeps each alive, and so its id unique
        self._pickler = pickling.Freezer(io.BytesIO(), protocol=pickle.HIGHEST_PROTOCOL)
        self._pickler.words = words

    def of(self, value: Any) -> str:
        """Return the digest, or "" if one cannot be made."""
        try:
            return self.digest(value)
        except Exception as error:  # it runs the user's own __reduce__
            logger.warning("Could not fingerprint a run, to find its duplicates. %r", error)
            return ""

    def digest(self, value: Any) -> str:
        self._feed(value)
        return self._digest.hexdigest()

    def _take(self, data: Any, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise OverflowError("The value is too large to compare.")
        self._digest.update(data)

    def _say(self, *words: object) -> None:
        self._take(data := ascii(words).encode(), len(data) + _COST_OF_A_WORD)

    def _note(self, values: Iterable[Any]) -> None:
        if len(self.texts) < _MAX_TEXTS:
            self.texts.update(dict.fromkeys(value for value in values if type(value) is str))

    def _feed(self, value: Any) -> None:
        kind = type(value)
        if kind in (bytes, bytearray, pickle.PickleBuffer):
            view = memoryview(value.raw() if kind is pickle.PickleBuffer else value)
            self._say("bytes", view.nbytes)
            self._take(view, view.nbytes)
        elif kind in _ATOMS:
            self._say(value)
            self._note([value])
        elif kind in (tuple, frozenset, types.CodeType):  # whether these are shared means nothing
            self._feed_contents(value)
        elif id(value) in self._seen:
            self._say("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._feed_contents(value)

    def _feed_all(self, kind: str, values: Iterable[Any]) -> None:
        items = list(values)
        self._say(kind, len(items))
        if len(items) > 100 and set(map(type, items)) <= _ATOMS:
            self._say(items)
            return self._note(items[:100])
        for item in items:
            self._feed(item)

    def _feed_contents(self, value: Any) -> None:
        kind, torch = type(value), sys.modules.get("torch")
        if kind in (list, tuple):
            self._feed_all(kind.__name__, value)
        elif kind is dict:
            keys = [key for key in value if not (type(key) is str and key in _INCIDENTAL)]
            self._feed_all("keys", keys)
            self._feed_all("values", (value[key] for key in keys))
        elif kind in (set, frozenset):
            self._feed_all(kind.__name__, sorted(value, key=ascii))
        elif kind is types.CodeType:
            self._feed_all("code", (getattr(value, name, None) for name in _CODE))
        elif kind is typing.TypeVar:
            self._say("TypeVar", value.__name__)
        elif torch and isinstance(value, torch.Tensor):
            self._say(kind.__name__, value.dtype, value.shape, value.requires_grad, value.device)
            flat = value.detach().to_dense().cpu().reshape(-1).contiguous().view(torch.uint8)
            self._take(flat.numpy(), len(flat))
            self._feed(vars(value))
        else:
            self._note([str(value)] if isinstance(value, PurePath) else [])
            self._feed_reduced(value)

    def _feed_reduced(self, value: Any) -> None:
        reduced = self._pickler.reducer_override(value)
        if reduced is NotImplemented:
            if isinstance(value, type | types.FunctionType):
                return self._say("named", value.__module__, value.__qualname__)
            reducer = self._pickler.dispatch_table.get(type(value)) or copyreg.dispatch_table.get(
                type(value)
            )
            reduced = reducer(value) if reducer else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(reduced, str):
            return self._say("named", getattr(value, "__module__", None), reduced)
        # The fourth and fifth parts are iterators.
        self._feed_all(
            "reduced", (list(p) if n in (3, 4) and p else p for n, p in enumerate(reduced))
        )
