"""Reads a growing TensorBoard event file, with neither TensorBoard nor protobuf.

A record is a length, its CRC, an `Event` message and its CRC. The field numbers below are those of
TensorFlow's event.proto, summary.proto and tensor.proto.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..store.figures import MAX_BYTES

_HEADER = struct.Struct("<QI")
_CRC_BYTES = 4
_SIGNATURE_BYTES = 32  # takes in the time of the first event
_SMALL_BYTES = 512
_MAX_EVENT_BYTES = 1 << 20  # a larger one is a picture or a graph
_SEARCH_BYTES = 1 << 14
_LIKE_A_HEADER = re.compile(rb"(?=(?!\0{4}).{4}\0{4}.{4})", re.DOTALL)

# By a tensor's dtype: the field that lists its values, and the layout of one.
_FLOAT, _DOUBLE, _HALF, _BFLOAT = 1, 2, 19, 14
_DTYPES = {
    _FLOAT: (5, "<f"),
    _DOUBLE: (6, "<d"),
    3: (7, "<i"),
    9: (10, "<q"),
    10: (11, "<?"),
    _BFLOAT: (13, "<f"),
    _HALF: (13, "<e"),
}


class Event(NamedTuple):
    step: int
    time: float
    values: list[tuple[str, float | None]]  # by tag; None for what is not a scalar
    shown: tuple[
        tuple[str, str, bytes], ...
    ] = ()  # each image's or text's tag, suffix and contents


_NOTHING = Event(0, 0.0, [])


class EventReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        # TensorFlow writes from compiled code. The others' images are taken from their calls.
        self._shows = path.name.endswith(".v2")
        self._offset = 0
        self._signature = b""

    def skip_to_end(self) -> None:
        with self.path.open("rb") as file:
            self._signature = file.read(_SIGNATURE_BYTES)
            self._offset = file.seek(0, os.SEEK_END)

    def events(self) -> Iterator[Event]:
        """Give each new event once. Other work gives an empty one, so the caller can always pause."""
        with self.path.open("rb") as file:
            signature = file.read(_SIGNATURE_BYTES)
            if not signature.startswith(self._signature):  # a new writer took the same name
                self._offset = 0
            self._signature = signature
            size = file.seek(0, os.SEEK_END)
            while self._offset + _HEADER.size <= size:
                file.seek(self._offset)
                length = _length(file.read(_HEADER.size))
                if length is None:
                    self._find_next_record(file)
                    yield _NOTHING
                    continue
                end = self._offset + _HEADER.size + length + _CRC_BYTES
                if end > size:
                    return
                small_enough = length <= (MAX_BYTES if self._shows else _MAX_EVENT_BYTES)
                event = (
                    _checked(file.read(length + _CRC_BYTES), self._shows)
                    if small_enough
                    else _NOTHING
                )
                # A record that was cut short has the next one inside its length.
                self._offset = end if event else self._offset + _HEADER.size
                yield event or _NOTHING

    def _find_next_record(self, file: BinaryIO) -> None:
        file.seek(self._offset + 1)
        data = file.read(_SEARCH_BYTES)
        places = (match.start() for match in _LIKE_A_HEADER.finditer(data))
        good = (at for at in places if _length(data[at : at + _HEADER.size]))
        self._offset += 1 + next(good, max(0, len(data) - _HEADER.size + 1))


CRC_MASK = 0xA282EAD8


@cache
def crc32c_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(entry >> 1) ^ (entry & 1) * 0x82F63B78 for entry in table]
    return table


def _masked_crc(data: bytes) -> int:
    crc, table = 0xFFFFFFFF, crc32c_table()
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + CRC_MASK) & 0xFFFFFFFF


@lru_cache(256)
def _length(header: bytes) -> int | None:
    if len(header) < _HEADER.size:
        return None
    length, crc = _HEADER.unpack(header)
    return length if crc == _masked_crc(header[:8]) else None


def _checked(record: bytes, shows: bool) -> Event | None:
    data, crc = record[:-_CRC_BYTES], int.from_bytes(record[-_CRC_BYTES:], "little")
    try:
        event = _event(data, shows)
    except (ValueError, TypeError, LookupError, AttributeError, struct.error):
        return None
    # The CRC takes a tenth of a second for each megabyte, which a picture is not worth.
    if len(data) > _SMALL_BYTES and all(value is None for _, value in event.values):
        return event
    return event if _masked_crc(data) == crc else None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, at
    raise ValueError("a varint does not end")


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Give each field's number, with an int for a varint and bytes for the rest."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            number, at = _varint(message, at)
            yield key >> 3, number
        else:
            size, at = _varint(message, at) if key & 7 == 2 else ({1: 8, 5: 4}[key & 7], at)
            yield key >> 3, message[at : at + size]
            at += size


def _signed(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def _event(message: bytes, shows: bool) -> Event:
    fields = dict(_fields(message))
    values = [dict(_fields(value)) for number, value in _fields(fields.get(5, b"")) if number == 1]
    return Event(
        step=_signed(fields.get(2, 0)),
        time=struct.unpack("<d", fields[1])[0] if 1 in fields else 0.0,
        values=[(_tag(value), _scalar(value)) for value in values],
        shown=tuple(one for value in values for one in _shown(value)) if shows else (),
    )


def _tag(value: dict[int, Any]) -> str:
    return str(value.get(1, b"").decode(errors="replace"))


def _plugin(value: dict[int, Any]) -> bytes | None:
    return dict(_fields(dict(_fields(value.get(9, b""))).get(1, b""))).get(1)


def _shown(value: dict[int, Any]) -> list[tuple[str, str, bytes]]:
    if (plugin := _plugin(value)) not in (b"images", b"text"):
        return []
    tag, strings = _tag(value), [text for number, text in _fields(value.get(8, b"")) if number == 8]
    if plugin == b"text":
        return [(tag, "txt", b"\n".join(strings))]
    images = strings[2:]  # after their width and height
    return [(tag + f"/{n}" * (len(images) > 1), "png", image) for n, image in enumerate(images)]


def _scalar(value: dict[int, Any]) -> float | None:
    if 2 in value:
        return float(struct.unpack("<f", value[2])[0])
    plugin = _plugin(value)
    # Only the first value of a tag need name its plugin.
    return (
        _number_in(dict(_fields(value[8]))) if 8 in value and plugin in (None, b"scalars") else None
    )


def _number_in(tensor: dict[int, Any]) -> float | None:
    dtype = tensor.get(1, 0)
    sizes = (
        dict(_fields(dim)).get(1) for number, dim in _fields(tensor.get(2, b"")) if number == 2
    )
    if dtype not in _DTYPES or any(size != 1 for size in sizes):
        return None
    field, layout = _DTYPES[dtype]
    if not (data := tensor.get(4)):
        data = tensor.get(field, bytes(8))  # with no value listed, it is zero
        if dtype not in (_FLOAT, _DOUBLE):
            data = struct.pack("<q", _signed(data if type(data) is int else _varint(data, 0)[0]))
    return float(struct.unpack_from(layout, b"\0\0" + data if dtype == _BFLOAT else data)[0])
