"""Writes a trial's parameters for the actions of an argparse parser, or of one that is built like it."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ....receipts import pipe
from . import levels, values
from .delivery import SEED, Slot, Turn
from .levels import Level

_NEGATIVE = re.compile(r"[-.]no[-_]")
_STORES = ("Store", "StoreTrue", "StoreFalse", "StoreConst", "Append", "Extend", "Count")
Spell = Callable[[Any, Any], list[str]]  # an action and a value give the words after its flag


class Placed(NamedTuple):
    slot: Slot
    action: Any
    path: list[str]  # the subcommands that lead to its parser


def actions_of(parser: Any) -> list[Any]:
    """argparse has no public list of a parser's arguments."""
    return [action for action in parser._actions if _kind(action) not in ("Help", "Version")]


def _kind(action: Any) -> str:
    return type(action).__name__.strip("_").removesuffix("Action")


def is_builtin(action: Any) -> bool:
    """Tell whether the action is known to store what it is given, under its `dest`."""
    return _kind(action) in (*_STORES, "BooleanOptional")


def _dest(action: Any) -> str:
    return "command" if action.dest == argparse.SUPPRESS else str(action.dest)


def levels_of(parser: Any, words: list[str], slots: list[Slot]) -> list[Level]:
    def below(parser: Any, fixed: Collection[str]) -> tuple[str, Any] | None:
        for action in (a for a in actions_of(parser) if a.nargs == argparse.PARSER):
            given = [str(slot.value) for slot in slots if slot.is_called(_dest(action))]
            for word in (word for word in (*given, *fixed) if word in action.choices):
                return word, action.choices[word]
        return None

    def with_values(parser: Any) -> list[str]:
        return [
            f for a in actions_of(parser) if a.nargs not in (0, "?", "*") for f in a.option_strings
        ]

    chain = levels.split(parser, words, below, with_values)
    for level in chain:
        level.takes_the_rest = any(
            a.nargs == argparse.REMAINDER and not a.option_strings for a in actions_of(level.parser)
        )
    return chain


def matching(slot: Slot, parser: Any) -> list[Any]:
    found = actions_of(parser)
    by_flag = [a for a in found if slot.is_called(*a.option_strings)]
    if not slot.is_ours:  # where the user wrote a switch, the next word is not its value
        return [a for a in by_flag if a.nargs != 0 or isinstance(slot.value, bool)]
    by_dest = [a for a in found if slot.is_called(_dest(a))]
    of_lightning = [a for a in found if slot.key == SEED and a.dest == "seed_everything"]
    return list(dict.fromkeys([*by_flag, *by_dest])) or of_lightning


def write(
    turn: Turn,
    parser: Any,
    spell: Spell,
    *,
    is_strict: bool,
    find: Callable[[Slot, Any], list[Any]] = matching,
) -> tuple[list[str], list[Placed]]:
    """Return the command line, and where each parameter went."""
    slots = [slot for slot in turn.slots if slot.is_option]
    chain = levels_of(parser, turn.fixed, slots)
    # A subcommand's own come first, as its defaults replace what came before it.
    homes: dict[Slot, tuple[int, list[Any]]] = {}
    for slot in slots:
        found = ((n, find(slot, level.parser)) for n, level in reversed(list(enumerate(chain))))
        if home := next((home for home in found if home[1]), None):
            homes[slot] = home
        else:
            known = [a for level in chain for a in actions_of(level.parser)]
            has_rest = any(not a.option_strings and a.nargs in ("*", "...") for a in known)
            advice = " If it takes words such as key=value, add --style hydra." * has_rest
            turn.lacks(slot, map(_dest, known), is_strict=is_strict, advice=advice)
    placed = []
    for slot, (depth, actions) in homes.items():
        action = next((a for a in actions if a.nargs != 0), actions[0])
        turn.write(
            slot, _switch(turn, slot, actions) if action.nargs == 0 else _words(slot, action, spell)
        )
        placed.append(Placed(slot, action, [level.name for level in chain[1 : depth + 1]]))
    chain = levels_of(parser, turn.kept, slots)
    for slot, action, path in placed:
        level = chain[len(path)]
        if action.option_strings:
            level.options.append(slot.words)
        elif action.nargs != argparse.PARSER or slot.value not in action.choices:
            level.positional[actions_of(level.parser).index(action)] = slot.words
    return turn.show(levels.joined(chain), is_last=is_strict), placed


def _words(slot: Slot, action: Any, spell: Spell) -> list[str]:
    value = slot.value
    flag = max(action.option_strings, key=lambda f: (slot.is_called(f), len(f)), default="")
    if slot.key.startswith(f"{action.dest}."):  # it is inside what the action takes
        flag = f"--{slot.key}"
    is_nested = any(map(values.is_many, values.items(value)))
    is_repeated = _kind(action) == "Append" and (is_nested or not takes_many(action))
    words: list[str] = []
    for one in values.items(value) if is_repeated and value is not None else [value]:
        texts = spell(action, one)
        if not flag:
            words += map(values.without_exponent, texts)
        elif len(texts) == 1 and (flag.startswith("--") or texts[0]):
            words.append(f"{flag}={texts[0]}")
        elif texts or (values.is_many(one) and action.nargs == "*"):
            words += [flag, *map(values.without_exponent, texts)]
    return words


def takes_many(action: Any) -> bool:
    return action.nargs not in (None, "?", argparse.PARSER)


def keeps_text(action: Any) -> bool:
    return action.type is str or (action.type is None and isinstance(action.default, str))


def as_argparse_reads(action: Any, value: Any) -> list[str]:
    def text(item: Any) -> str:
        if isinstance(item, bool) and keeps_text(action):  # the program will compare the text
            shown = [str(word) for word in action.choices or [action.default]]
            return str(item).lower() if {"true", "false"} & {*shown} else str(item)
        return values.spelled(item, action.type if callable(action.type) else None)

    # To an argument with no type, "None" and "False" are words like any other.
    is_nothing = value is None or (value is False and not keeps_text(action))
    if is_nothing and (action.type in (None, str) or (value is None and action.default is None)):
        return []
    if value is None and takes_many(action):
        return []
    return [text(item) for item in (values.items(value) if takes_many(action) else [value])]


def _switch(turn: Turn, slot: Slot, actions: list[Any]) -> list[str]:
    value, first = slot.value, actions[0]
    if _kind(first) == "Count":
        return [first.option_strings[0]] * value if isinstance(value, int) else []
    if value not in (True, False, None) and not any(_kind(a) == "StoreConst" for a in actions):
        turn.refused(f"{slot.key} is a switch, so it takes true or false, not {value!r}.")
    # By its dest a parameter says what the program sees; by its flag, whether that is given.
    if slot.is_called(first.dest) and any(action.const is not None for action in actions):
        return [a.option_strings[0] for a in actions if values.is_same(a.const, value)][:1]
    own = next((f for f in first.option_strings if slot.is_called(f)), first.option_strings[0])
    opposite = [
        f
        for f in first.option_strings
        if bool(_NEGATIVE.search(f)) != bool(_NEGATIVE.search(own)) and len(f) > 2
    ]
    return [own] if value else opposite[:1] * (first.const is None and value is not None)


def check(turn: Turn, placed: Placed, got: Any) -> None:
    slot, action, _ = placed
    if action.nargs == 0 and not slot.is_called(action.dest) and _kind(action) != "Count":
        if action.const is not None and is_builtin(action) and (got == action.const) != slot.value:
            turn.cannot(slot, got)
    elif action.nargs != 0 and keeps_text(action) and isinstance(slot.value, int | float):
        pipe.tell(["text", slot.name])
    elif is_builtin(action):
        turn.check(slot, got, is_converted=action.type not in (None, int, float, str, bool))
