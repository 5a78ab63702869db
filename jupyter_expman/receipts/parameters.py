"""Adds up what an attempt's processes say about its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..model import secrets
from . import pipe

_MOST_DEFAULTS = 300
_LONGEST_DEFAULT = 100


def tell_read() -> None:
    """The program has looked at all its parameters, by a way other than its command line."""
    pipe.tell(["read"])


def tell_defaults(values: Mapping[str, Any], *, are_keys: bool = False) -> None:
    """Tell the plain values that a program took for the parameters that it was not given.

    A parameter with the name of a configuration's key means that key, whatever else has the name.
    """
    texts = ((name, value, repr(value)) for name, value in values.items() if _is_plain(value))
    kept = [
        ["default", name, text, are_keys]
        for name, value, text in texts
        if len(text) <= _LONGEST_DEFAULT
        and not secrets.is_secret(name, value)
        and not (isinstance(value, str) and secrets.is_secret_variable(name, value))
        and secrets.redacted(text) == text
    ]
    pipe.tell(*kept[:_MOST_DEFAULTS])


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) < _LONGEST_DEFAULT and all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


class Parameters:
    def __init__(self) -> None:
        self.mismatch = ""  # a parser refused a value, or returned another
        self.defaults: dict[str, str] = {}  # as Python literals
        self.texts: set[str] = set()  # the parameters that a parser keeps as text
        self._offered: dict[int, tuple[str, list[str]]] = {}  # by process: its program, and names
        self._taken: set[str] = set()
        self._keys: set[str] = set()
        self._hints: dict[str, str] = {}
        self._was_read = False

    def hear(self, fact: list[Any]) -> None:
        match fact:
            case ["offered", process, program, names]:
                self._offered[process] = program, names
            case ["taken", *names]:
                self._taken.update(names)
            case ["read"]:
                self._was_read = True
            case ["hint", name, text]:
                self._hints[name] = text
            case ["mismatch", text]:
                self.mismatch = self.mismatch or text
            case ["default", name, text, is_key] if len(self.defaults) < _MOST_DEFAULTS:
                if name not in self._keys:
                    self.defaults[name] = text
                self._keys.update([name] * is_key)
            case ["text", name]:
                self.texts.add(name)

    def unread(self) -> str:
        """Say which parameter is on a command line that nothing has read, if one is."""
        for program, names in () if self._was_read else self._offered.values():
            for name in (name for name in names if name not in self._taken):
                return self._hints.get(name) or (
                    f"{program} never reads {name} from its command line, so it runs without that value. "
                    f"Give it an argument --{name}, or read expman.current_trial().params. "
                    f"To sweep one of its functions, name the function, as in {program}:train."
                )
        return ""
