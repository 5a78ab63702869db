"""Reads a configuration file, tells its parameters from the program's own, and patches a copy."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Any

from ....model.errors import ExpmanError, no_such_file
from ....model.secrets import is_secret
from ....model.signatures import Signature
from .. import placeholders
from ..commands import Command
from ..parsers import values
from ..parsers.delivery import SEED
from ..scripts import Notebook, Script
from .keys import Document

_FORMATS = (".yaml", ".yml", ".json", ".toml")
_MOST_WORDS = 2000


class ConfigFile:
    def __init__(self, path: str | os.PathLike[str], frozen: Path | None = None) -> None:
        """`frozen` is the copy that stands for it."""
        self.path = Path(os.path.abspath(os.path.expanduser(path)))
        self.source, suffix = frozen or self.path, self.path.suffix.lower()
        if suffix not in _FORMATS:
            raise ExpmanError(
                f"config_file must end in {', '.join(_FORMATS)}, but it is {self.path.name}."
            )
        if not self.source.is_file():
            raise ExpmanError(no_such_file(path, self.path, f"*{suffix}"))
        self._encoding = json.detect_encoding(data := self.source.read_bytes())
        with self._explaining("cannot be read"):
            self._text = data.decode(self._encoding)
            self._document = _parsed(suffix, self._text)

    @contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ExpmanError(
                f"Line {line} of {self.path.name} is not UTF-8. Save the file as UTF-8."
            ) from None
        except ValueError as error:
            raise ExpmanError(f"{self.path.name} {what}. {error}") from None

    def words(self) -> list[str]:
        """Return those that may name a file or a module."""
        return [*dict.fromkeys(re.findall(r"[^\s\"',:=\[\]{}#\0]+", self._text))][:_MOST_WORDS]

    def names_a_neighbour(self, more: Iterable[str]) -> bool:
        """Tell whether a program may look for a file relative to this one, as for `base: ../base.yaml`."""
        return any(
            os.path.exists(f"{self.path.parent}/{word}{suffix}")
            for suffix in ("", self.path.suffix)
            for word in (*self.words(), *more)
            if word.strip("./") and not os.path.isabs(word)
        )

    def values_beside(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return what it says of the keys that these parameters leave alone."""
        return {
            key: value
            for key, value in self._document.values().items()
            if not any(f"{a}.".startswith(f"{b}.") for n in params for a, b in ((key, n), (n, key)))
            if not any(is_secret(part, value) for part in key.split("."))
        }

    def _keys(self, params: Mapping[str, Any]) -> list[str]:
        return [
            name
            for name, value in params.items()
            if self._document.has(name) and not placeholders.names_the_config([value])
        ]

    def keys_among(self, function: Callable[..., Any], params: Mapping[str, Any]) -> list[str]:
        """Return the parameters that it has. Any other must be one that the program is known to take."""
        keys = self._keys(params)
        for name, value in params.items():
            if not (name in keys or name == SEED or _takes(function, name, is_key=False)):
                if not (isinstance(function, Script) and placeholders.names_the_trial([value])):
                    raise ExpmanError(
                        f"{self.path.name} has no key {name}. The nearest are: {', '.join(self._document.nearest(name)) or 'none'}."
                    )
        return keys

    def only_here(self, function: Callable[..., Any], params: Mapping[str, Any]) -> list[str]:
        """Return the parameters that the program gets in no other way."""
        keys = self.keys_among(function, params)
        return [name for name in keys if not _takes(function, name, is_key=True)]

    def patched(self, params: Mapping[str, Any], trial: Any) -> bytes:
        keys = self._keys(params)
        given = {name: _plain(name, placeholders.in_value(params[name], trial)) for name in keys}
        with self._explaining("cannot take these values"):
            ways = {name: [key for key, _ in self._document.way_to(name)] for name in keys}
            for outer, inner in ((a, b) for a in keys for b in keys if a != b):
                if ways[inner][: len(ways[outer])] == ways[outer]:
                    raise ValueError(f"{inner} is inside {outer}. Give only one of them.")
            return self._document.patched(given).encode(self._encoding)


def check_is_given(
    config: ConfigFile | None,
    function: Callable[..., Any],
    params: Mapping[str, Sequence[Any]],
    texts: Iterable[str],
) -> list[str]:
    """Any trial that does not open its copy fails. Warn of that if none of the program's `texts` leads to it."""
    if not isinstance(function, Command | Script):
        return []
    words = function.words if isinstance(function, Command) else function.args
    is_named = placeholders.names_the_config([words, *params.values()])
    if is_named and not config:
        raise ExpmanError(placeholders.NO_CONFIG)
    if is_named or not config:
        return []
    signs = (config.path.name, "current_trial")
    if any(sign in text for text in (*words, *texts) for sign in signs):
        return []
    return [
        f"{function.__name__} is not given {{trial.config}}, and does not seem to name {config.path.name}. "
        "A trial that never opens that file fails. If the program takes a path, give it {trial.config}."
    ]


def _takes(function: Callable[..., Any], name: str, *, is_key: bool) -> bool:
    if isinstance(function, Command):
        return any(name in placeholders.names_in(word) for word in function.words)
    if isinstance(function, Script):  # a notebook refuses a name that it does not assign
        return isinstance(function, Notebook) and not is_key and name.isidentifier()
    return name in Signature.of(function).named


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(name, item) for item in value]
    if isinstance(value, Mapping):
        return {_plain(name, key): _plain(name, item) for key, item in value.items()}
    if isinstance(plain := values.plain(value), str) and not isinstance(
        value, str | os.PathLike | Enum
    ):
        raise ExpmanError(
            f"{name} has a {type(value).__name__}, which a configuration file cannot hold. Give a number, a text, a list or a dict."
        )
    return plain


def _parsed(suffix: str, text: str) -> Document[Any]:
    """Each imports its library, which only a run with such a file needs."""
    if suffix == ".json":
        from .of_json import Json

        return Json(text)
    if suffix == ".toml":
        from .of_toml import Toml

        return Toml(text)
    from .of_yaml import Yaml

    return Yaml(text)
