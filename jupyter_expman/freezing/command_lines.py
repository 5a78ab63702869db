"""Writes a trial's parameters as the command line of an argparse or a Hydra program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Argument:
    """One `add_argument` call. Pickles name this class, so it is part of the storage format."""

    dest: str
    flags: tuple[str, ...]  # none for a positional one
    action: str = "store"  # argparse's; or "bool" for type=bool, "command", or "field" for tyro's
    takes_many: bool = False
    is_required: bool = False
    # Those of const, default, choices and nargs that the source spells out, and the type's name.
    literals: Mapping[str, Any] = field(default_factory=dict, hash=False)
    is_before_command: bool = False  # the program has subcommands, and this is none's

    @property
    def names(self) -> set[str]:
        return {self.dest, *(flag.lstrip("-").replace("-", "_") for flag in self.flags)}

    @property
    def is_switch(self) -> bool:
        return self.action.startswith("store_") or self.action == "BooleanOptionalAction"


def matching(name: str, arguments: Iterable[Argument]) -> list[Argument]:
    """A subcommand's own come first, as its defaults replace what came before it."""
    plain = name.replace("-", "_")
    found = [
        a
        for a in arguments
        if plain in a.names or (a.action == "field" and plain.rpartition(".")[2] == a.dest)
    ]
    return sorted(found, key=lambda argument: argument.is_before_command)


def for_argparse(
    params: Mapping[str, Any],
    arguments: list[Argument],
    takes_seed: bool,
    fixed: Sequence[str] = (),
) -> list[str]:
    # Before and after the subcommand: the positional words, by their argument's place; and the options.
    positional: dict[bool, dict[int, list[str]]] = {True: {}, False: {}}
    options: dict[bool, list[str]] = {True: [], False: []}
    for name, value in params.items():
        if name == "seed" and not takes_seed:
            continue
        matches = matching(name, arguments)
        is_early = bool(matches) and matches[0].is_before_command
        if matches and not matches[0].flags:
            positional[is_early][arguments.index(matches[0])] = words_for(name, value, matches)
        else:
            options[is_early] += words_for(name, value, matches)
    early, late = (
        [word for _, words in sorted(positional[key].items()) for word in words]
        for key in (True, False)
    )
    # An option that takes several words would take the subcommand too, unless another comes between.
    starts = [n for n, word in enumerate(options[True]) if word.startswith("-")]
    groups = [options[True][a:b] for a, b in zip(starts, [*starts[1:], None], strict=False)]
    first = [word for group in sorted(groups, key=len, reverse=True) for word in group]
    return [*first, *early, *fixed, *late, *options[False]]


def words_for(name: str, value: Any, matches: list[Argument]) -> list[str]:
    is_many = isinstance(value, list | tuple)
    argument = (
        matches[0]
        if matches
        else Argument(name, (f"--{name}",), takes_many=is_many and len(value) > 1)
    )
    many = [_text(item, argument) for item in value] if is_many else [_text(value, argument)]
    if argument.action == "field":
        return _for_tyro(name, value, many, matches)
    if value is None:
        return []
    if argument.is_switch:
        return _switch(name, value, matches)
    if not argument.flags:
        return many
    flag = argument.flags[0]
    if argument.action == "count":
        return [flag] * value if isinstance(value, int) else [f"{flag}={value}"]
    if argument.action == "append" and not argument.takes_many:
        return [f"{flag}={word}" for word in many]
    if argument.takes_many:
        return [flag, *many]
    # To type=bool, any text but the empty one is true.
    return [f"{flag}={'' if argument.action == 'bool' and not value else _text(value, argument)}"]


def _text(value: Any, argument: Argument) -> str:
    """1e5 is a whole number, and `int` does not read "100000.0"."""
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole and argument.literals.get("type") == "int" else value)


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


def _for_tyro(name: str, value: Any, many: list[str], matches: list[Argument]) -> list[str]:
    """A `bool` that has a default is a pair of switches. Any other value follows its flag."""
    if isinstance(value, bool) and any(a.literals.get("is_switch") for a in matches):
        above, dot, own = name.rpartition(".")
        return [f"--{above}{dot}{'' if value else 'no-'}{own}"]
    return [f"--{name}", *many] if isinstance(value, list | tuple) else [f"--{name}={many[0]}"]


def for_hydra(params: Mapping[str, Any]) -> list[str]:
    # A seed is the trial's too, so the configuration need not have one.
    return [
        name
        if name.startswith("~") and value is None
        else f"{'++' * (name == 'seed')}{name}={hydra_value(value)}"
        for name, value in params.items()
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
