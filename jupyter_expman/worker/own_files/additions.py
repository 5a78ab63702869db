"""Tells what a trial has added to a text file, and adds the same to another version of it. All is pure."""

from __future__ import annotations

import json
import re
from collections import Counter
from itertools import takewhile
from typing import Any

MAX_BYTES = 8 << 20
# With no earlier version to go by, a longer list is more likely data than one trial's results.
_MOST_FIRST_ENTRIES = 20
_MISSING = object()


class _ConflictError(Exception):
    pass


def is_text(data: bytes) -> bool:
    return b"\0" not in data[:8192] and not data.startswith(b"\x80")  # as a pickle does


def _document(data: bytes) -> Any:
    """Return a JSON file's list or dict, or else None."""
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, list | dict) else None


def _documents(*versions: bytes) -> list[Any] | None:
    found = [_document(data) if data.strip() else _MISSING for data in versions]
    return None if None in found else found


def adds(old: bytes, new: bytes) -> bool:
    """Tell whether the new version has all of the old one, and more."""
    if old == new:
        return False
    if documents := _documents(old, new):
        return _contains(*documents)
    try:
        return bool(_added_lines(old.splitlines(), new.splitlines()))
    except _ConflictError:
        return False


def _contains(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _contains(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return not Counter(map(repr, old)) - Counter(map(repr, new))
    return old is _MISSING or repr(old) == repr(new)


def merged(old: bytes | None, present: bytes, new: bytes) -> bytes | None:
    """Make the change from `old` to `new` in the present version. Return None if that cannot be done.

    `old` is None if there was no file yet.
    """
    if present == old or not present.strip():
        return new
    try:
        if documents := _documents(old or b"", present, new):
            if isinstance(whole := _merged_value(*documents, is_first=old is None), list | dict):
                indent = re.match(rb"\s*[\[{]\r?\n([ \t]*)", new)
                text = json.dumps(whole, indent=indent[1].decode() if indent else None)
                return text.encode() + b"\n" * new.endswith(b"\n")
            return None
        there, ours = present.splitlines(), new.splitlines()
        more = _first_entries(there, ours) if old is None else _added_lines(old.splitlines(), ours)
    except _ConflictError:
        return None
    end = b"\r\n" if b"\r\n" in present else b"\n"
    return end.join([*there, *more]) + end * new.endswith(b"\n")


def _merged_value(old: Any, present: Any, new: Any, *, is_first: bool) -> Any:
    if present is _MISSING or repr(present) == repr(old):
        return new
    if repr(new) == repr(old):
        return present
    if isinstance(present, dict) and isinstance(new, dict):
        before = old if isinstance(old, dict) else {}
        return present | {
            key: _merged_value(
                before.get(key, _MISSING), present.get(key, _MISSING), value, is_first=is_first
            )
            for key, value in new.items()
        }
    if isinstance(present, list) and isinstance(new, list):
        if is_first:
            return present + _first_entries(present, new)
        return present + _added(old if isinstance(old, list) else [], new)
    if is_first and repr(present) != repr(new):
        raise _ConflictError
    return new


def _added(old: list[Any], new: list[Any]) -> list[Any]:
    left, more = Counter(map(repr, old)), []
    for item in new:
        left[repr(item)] -= 1
        if left[repr(item)] < 0:
            more.append(item)
    if +left:
        raise _ConflictError
    return more


def _added_lines(old: list[bytes], new: list[bytes]) -> list[bytes]:
    try:
        return _added(old, new)
    except _ConflictError:
        # pandas may write the numbers of a table's old rows in another way.
        if len(new) > len(old) and new[0] == old[0] and re.search(b"[,\t;]", new[0]):
            return new[len(old) :]
        raise


def _first_entries(present: list[Any], new: list[Any]) -> list[Any]:
    """What both versions begin with, such as a header, is there once."""
    same = takewhile(lambda pair: repr(pair[0]) == repr(pair[1]), zip(present, new, strict=False))
    if len(more := new[len(list(same)) :]) > _MOST_FIRST_ENTRIES:
        raise _ConflictError
    return more
