"""Tab completion on a `%expman` line."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from typing import Any

import click
from IPython.core.completer import SimpleCompletion, context_matcher

from ..clusters import profiles
from ..commands.main import expman
from ..log import logged
from ..model.errors import ExpmanError
from ..model.signatures import Signature
from ..parameters.values import look_up
from ..store.project import Project

_LINE = re.compile(r"\s*(?:[\w.]+\s*=\s*)?%expman\s+(.*)")
_IDENTIFIER = "expman"


def candidates(arguments: str, namespace: Mapping[str, Any]) -> list[str]:
    """Return the words that the last one of `arguments` could become."""
    *before, word = re.split(r"\s+", arguments)
    with logged("complete a %expman line", ExpmanError, OSError, ValueError, TypeError):
        return [choice for choice in _choices(before, word, namespace) if choice.startswith(word)]
    return []


def _choices(before: list[str], word: str, namespace: Mapping[str, Any]) -> list[str]:
    if not before:
        return list(expman.commands)
    command = expman.commands.get(before[0])
    options = {
        o: p
        for p in (command.params if command else ())
        if isinstance(p, click.Option)
        for o in (*p.opts, *p.secondary_opts)
    }
    project = Project.find()
    public = {name: value for name, value in namespace.items() if not name.startswith("_")}
    functions = [name for name, value in public.items() if inspect.isfunction(value)]
    if (option := options.get(before[-1])) and not option.is_flag:
        if option.name == "cluster":
            return profiles.names(project.root)
        if option.name == "experiment":
            return project.experiments()
        if option.metavar == "FUNCTION":
            return functions
        return [item.value for item in option.shell_complete(click.Context(expman), word)]
    if before in (["check"], ["attach"]) and not word.startswith("-"):
        return profiles.names(project.root)
    if word.startswith("-"):
        return [*options, "--help"]
    if "$" in word:
        return [f"{word.rpartition('$')[0]}${name}" for name in public]
    if (before[0], len(before)) in (("run", 1), ("resume", 2), ("evaluate", 2)):
        return functions
    if before[0] == "run":
        given = {setting.partition("=")[0] for setting in before}
        offered = Signature.of(look_up(before[1], namespace)).offered
        return [f"{p.name}=" for p in offered if p.name not in given]
    return project.experiments() + (
        [] if before[0] == "list" else [run.id for run in project.runs()]
    )


def install(shell: Any) -> None:
    def match(context: Any) -> dict[str, Any]:
        found = _LINE.fullmatch(context.text_until_cursor)
        if not found:
            return {"completions": []}
        # IPython replaces only its own idea of the last word, which ends at = and at a comma.
        kept = len(re.split(r"\s+", found[1])[-1]) - len(context.token)
        completions = [
            SimpleCompletion(word[kept:], type="param")
            for word in candidates(found[1], shell.user_ns)
        ]
        return {"completions": completions, "suppress": bool(completions), "ordered": True}

    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if getattr(m, "matcher_identifier", None) != _IDENTIFIER]
    matchers.append(context_matcher(identifier=_IDENTIFIER, priority=10)(match))
