"""argparse, with all that builds on it, and jsonargparse."""

from __future__ import annotations

import argparse
import functools
import json
import re
import sys
from collections.abc import Callable
from typing import Any

from ....receipts import parameters, pipe
from . import actions, delivery, values
from .delivery import Slot, Turn

_PROGRAM = re.compile(r"script|program|command|cmd|module")


def wrap(module: Any) -> None:
    for name in (
        "parse_args",
        "parse_intermixed_args",
        "parse_known_args",
        "parse_known_intermixed_args",
    ):
        real = getattr(module.ArgumentParser, name)
        setattr(module.ArgumentParser, name, _wrapped(real, is_strict="known" not in name))


def _wrapped(real: Callable[..., Any], *, is_strict: bool) -> Callable[..., Any]:
    @functools.wraps(real)
    def parse(parser: Any, args: Any = None, *more: Any, **named: Any) -> Any:
        if delivery.active and not delivery.active[-1].is_busy and _is_launcher(parser, args):
            delivery.active[-1].withdraw()
        if not (turn := delivery.turn(args)):
            _note_bypass(parser)
            return real(parser, args, *more, **named)
        line, placed = actions.write(turn, parser, actions.as_argparse_reads, is_strict=is_strict)
        with turn.parsing(argparse.ArgumentError):
            result = real(parser, line, *more, **named)
        parsed = result if is_strict else result[0]
        for one in placed:
            actions.check(turn, one, getattr(parsed, one.action.dest, values.MISSING))
        given = {one.action.dest for one in placed}
        parameters.tell_defaults(
            {k: v for k, v in getattr(parsed, "__dict__", {}).items() if k not in given}
        )
        left = None if is_strict else delivery.active[-1].pass_on([*result[1], *turn.left_over])
        turn.end(is_last=is_strict)
        return parsed if is_strict else (parsed, left)

    return parse


def _is_launcher(parser: Any, args: Any) -> bool:
    """Tell whether it takes a program and leaves the rest of its line to that, as torchrun does."""
    words = delivery.unseen(sys.argv)[1:] if args is None else delivery.unseen(args)
    last, slots = actions.levels_of(parser, words, [])[-1], delivery.active[-1].slots
    if not last.takes_the_rest:
        return False
    if any(
        _PROGRAM.search(a.dest) for a in actions.actions_of(last.parser) if not a.option_strings
    ):
        return True
    is_for_it = any(actions.matching(slot, last.parser) for slot in slots)
    return not is_for_it and any(word.endswith(".py") for word in last.fixed)


def _note_bypass(parser: Any) -> None:
    for own in delivery.active[-1:]:
        for slot in () if own.is_busy else filter(own.is_due, own.slots):
            if actions.matching(slot, parser):
                text = (
                    f"{own.program} gives its parser a list of its own, as in parse_args([]), so it never gets {slot.name}. "
                    "Call parse_args() without that list."
                )
                pipe.tell(["hint", slot.name, text])


def wrap_jsonargparse(module: Any) -> None:
    @functools.wraps(real := module.ArgumentParser.parse_args)
    def parse_args(parser: Any, args: Any = None, *more: Any, **named: Any) -> Any:
        if not (turn := delivery.turn(args)):
            _note_bypass(parser)
            return real(parser, args, *more, **named)
        line, placed = actions.write(turn, parser, _as_json, is_strict=True, find=_matching)
        with turn.parsing(module.ArgumentError):
            parsed = real(parser, line, *more, **named)
        for one in placed:
            _check(turn, one, parsed)
        turn.end()
        return parsed

    module.ArgumentParser.parse_args = parse_args


def _matching(slot: Slot, parser: Any) -> list[Any]:
    """A name may also lie inside a dict, or among the arguments of a class that is still to be chosen."""
    around = [a for a in actions.actions_of(parser) if slot.key.startswith(f"{a.dest}.")]
    # An action that only loads a whole group from a file takes no name below it.
    around = [a for a in around if not type(a).__name__.endswith("ConfigLoad")]
    return actions.matching(slot, parser) or sorted(around, key=lambda a: -len(a.dest))[:1]


def _as_json(action: Any, value: Any) -> list[str]:
    if actions.is_builtin(action):
        return actions.as_argparse_reads(action, value)
    given = values.items(value) if actions.takes_many(action) else [value]
    return [one if isinstance(one, str) else as_yaml(values.whole(one)) for one in given]


def as_yaml(value: Any) -> str:
    """Write JSON, with its floats as every reader of YAML knows them."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_yaml(k)}: {as_yaml(v)}" for k, v in value.items()) + "}"
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        special = {"Infinity": ".inf", "-Infinity": "-.inf", "NaN": ".nan"}
        return special.get(text, text if "." in text else text.replace("e", ".0e"))
    return text


def _check(turn: Turn, placed: actions.Placed, parsed: Any) -> None:
    slot, action, path = placed
    below = (
        slot.key.removeprefix(f"{action.dest}.") if slot.key.startswith(f"{action.dest}.") else ""
    )
    got = values.inside(parsed, ".".join([*path, action.dest]))
    if below:
        own = values.inside(got, below)
        got = values.inside(got, f"init_args.{below}") if own is values.MISSING else own
    if actions.is_builtin(action) or action.nargs == 0:
        actions.check(turn, placed, got)
    elif action.nargs != argparse.PARSER:
        turn.check(slot, got, is_converted=not isinstance(got, int | float))
