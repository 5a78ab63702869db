"""Sees to it that a script gets exactly the values that the table shows."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from ..model.errors import ExpmanError, ScriptFailedError, suggest
from . import placeholders
from .command_lines import Argument, matching, words_for

_TYPES = {"int": int, "float": float, "str": str, "bool": bool}
_ACTIONS = ("store", "store_true", "store_false", "store_const", "append", "count", "bool")


def unknown(params: Iterable[str], arguments: list[Argument]) -> list[str]:
    return [name for name in params if name != "seed" and not matching(name, arguments)]


def check_names(
    script: str, given: Collection[str], arguments: list[Argument], fixed: Collection[str]
) -> None:
    """Refuse what the program's parser would. `fixed` are the words that every trial gets."""
    known = [argument.dest for argument in arguments]
    for name in unknown(given, arguments):
        raise ExpmanError(
            f"{script} has no argument {name!r}.{suggest(name, known)} It takes: {', '.join(known)}."
        )
    covered = {argument for name in given for argument in matching(name, arguments)}
    if not fixed and (missing := [a.dest for a in arguments if a.is_required and a not in covered]):
        raise ExpmanError(
            f"{script} still needs {', '.join(map(repr, missing))}. Give a value, as in {missing[0]}=…."
        )


def check_values(
    script: str, params: Mapping[str, Iterable[Any]], arguments: list[Argument]
) -> None:
    """Refuse a value that the program would refuse, or would not get as the table shows it."""
    for name, values in params.items():
        for value in values if (matches := matching(name, arguments)) else ():
            if problem := _problem(
                name, placeholders.in_value(value, placeholders.Example), matches
            ):
                raise ExpmanError(f"{script} {problem}")


def takes_text(name: str, arguments: list[Argument]) -> bool:
    """Tell whether the source says that it is text."""
    return any(
        a.literals.get("type") == "str"
        or ("type" not in a.literals and isinstance(a.literals.get("default"), str))
        for a in matching(name, arguments)[:1]
    )


def _problem(name: str, value: Any, matches: list[Argument]) -> str:
    first = matches[0]
    accepted: Collection[Any] | None = None
    is_by_dest = name.replace("-", "_") == first.dest
    if first.action == "field":
        kinds = {argument.literals["type"] for argument in matches}
        if kinds == {"int"} and not (isinstance(value, int | float) and float(value).is_integer()):
            return f"takes a whole number for {name}, not {value!r}."
        accepted = [True, False] if kinds == {"bool"} else None
    elif first.action == "store_const" and is_by_dest:
        accepted = [*(a.literals.get("const") for a in matches), first.literals.get("default")]
    elif first.is_switch or first.action == "bool":
        accepted = [True, False]
    elif value is None and first.literals.get("default") is not None:
        return f"cannot be given None for {name}. Without a value, it uses its default {first.literals['default']!r}."
    elif value is not None and not first.takes_many and first.action != "append":
        accepted = first.literals.get("choices")
    if accepted and value not in accepted and str(value) not in accepted:
        return f"does not accept {name}={value!r}. Choose from: {', '.join(map(repr, accepted))}."
    is_known = all(a.action in _ACTIONS and not a.literals.get("computed_default") for a in matches)
    # Subcommands can each have their own argument of one name.
    alike = matches if first.is_switch else matches[:1]
    if value is None or not is_known or (first.is_switch and not is_by_dest):
        return ""
    try:
        got = getattr(
            _model_of(alike).parse_args(words := words_for(name, value, matches)), first.dest
        )
    except _RefusedError as error:
        return f"would refuse {name}={value!r}: {error}."
    if _is_same(got, value) or first.literals.get("type", "str") not in _TYPES:
        return ""
    how = (
        f"from {' '.join(words)}"
        if words
        else f"as that is its default, and {first.flags[0]} does not change it"
    )
    return f"cannot be given {name}={value!r}. It would get {got!r}, {how}. Leave that value out, or change the argument."


class _RefusedError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _RefusedError(message)


def _model_of(arguments: list[Argument]) -> argparse.ArgumentParser:
    """Build a parser that has these arguments alone, as far as the source spells them out."""
    parser = _Parser(add_help=False, conflict_handler="resolve")
    for argument in arguments:
        given = {k: v for k, v in argument.literals.items() if k in ("const", "default", "nargs")}
        if argument.takes_many:
            given["nargs"] = given["nargs"] if given.get("nargs") in ("+", *range(1, 1000)) else "*"
        if argument.action == "store_const":
            given.setdefault("const", None)
        if (kind := _TYPES.get(argument.literals.get("type", ""))) and not argument.is_switch:
            given["type"] = kind
        action = "store" if argument.action == "bool" else argument.action
        given |= {"dest": argument.dest} if argument.flags else {}
        parser.add_argument(*argument.flags or [argument.dest], action=action, **given)
    return parser


def _is_same(got: Any, value: Any) -> bool:
    if isinstance(got, list):
        items = value if isinstance(value, list | tuple) else [value]
        flat = got[0] if len(got) == 1 and isinstance(got[0], list) else got
        return len(flat) == len(items) and all(map(_is_same, flat, items))
    return got == value or str(got) == str(value) or (got is None and not value)


@contextmanager
def watching_switches(params: Mapping[str, Any], arguments: list[Argument]) -> Iterator[None]:
    """In a trial: end it if a parser that is built at run time reads false as true."""
    switches = {
        name.replace("-", "_"): value
        for name, value in params.items()
        if isinstance(value, bool)
        and all(a.dest == name.replace("-", "_") for a in matching(name, arguments))
    }
    real = argparse.ArgumentParser.parse_args

    @functools.wraps(real)
    def parse_args(
        parser: argparse.ArgumentParser, args: Any = None, *more: Any, **named: Any
    ) -> Any:
        parsed = real(parser, args, *more, **named)
        for name, value in switches.items() if args is None else ():
            if getattr(parsed, name, None) is (not value):
                raise ScriptFailedError(
                    f"The script read {name} as {not value}, but the trial's value is {value}. "
                    "With argparse's type=bool, any text is true. A switch cannot undo its default either. "
                    "Use action=argparse.BooleanOptionalAction."
                )
        return parsed

    if switches:
        argparse.ArgumentParser.parse_args = parse_args  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        argparse.ArgumentParser.parse_args = real  # type: ignore[method-assign]
