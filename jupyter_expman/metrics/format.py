"""A metrics file is a row of 32-byte cells, each with its own checksum."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from .. import files

CELL_BYTES = 32
# The CRC-32 of any bytes followed by their own CRC. As the start value of each cell's CRC it
# lets one call check one cell, or a million in a row.
RESIDUE = 0x2144DF1C

POINT, HEADER, TEXT, PROGRESS, RESTORED = range(1, 6)
MAX_METRICS = 10_000  # the keys above it are those of an attempt's child processes
FIRST_COPIED_KEY = 50_000  # from here on, those of the curves that its worker copies in
FIGURE = "\x1f"  # begins the name of a curve whose points stand for figures or texts


class _Figures:
    def __contains__(self, name: object) -> bool:
        return str(name).startswith(FIGURE)


FIGURES = _Figures()  # for a reader, which otherwise leaves those curves out

# kind, key, step, time, value; or kind, length, text. The CRC follows.
pack = struct.Struct("<HHqdd").pack
_pack_text = struct.Struct("<HH24s").pack
_pack_crc = struct.Struct("<I").pack


def sealed(body: bytes) -> bytes:
    return body + _pack_crc(crc32(body, RESIDUE))


def text_cells(fields: dict[str, Any]) -> bytes:
    # The leading newline keeps damage to the text before from reaching this one.
    text = b"\n%s\n" % json.dumps(fields, separators=(",", ":")).encode()
    chunks = (text[start : start + 24] for start in range(0, len(text), 24))
    return b"".join(sealed(_pack_text(TEXT, len(chunk), chunk)) for chunk in chunks)


def with_texts(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """Return a file with its text changed, which keeps its length. A damaged cell stays so."""
    kinds, row = data[: len(data) // CELL_BYTES * CELL_BYTES : CELL_BYTES], -1
    chunks: dict[int, bytes] = {}
    while (row := kinds.find(TEXT, row + 1)) >= 0:
        cell = data[(at := row * CELL_BYTES) : at + CELL_BYTES]
        if crc32(cell, RESIDUE) == RESIDUE:
            chunks[at] = cell[4 : 4 + cell[2]]
    text, changed = io.BytesIO(change(b"".join(chunks.values()))), bytearray(data)
    for at, chunk in chunks.items():
        changed[at : at + CELL_BYTES] = sealed(_pack_text(TEXT, len(chunk), text.read(len(chunk))))
    return bytes(changed)


def first_point_at(path: Path) -> float:
    """Return the time of the first point in a file's first block, or infinity."""
    data = files.read(path, 0, files.BLOCK_BYTES)
    for start, end in good_spans(data):
        if (row := data[start:end:CELL_BYTES].find(POINT)) >= 0:
            return float(struct.unpack_from("<HHqd", data, start + row * CELL_BYTES)[3])
    return float("inf")


def good_spans(data: bytes) -> list[tuple[int, int]]:
    """Return the stretches of `data` that hold good cells."""
    view = memoryview(data)
    spans: list[tuple[int, int]] = []
    todo = [(0, len(data) // CELL_BYTES * CELL_BYTES)]
    while todo:
        start, end = todo.pop()
        if start < end and crc32(view[start:end], RESIDUE) == RESIDUE:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
        elif end - start > CELL_BYTES:
            middle = start + (end - start) // CELL_BYTES // 2 * CELL_BYTES
            todo += [(middle, end), (start, middle)]
    return spans


class LoggedNames:
    """The metrics that an attempt and its children have logged, followed as their file grows."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self._names: set[str] = set()
        self._text = b""  # of a line whose end has not been read

    def read(self) -> set[str]:
        while len(data := files.read(self._path, self._offset, files.BLOCK_BYTES)) >= CELL_BYTES:
            kinds = data[: len(data) // CELL_BYTES * CELL_BYTES : CELL_BYTES]
            self._offset += len(kinds) * CELL_BYTES
            chunks, row = [self._text], -1
            while (row := kinds.find(TEXT, row + 1)) >= 0:
                cell = data[row * CELL_BYTES : (row + 1) * CELL_BYTES]
                chunks.append(cell[4 : 4 + cell[2]] if crc32(cell, RESIDUE) == RESIDUE else b"\0")
            *lines, self._text = b"".join(chunks).split(b"\n")
            for line in lines:
                if line.startswith(b'{"key":'):
                    with suppress(ValueError, KeyError):
                        if (note := json.loads(line))["key"] < FIRST_COPIED_KEY:
                            self._names.add(note["name"])
        return self._names
