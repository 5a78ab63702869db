"""Prints to a stream whose encoding may lack some characters, such as an ASCII terminal."""

from __future__ import annotations

import codecs
import io
import sys
from typing import Any, TextIO

# The name of an error handler for `str.encode` and for text streams.
AS_ASCII = "jupyter_expman.as_ascii"
_SYMBOLS = str.maketrans(
    {"★": "*", "×": "x", "…": "...", "±": "+/-", "✓": "+", "✕": "x", "○": "o", "«": "<", "»": ">"}
)


def _as_ascii(error: UnicodeError) -> tuple[str, int]:
    """Write our own symbols as their look-alikes, and any other character as its escape."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end]
    if all("\udc80" <= c <= "\udcff" for c in text):  # a file name, as an ASCII locale reads it
        text = text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    return text.translate(_SYMBOLS).encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(AS_ASCII, _as_ascii)


class _Pipe(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def forgiving(stream: TextIO) -> TextIO:
    """Return a stream that takes any character, and outlives a reader such as `head`.

    So a command finishes its work, and has its own exit code.
    """
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    is_prompt = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(pipe, stream.encoding, AS_ASCII, line_buffering=is_prompt)


def say(
    *objects: object,
    sep: str = " ",
    end: str = "\n",
    file: TextIO | None = None,
    flush: bool = False,
) -> None:
    """Print as `print` does, but never fail on a character. The stream's settings stay as they are."""
    encoding = getattr(file or sys.stdout, "encoding", None) or "utf-8"
    text = sep.join(map(str, objects)).encode(encoding, AS_ASCII).decode(encoding)
    print(text, end=end, file=file, flush=flush)
