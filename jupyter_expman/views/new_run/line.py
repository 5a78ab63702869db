"""A filled form as the words of `expman run`, and as the line that the magic reads as those words."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...manager.launch.run_again import Draft
from ...manager.launch.typed_values import check_commas
from ...model.errors import ExpmanError
from ...model.manifest import SCRIPT_MODULE, Manifest
from ...options.declarations import RunOptions
from ...parameters import words
from ..text import usage

UNSPELLABLE = "No %expman line can spell one of these texts."


class Line(NamedTuple):
    target: str  # empty for a command
    settings: list[str]  # each is name=value,value
    options: list[str]
    tail: list[str]  # after --

    @property
    def words(self) -> list[str]:
        tail = ["--", *self.tail] if self.tail else []
        return ["run", *filter(None, [self.target]), *self.settings, *self.options, *tail]

    @property
    def text(self) -> str:
        """It is empty if the magic has no spelling for a word, such as one with both kinds of quote."""
        target = [_quoted(self.target)] if self.target else []
        head = ["run", *target, *self.settings, *map(_quoted, self.options)]
        tail = ["--", *self.tail] if self.tail else []
        line = " ".join([*head, *map(shlex.quote, tail)])
        try:
            before, after = words.split_off_command(line)
            is_read_back = (words.split_line(before), after) == (head, tail)
        except ExpmanError:
            return ""
        return f"%expman {line}" if is_read_back and line.isprintable() else ""


def of(
    target: str, params: Mapping[str, str], options: Mapping[str, Any], tail: Sequence[str] = ()
) -> Line:
    """`options` are as `expman.run` takes them. The cluster comes last, as IPython reads a final ? itself."""
    flags: list[str] = []
    for name in sorted(options, key=lambda name: name == "cluster"):
        flag, value = name.replace("_", "-"), options[name]
        if isinstance(value, bool):
            flags += [f"--{'no-' * (not value)}{flag}"]
            continue
        for one in map(str, value if isinstance(value, list) else [value]):
            flags += [f"--{flag}={one}"] if one.startswith("-") else [f"--{flag}", one]
    settings = [_setting(name, text) for name, text in params.items() if text.strip()]
    return Line(f"./{target}" if target.startswith("-") else target, settings, flags, [*tail])


def target(here: Path, file: str, function: str) -> str:
    """A module of a package is named as such, or its relative imports would fail."""
    if not function:
        return file
    parts = Path(file).with_suffix("").parts
    is_in_package = (here / file).with_name("__init__.py").is_file() and len(parts) > 1
    is_module = is_in_package and all(part.isidentifier() for part in parts)
    return f"{'.'.join(parts) if is_module else file}:{function}"


def of_frozen(manifest: Manifest, draft: Draft, params: Mapping[str, str]) -> tuple[str, str]:
    """Return the line that submits today's code as Run again submits the frozen, and its caption."""
    spec, options = draft.spec, draft.options
    stored = (value for own in spec.grid.values() for value in own if isinstance(value, dict))
    has_objects = any(not value.keys() & {"literal", "draw"} for value in stored)
    lacking = {
        "objects": has_objects or spec.nested,
        "rows of a table": spec.strategy == "table",
        "setup function": spec.setup,
        "variables of env": options.env,  # their values can be secrets
        "unnamed function": not (manifest.name.isidentifier() or manifest.is_tried_first)
        or manifest.name == "lambda",
    }
    for what in filter(lacking.__getitem__, lacking):
        return "", f"No %expman line is shown, as it cannot give this run's {what}."
    given = options.given(RunOptions) | {"experiment": draft.experiment}
    given |= {
        "strategy": spec.strategy if spec.is_search else None,
        "capture": None if options.capture else False,
        "resources": [*usage.rules(options.resources)],
        "only_if": [f"{name}: {test}" for name, test in options.only_if.items()],
        "start_from": options.start_from if spec.is_search else None,
        "config_file": manifest.config_path
        and os.path.relpath(manifest.config_path, manifest.workdir),
        "include": [] if manifest.is_tried_first else _included(manifest),
        **{name: shlex.join(given[name]) for name in ("notify", "resume_args") if given.get(name)},
    }
    given = {name: value for name, value in given.items() if value not in (None, "", [], {})}
    named, tail, about = _frozen_target(manifest)
    text = of(named, params, given, tail).text
    return text, about if text else UNSPELLABLE


def _included(manifest: Manifest) -> list[str]:
    given = (path for path in manifest.included if path not in manifest.guessed_files)
    return [os.path.relpath(path, manifest.workdir) for path in given]


def _frozen_target(manifest: Manifest) -> tuple[str, list[str], str]:
    here = Path(manifest.workdir)
    about = f"The same with today's code, from a notebook in {here.name}"
    if manifest.is_command:
        return "", shlex.split(manifest.source), f"{about}:"
    if manifest.is_script:  # whose fixed arguments and style only its pickle has
        path = os.path.relpath(manifest.modules[SCRIPT_MODULE]["path"], here)
        return path, [], f"{about}. Add any fixed arguments, --style and --include that it had:"
    for module in () if manifest.has_code else manifest.needed_modules.values():
        if manifest.source and manifest.source in module["source"]:
            return (
                target(here, os.path.relpath(module["path"], here), manifest.name),
                [],
                f"{about}:",
            )
    return (
        manifest.name,
        [],
        f"The same with today's code, in the notebook that has {manifest.name}:",
    )


def _setting(name: str, text: str) -> str:
    if not re.fullmatch(r"[\w+@][\w.+@/:-]*", name):
        raise ExpmanError(
            f"{name!r} cannot name a parameter. Write one word with no dashes in front, such as lr or optim.lr."
        )
    check_commas(name, text)
    setting = f"{name}={','.join(filter(None, words.split_commas(text)))}"
    if words.split_line(f"{setting} next") != [setting, "next"]:
        raise ExpmanError(f"In {name}, put a text with spaces in quotes: {text.strip()!r}.")
    return setting


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./:@+-]+", word):
        return word
    return f'"{word}"' if "'" in word else f"'{word}'"
