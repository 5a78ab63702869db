"""Finds the code and configuration files that a program's text or its parameters name."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...store.layout import STORE_NAME
from . import bytecode, modules

CODE = (".py",)
CONFIGURATION = (*CODE, ".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin")
_LARGEST_BYTES = 1 << 20  # a larger JSON file is data
_NOT_CONFIGS = {"outputs", "multirun", STORE_NAME, "node_modules", "site-packages", "wandb"}


def strings(source: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(source))
        yield from (
            n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)
        )


def find(texts: Iterable[Any], beside: Path, suffixes: tuple[str, ...]) -> dict[str, str]:
    """Return each file's absolute path, with its source if it is Python. What that names counts too."""
    found: dict[str, str] = {}
    todo = [(beside, {text for text in texts if isinstance(text, str)})]
    for folder, named in todo:
        for path in map(os.path.abspath, _named(named, folder, suffixes)):
            if path not in found and (not path.endswith(CODE) or modules.is_local(path)):
                found[path] = _source(path) if path.endswith(CODE) else ""
                todo.append((Path(path).parent, {*strings(found[path])}))
    return dict(sorted(found.items()))


def _named(texts: set[str], beside: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    # An option can carry the name, as --config=a.yaml does.
    words = {word for text in texts for word in (text, text.partition("=")[2])}
    for text in (word for word in words if 0 < len(word) < 300 and "\0" not in word):
        for path in (Path(text), beside / text):
            if text.endswith(suffixes) and _is_small(path):
                yield path
            elif suffixes != CODE and re.search("conf|cfg|setting|param", text, re.IGNORECASE):
                yield from under(path, suffixes) if os.path.isdir(path) else ()


def under(top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for folder, children, names in os.walk(top):
        children[:] = [
            c for c in children if c[0] != "." and c not in _NOT_CONFIGS and len(names) < 1000
        ]
        paths = (
            Path(folder, name) for name in names if name.endswith(suffixes) and len(names) < 1000
        )
        yield from filter(_is_small, paths)


def _is_small(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size <= _LARGEST_BYTES


def _source(path: str) -> str:
    with suppress(SyntaxError, UnicodeError):  # its bytes are frozen all the same
        return importlib.util.decode_source(Path(path).read_bytes())
    return ""


def imports(sources: Iterable[str]) -> Iterator[str]:
    for source in sources:
        with suppress(SyntaxError, ValueError):
            yield from bytecode.imports(compile(source, "", "exec", dont_inherit=True))


def own_modules(words: Iterable[Any]) -> list[str]:
    """Return the user's modules that values such as "models.resnet" or "models.resnet:Net" name."""
    texts = {word.partition(":")[0] for word in words if isinstance(word, str)}
    dotted = sorted(
        text for text in texts if "." in text and all(map(str.isidentifier, text.split(".")))
    )
    return [
        name
        for text in dotted[:200]
        if not os.path.exists(text) and modules.is_local_package(text.partition(".")[0])
        for name in (text, text.rpartition(".")[0])
    ]
