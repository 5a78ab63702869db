"""Checkable records of events: one line each, with the format, a length and a CRC."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import files
from ..files import NewerFormatError
from ..model import events as ev
from . import migrations

# JSON escapes the record separator, so a reader finds the next record after any damage.
_HEAD = re.compile(rb"\x1e([0-9a-f]{8}) ([0-9]{1,4}) ([0-9]{1,9}) ")


class Scan(NamedTuple):
    events: list[ev.Event]
    good_bytes: int  # up to the first byte that is not part of a good record
    damaged: bool  # something other than a torn last record was passed over
    size: int  # up to the end of the last good record


def encode(events: Iterable[ev.Event]) -> bytes:
    lines = []
    for event in events:
        payload = json.dumps(ev.to_dict(event), separators=(",", ":")).encode()
        lines.append(_line(ev.FORMAT, payload))
    return b"".join(lines)


def _line(version: int, payload: bytes) -> bytes:
    body = b"%d %d %s" % (version, len(payload), payload)
    return b"\x1e%08x %s\n" % (zlib.crc32(body), body)


def rewritten(data: bytes, shorten: Callable[[dict[str, Any]], dict[str, Any]]) -> bytes:
    """Return the good records, each changed and as long as before: a driver `follows` so many bytes."""
    result = bytearray(b" " * len(data))
    for start, end, version, payload in _good(data):
        changed = json.dumps(shorten(json.loads(payload)), separators=(",", ":")).encode()
        result[start:end] = _line(version, changed.ljust(len(payload)))
    return bytes(result)


def _good(data: bytes) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield each good record's start, end, format and JSON."""
    for head in _HEAD.finditer(data):
        (start, opening), (crc, version, length) = head.span(), head.groups()
        end = opening + int(length)
        if data[end : end + 1] == b"\n" and int(crc, 16) == zlib.crc32(data[start + 10 : end]):
            yield start, end + 1, int(version), data[opening:end]


def good_spans(data: bytes) -> list[tuple[int, int]]:
    """Return the stretches of `data` that hold good records."""
    spans: list[tuple[int, int]] = []
    for start, end, _, _ in _good(data):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
    return spans


def decode(records: Iterable[dict[str, Any]], path: Path) -> list[ev.Event]:
    try:
        return list(map(ev.from_dict, records))
    except ev.UnknownRecordError as error:
        raise NewerFormatError.of_unknown(path, error) from None


def scan(data: bytes, path: Path) -> Scan:
    payloads = []
    good_bytes, end, oldest = 0, 0, ev.FORMAT
    for start, end, version, payload in _good(data):
        if version > ev.FORMAT:
            raise NewerFormatError.of_version(path, version, ev.FORMAT)
        payloads.append(payload)
        oldest = version if version < oldest else oldest
        if start == good_bytes:
            good_bytes = end
    events = decode(json.loads(b"[%s]" % b",".join(payloads)), path)
    if oldest < 3:
        migrations.add_codes(events)
    return Scan(events, good_bytes, damaged=b"\n" in data[good_bytes:], size=end)


def follows(events: list[ev.Event]) -> list[int]:
    """Return the generation before these events' own, and how many bytes of it their driver read."""
    return next((e.follows for e in events[:1] if isinstance(e, ev.DriverStarted)), [])


def scan_journal(segments: list[Path]) -> list[Scan]:
    """Scan a journal's segments, without what a driver wrote after another had taken its place."""
    scans: list[Scan] = []
    chapter, fence = None, list[int]()
    for path in reversed(segments):
        generation, size = int(path.parent.name), -1
        if path.parent.parent != chapter:
            chapter, fence = path.parent.parent, []
        if fence and generation >= max(1, fence[0]):
            size = fence[1] if generation == fence[0] else 0
        scans.append(found := scan(files.read(path, 0, size), path))
        fence = follows(found.events) or fence
    return scans[::-1]
