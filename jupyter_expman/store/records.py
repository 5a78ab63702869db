"""Checkable records of events: one line each, with the format, a length and a CRC."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..model import events as ev
from .files import FORMAT, NewerFormatError

# JSON escapes the record separator, so a reader finds the next record after any damage.
_RECORD = re.compile(rb"\x1e([0-9a-f]{8}) (([0-9]{1,4}) ([0-9]{1,9}) ([^\x1e\n]*))\n")


class Scan(NamedTuple):
    events: list[ev.Event]
    good_bytes: int  # up to the first byte that is not part of a good record
    damaged: bool  # something other than a torn last record was passed over


def encode(events: Iterable[ev.Event]) -> bytes:
    lines = []
    for event in events:
        payload = json.dumps(ev.to_dict(event), separators=(",", ":")).encode()
        body = b"%d %d %s" % (FORMAT, len(payload), payload)
        lines.append(b"\x1e%08x %s\n" % (zlib.crc32(body), body))
    return b"".join(lines)


def _good(data: bytes) -> Iterator[re.Match[bytes]]:
    for match in _RECORD.finditer(data):
        if int(match[4]) == len(match[5]) and int(match[1], 16) == zlib.crc32(match[2]):
            yield match


def good_spans(data: bytes) -> list[tuple[int, int]]:
    """Return the stretches of `data` that hold good records."""
    spans: list[tuple[int, int]] = []
    for match in _good(data):
        start = spans.pop()[0] if spans and spans[-1][1] == match.start() else match.start()
        spans.append((start, match.end()))
    return spans


def scan(data: bytes, path: Path) -> Scan:
    payloads = []
    good_bytes = 0
    for match in _good(data):
        if int(match[3]) > FORMAT:
            raise NewerFormatError(path, int(match[3]))
        payloads.append(match[5])
        if match.start() == good_bytes:
            good_bytes = match.end()
    events = [ev.from_dict(fields) for fields in json.loads(b"[%s]" % b",".join(payloads))]
    return Scan(events, good_bytes, damaged=b"\n" in data[good_bytes:])
