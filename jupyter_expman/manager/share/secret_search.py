"""Finds texts in a file of any size, and in what it has compressed."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from ...files import BLOCK_BYTES
from ...log import logged

_DEPTH = 3  # as of a gzipped file in a zip file
_ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def found_in(file: IO[bytes], texts: Collection[bytes], depth: int = _DEPTH) -> set[bytes]:
    found: set[bytes] = set()
    _search(file, texts, found, depth)
    return found


def _search(file: IO[bytes], texts: Collection[bytes], found: set[bytes], depth: int) -> None:
    """What is found before a damaged place still counts."""
    overlap, start, end = max(map(len, texts)), file.read(8), b""
    block = start
    while block:
        found.update(text for text in texts if text in block or text in end + block[:overlap])
        end, block = (end + block[-overlap:])[-overlap:], file.read1(BLOCK_BYTES)  # type: ignore[attr-defined]
    with logged("search all of a compressed file", *_DAMAGE):
        for inner in _packed_in(file, start) if depth else ():
            with logged("search all of a compressed file", *_DAMAGE), inner:
                _search(inner, texts, found, depth - 1)


def _packed_in(file: IO[bytes], start: bytes) -> Iterator[IO[bytes]]:
    if start.startswith(_ZIP):
        with zipfile.ZipFile(file) as zipped:
            for member in zipped.infolist():
                with zipped.open(member) as stored:
                    is_packed = stored.read(8).startswith((_ZIP, *_STREAMS))
                # A model's tensors are stored as they are, and have been searched.
                if is_packed or member.compress_type != zipfile.ZIP_STORED:
                    yield zipped.open(member)
    for magic, unpacked in _STREAMS.items():
        if start.startswith(magic):
            file.seek(0)
            yield unpacked(file)
