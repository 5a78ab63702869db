"""Writes a trial's parameters as the command line of an argparse or a Hydra program."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..model.errors import ExpmanError, suggest

# With these, a program takes more arguments than its own add_argument calls show.
_OPEN_ENDED = re.compile(
    r"parse_known_args|add_subparsers|parents\s*=|fromfile_prefix|\w+ArgumentParser|add_argparse_args"
    r"|jsonargparse|configargparse|simple_parsing|\(\s*(parser|ap)\s*[,)]"
)


@dataclass(frozen=True)
class Argument:
    """One `add_argument` call. Pickles name this class, so it is part of the storage format."""

    dest: str
    flags: tuple[str, ...]  # none for a positional one
    action: str = "store"
    takes_many: bool = False
    is_required: bool = False

    @property
    def names(self) -> set[str]:
        return {self.dest, *(flag.lstrip("-").replace("-", "_") for flag in self.flags)}


def declared(sources: Iterable[str]) -> tuple[list[Argument], bool]:
    """Read a program's arguments from its source. Also tell whether those are surely all."""
    found, is_whole, parsers = [], True, 0
    for source in (source for source in sources if "add_argument" in source):
        is_whole &= not _OPEN_ENDED.search(source)
        parsers += source.count("ArgumentParser(")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
                words = [
                    a.value
                    for a in node.args
                    if isinstance(a, ast.Constant) and isinstance(a.value, str)
                ]
                if words and len(words) == len(node.args):
                    found.append(
                        _argument(
                            words, {k.arg: ast.unparse(k.value).strip("'") for k in node.keywords}
                        )
                    )
                else:
                    is_whole = False
    return found, is_whole and parsers == 1


def _argument(words: list[str], given: Mapping[str | None, str]) -> Argument:
    flags = tuple(sorted((word for word in words if word[0] == "-"), key=lambda f: f[:2] != "--"))
    dest = given.get("dest", (flags or words)[0].lstrip("-").replace("-", "_"))
    action = (
        "bool" if given.get("type") == "bool" else given.get("action", "store").rpartition(".")[2]
    )
    nargs = given.get("nargs", "")
    is_required = given.get("required") == "True" if flags else nargs not in ("?", "*")
    return Argument(dest, flags, action, nargs not in ("", "?"), is_required)


def _matching(name: str, arguments: Iterable[Argument]) -> list[Argument]:
    return [a for a in arguments if name.replace("-", "_") in a.names]


def check(
    script: str, given: Collection[str], arguments: list[Argument], fixed: Collection[str]
) -> None:
    """Refuse what the program's parser would. `fixed` are the words that every trial gets."""
    known = [argument.dest for argument in arguments]
    for name in given:
        if name != "seed" and not _matching(name, arguments):
            raise ExpmanError(
                f"{script} has no argument {name!r}.{suggest(name, known)} It takes: {', '.join(known)}."
            )
    covered = {argument for name in given for argument in _matching(name, arguments)}
    if not fixed and (missing := [a.dest for a in arguments if a.is_required and a not in covered]):
        raise ExpmanError(
            f"{script} still needs {', '.join(map(repr, missing))}. Give a value, as in {missing[0]}=…."
        )


def for_argparse(params: Mapping[str, Any], arguments: list[Argument], is_whole: bool) -> list[str]:
    options, positional = [], {}
    for name, value in params.items():
        many = [str(v) for v in value] if isinstance(value, list | tuple) else [str(value)]
        matches = _matching(name, arguments)
        if value is None or (is_whole and not matches):  # the latter is a seed, for the trial alone
            continue
        argument = (
            matches[0] if matches else Argument(name, (f"--{name}",), takes_many=len(many) > 1)
        )
        if argument.action.startswith("store_") or argument.action == "BooleanOptionalAction":
            options += _switch(name, value, matches)
        elif not argument.flags:
            positional[arguments.index(argument)] = many
        elif argument.takes_many:
            options += [argument.flags[0], *many]
        elif argument.action == "append":
            options += [f"{argument.flags[0]}={word}" for word in many]
        else:  # to type=bool, any text but the empty one is true
            options.append(
                f"{argument.flags[0]}={'' if argument.action == 'bool' and not value else value}"
            )
    return [word for _, words in sorted(positional.items()) for word in words] + options


def _switch(name: str, value: Any, matches: list[Argument]) -> list[str]:
    for argument in matches:
        flag = argument.flags[0]
        if argument.action == "BooleanOptionalAction":
            return [flag if value else f"--no-{flag[2:]}"]
        # By its dest a parameter says what the program sees; by its flag, whether that is given.
        gives = argument.action != "store_false" or name.replace("-", "_") != argument.dest
        if bool(value) == gives:
            return [flag]
    return []


def for_hydra(params: Mapping[str, Any]) -> list[str]:
    # A seed is the trial's too, so the configuration need not have one.
    return [
        f"{'++' * (name == 'seed')}{name}={hydra_value(value)}" for name, value in params.items()
    ]


def hydra_value(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return "null"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(hydra_value, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{hydra_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, int | float):
        return str(value)
    # Hydra reads backslashes as escapes only before a quote.
    return (
        "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + ("\\'" if m[2] else ""), str(value)) + "'"
    )
