"""Takes the secrets of some runs out of any text that may be saved: a cell's output, or a report."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from .. import files
from ..log import logged
from ..model import secrets
from ..model.manifest import Manifest
from ..model.scored import source_in
from ..model.secrets import MASK, Found
from ..model.source_secrets import written_in
from ..model.spec import Scalar, shown
from ..store import evaluations
from ..store.run_folder import RunFolder

T = TypeVar("T")


def _value_of(default: str) -> object:
    try:
        return ast.literal_eval(default)
    except (ValueError, SyntaxError):  # it is an object, or its text was shortened
        return default


def captured_secrets(run: RunFolder, version: int) -> set[str]:
    """Return the names of the notebook's secrets that are inside a frozen function."""
    manifest = run.manifest(version)
    changed = ((".".join(map(str, place)), text) for place, text in manifest.settings)
    return {name for name, text in (*manifest.values.items(), *changed) if text[:1] == MASK}


def _given(run: RunFolder) -> Iterator[tuple[str, Scalar]]:
    """Yield each value of each parameter. An evaluation's journal has those of the trials that it scores."""
    for own in filter(None, [run, evaluations.scored_run(run.store, run.submitted)]):
        spec = own.snapshot().spec
        yield from ((name, shown(value)) for name in spec.names for value in spec.values(name))
    for trial in run.snapshot().state.trials:
        for name, value in source_in(trial.drawn).get("params", {}).items() if trial.drawn else ():
            yield name, shown(value)


def is_given_a_secret(run: RunFolder, version: int) -> bool:
    """Tell whether its parameters or its frozen function hold one, as no trial can do without."""
    found = (
        s
        for name, value in _given(run)
        if type(value) is str
        for s in secrets.values_in(name, value)
    )
    return any(map(secrets.is_certain, found)) or bool(captured_secrets(run, version))


class Masks:
    def __init__(self, runs: Iterable[RunFolder], unmask: Collection[str] = ()) -> None:
        self._unmask = unmask
        self.masked: set[str] = set()  # the names of those that have been so far
        self._params: set[str] = set()
        self._lines: dict[str, tuple[str, frozenset[str]]] = {}  # of source
        self._variables: dict[str, str] = {}  # that the runs set
        in_environment = secrets.in_variables(os.environ.items()).items()
        self._names = {v: name for v, name in in_environment if len(v) >= secrets.SHORTEST}
        for run in runs:
            self._learn(run)
        self._names = {v: name for v, name in self._names.items() if name not in unmask}
        # A short or plain secret is taken out of messages, and after its name. Elsewhere it may be a result.
        long = self.certain().keys()
        short = self._names.keys() - long
        after_its_name = (
            rf"(?<={re.escape(self._names[value])}=){re.escape(value)}(?![\w-])"
            for value in short
            if value and self._names[value]
        )
        self._anywhere = re.compile("|".join([secrets.any_of(long).pattern, *after_its_name]))
        self._in_messages = secrets.any_of(short)

    def _learn(self, run: RunFolder) -> None:
        for name, value in _given(run):
            if isinstance(value, str) or secrets.is_named_as_one(name, secrets.SHORTEST * "0"):
                self._learn_param(name, value)
        if not (launch := run.snapshot().state.launch):
            return
        own = dict(run.whole(launch).env)
        with logged(f"read the code of {run.id}", files.DamagedError, OSError):
            for version in files.numbers_in(run.code_dir):
                self._learn_code(manifest := run.manifest(version))
                own = {**manifest.variables, **own}
        self._variables |= {value: name for name, value in own.items()}
        self._names |= secrets.in_variables(own.items())

    def _learn_param(self, name: str, value: object) -> None:
        self._names |= dict.fromkeys(secrets.values_in(name, value), name)
        if self.is_secret(name, value):
            self._params.add(name)

    def _learn_code(self, manifest: Manifest) -> None:
        for name, default in manifest.parameters.items():
            if default:
                self._learn_param(name, _value_of(default))
        for written in map(written_in, [manifest.source, *manifest.texts]):
            self._names = written.names | self._names
            self._lines |= written.lines

    def is_secret(self, name: str, value: object) -> bool:
        return name not in self._unmask and secrets.is_named_as_one(name, value)

    def named(self, name: str, value: T) -> T | str:
        """Mask a parameter's value, however short."""
        if value is not None and value != "" and name in self._params:
            self.masked.add(name)
            return MASK
        return self.text(value) if isinstance(value, str) else value

    def cell(self, name: str, value: T) -> T | str:
        """Mask a value in any column of a table."""
        if isinstance(value, str) and self.is_secret(name, value):
            self.masked.add(name)
            return MASK
        return self.named(name, value)

    def certain(self) -> dict[str, str]:
        """Return the names of the secrets that can be searched for in any file, by value."""
        return {value: name for value, name in self._names.items() if secrets.is_certain(value)}

    def text(self, text: str) -> str:
        """Clean any text, which may be source code or a result."""
        if self._lines:
            text = "\n".join(map(self._line, text.split("\n")))
        text = self._anywhere.sub(self._mask, text)
        return self._without(text, secrets.found_in(text, may_be_code=True))

    def message(self, text: str) -> str:
        """Clean what a trial has said, in which a short secret is no result by chance."""
        text = self._in_messages.sub(self._mask, self.text(text))
        return self._without(text, secrets.found_in(text))

    def _line(self, line: str) -> str:
        """It may be indented, as in a traceback, or marked, as in a difference."""
        for bare in (line.strip(), line[1:].strip()):
            if (known := self._lines.get(bare)) and known[1].isdisjoint(self._unmask):
                self.masked |= known[1]
                return line.replace(bare, known[0])
        return line

    def _mask(self, match: re.Match[str]) -> str:
        self.masked.update(filter(None, [self._names.get(match[0])]))
        return MASK

    def _without(self, text: str, found: Iterable[Found]) -> str:
        places = [place for place in found if place.name not in self._unmask]
        self.masked.update(place.name for place in places if place.name)
        return secrets.masked(text, places)
