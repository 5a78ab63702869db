"""What a program that is not Python says of files: on its command line, and in the files that it runs."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ... import files

_MAX_BYTES = 4 << 20
_PYTHON = re.compile(r"\b(python[\d.]*|torchrun|accelerate|deepspeed)\b|\.py\b", re.IGNORECASE)
_SCRIPTS = (".sh", ".bash", ".r", ".jl", ".pl", ".m", ".lua", ".js", ".rb")
_SETTINGS = re.compile(r"\.(ya?ml|toml|ini|cfg|gin)$|(conf|cfg|setting|param)[^/]*$", re.IGNORECASE)
_OF_THE_SYSTEM = ("/bin/", "/sbin/", "/usr/")
_QUOTED = re.compile(r"""(?<=["'])[^"'\s]{1,300}(?=["'])""")
_WORD = re.compile(r"[\w./+@-]{1,300}")


def is_python(program: str) -> bool:
    """Such a program is patched as the trial's own process is."""
    if _PYTHON.match(os.path.basename(program)):
        return True
    start = files.read(Path(found), 0, 200) if (found := shutil.which(program)) else b""
    return start.startswith(b"#!") and b"python" in start.partition(b"\n")[0]


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.search(path))


@functools.lru_cache(maxsize=16)
def _text_of(path: str, version: int) -> str:
    data = files.read(Path(path), 0, _MAX_BYTES)
    if b"\0" in data:  # a compiled program's strings
        return b"\n".join(re.findall(rb"(?<=\0)[\w./-]{3,200}(?=\0)", data)).decode()
    return re.sub(r"(?m)^\s*#.*", "", data.decode(errors="replace"))


def _program_files(words: Sequence[str], workdir: str) -> list[str]:
    named = dict.fromkeys(word for given in words for word in _WORD.findall(given))
    return [
        word
        for word in (os.path.join(workdir, word) for word in list(named)[:100])
        if not word.startswith(_OF_THE_SYSTEM)
        and os.path.isfile(word)
        and os.access(word, os.R_OK if word.lower().endswith(_SCRIPTS) else os.R_OK | os.X_OK)
    ]


class ProgramText:
    def __init__(self, words: Sequence[str], workdir: str, sources: Sequence[str] = ()) -> None:
        self._workdir = workdir
        in_files = [
            _text_of(file, os.stat(file).st_mtime_ns) for file in _program_files(words, workdir)
        ]
        self.text = "\n".join(
            [*words, *in_files, *(q for s in sources for q in _QUOTED.findall(s))]
        )
        self.starts_python = bool(_PYTHON.search(self.text))

    @functools.cached_property
    def paths(self) -> set[str]:
        """Each word, taken as a path."""
        words = {*_WORD.findall(self.text)}
        return {os.path.normpath(os.path.join(self._workdir, word)) for word in words}

    @functools.cached_property
    def names(self) -> set[str]:
        return {name for word in _WORD.findall(self.text) for name in word.split("/")}

    def mentions(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name in self.names or (folder != self._workdir and folder in self.paths)

    def spells_out(self, path: str) -> bool:
        """Tell whether it gives the whole path, and so means no other trial's."""
        folder, name = os.path.split(path)
        is_in_named = folder != self._workdir and folder in self.paths
        return path in self.paths or (is_in_named and name in self.names)

    def overwrites(self, path: str) -> bool:
        """Tell whether a shell is told to write the whole file."""
        name = rf"""["']?(\S*/)?{re.escape(os.path.basename(path))}(?![\w.-])"""
        ways = r"(?<!>)>\|?\s*|\btee\s+|\b(cp|mv)\s+(-\S+\s+)*[^-\s]\S*\s+|\bsed\s+-i.*\s"
        return bool(re.search(f"({ways}){name}", self.text))
