"""Writes a trial's parameters as the command line of an argparse or a Hydra program."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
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
    literals: Mapping[str, Any] = field(default_factory=dict, hash=False)  # const, default, choices

    @property
    def names(self) -> set[str]:
        return {self.dest, *(flag.lstrip("-").replace("-", "_") for flag in self.flags)}


def declared(sources: Iterable[str]) -> tuple[list[Argument], bool]:
    """Read a program's arguments from its source. Also tell whether those are surely all."""
    found, is_whole, parsers = [], True, 0
    for index, source in enumerate(sources):
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):
            if index:  # a package is frozen whole, with modules that the script may never import
                continue
            raise
        if index:  # a module's own command line is not the script's
            tree.body = [
                s
                for s in tree.body
                if not (isinstance(s, ast.If) and "__main__" in ast.unparse(s.test))
            ]
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for node in calls:
            called = ast.unparse(node.func)
            parsers += called.endswith("ArgumentParser")
            if called.endswith((".add_argument", "click.option", "click.argument")):
                words = [
                    a.value
                    for a in node.args
                    if isinstance(a, ast.Constant) and isinstance(a.value, str)
                ]
                is_whole &= (
                    len(words) == len(node.args)
                    and not _OPEN_ENDED.search(source)
                    and "click" not in called
                )
                found += [_argument(words, node.keywords)] if any(words) else []
    return found, is_whole and parsers == 1 and bool(found)


def _argument(words: list[str], keywords: list[ast.keyword]) -> Argument:
    given, literals = {k.arg: ast.unparse(k.value).strip("'") for k in keywords}, {}
    for keyword in (k for k in keywords if k.arg in ("const", "default", "choices")):
        with suppress(ValueError, TypeError):
            literals[str(keyword.arg)] = ast.literal_eval(keyword.value)
    flags = tuple(
        sorted(
            (word.partition("/")[0] for word in words if word[:1] == "-"),
            key=lambda f: f[:2] != "--",
        )
    )
    dest = given.get("dest", (flags or words)[0].lstrip("-").replace("-", "_"))
    action = given.get("action", "store").rpartition(".")[2]
    if given.get("is_flag") == "True":
        action = "store_true"
    elif any("/--no-" in word for word in words):
        action = "BooleanOptionalAction"
    elif given.get("type") == "bool":
        action = "bool"
    nargs = given.get("nargs", "")
    is_required = given.get("required") == "True" if flags else nargs not in ("?", "*")
    return Argument(dest, flags, action, nargs not in ("", "?"), is_required, literals)


def _matching(name: str, arguments: Iterable[Argument]) -> list[Argument]:
    return [a for a in arguments if name.replace("-", "_") in a.names]


def check(
    script: str, given: Collection[str], arguments: list[Argument], fixed: Collection[str]
) -> None:
    """Refuse what the program's parser would. `fixed` are the words that every trial gets."""
    known = [argument.dest for argument in arguments]
    for name in unknown(given, arguments):
        raise ExpmanError(
            f"{script} has no argument {name!r}.{suggest(name, known)} It takes: {', '.join(known)}."
        )
    covered = {argument for name in given for argument in _matching(name, arguments)}
    if not fixed and (missing := [a.dest for a in arguments if a.is_required and a not in covered]):
        raise ExpmanError(
            f"{script} still needs {', '.join(map(repr, missing))}. Give a value, as in {missing[0]}=…."
        )


def check_values(
    script: str, params: Mapping[str, Iterable[Any]], arguments: list[Argument]
) -> None:
    """Refuse a value that the program would refuse, or would not get as the table shows it."""
    for name, values in params.items():
        for value in values if (matches := _matching(name, arguments)) else ():
            first, accepted = matches[0], None
            if first.action == "store_const" and name.replace("-", "_") == first.dest:
                accepted = [
                    *(a.literals.get("const") for a in matches),
                    first.literals.get("default"),
                ]
            elif first.action in ("bool", "BooleanOptionalAction") or first.action.startswith(
                "store_"
            ):
                accepted = [True, False]
            elif value is None and first.literals.get("default") is not None:
                raise ExpmanError(
                    f"{script} cannot be given None for {name}: without a value it takes {first.literals['default']!r}."
                )
            elif value is not None and not first.takes_many:
                accepted = first.literals.get("choices")
            if accepted and value not in accepted and str(value) not in accepted:
                raise ExpmanError(
                    f"{script} takes for {name} one of {', '.join(map(repr, accepted))}; not {value!r}."
                )


def unknown(params: Iterable[str], arguments: list[Argument]) -> list[str]:
    return [name for name in params if name != "seed" and not _matching(name, arguments)]


def for_argparse(
    params: Mapping[str, Any], arguments: list[Argument], takes_seed: bool
) -> list[str]:
    options, positional = [], {}
    for name, value in params.items():
        many = [str(v) for v in value] if isinstance(value, list | tuple) else [str(value)]
        matches = _matching(name, arguments)
        if value is None or (name == "seed" and not takes_seed):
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
        if argument.action == "store_const" and name.replace("-", "_") == argument.dest:
            if argument.literals.get("const") == value:
                return [flag]
            continue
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
    if value is None or value == "null":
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
