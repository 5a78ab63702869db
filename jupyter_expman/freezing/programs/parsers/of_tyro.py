"""tyro."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import warnings
from typing import Any

from ....receipts import parameters
from . import actions, delivery, values


def wrap(tyro: Any) -> None:
    @functools.wraps(real := tyro.cli)
    def cli(f: Any, *, args: Any = None, **named: Any) -> Any:
        if not (turn := delivery.turn(args)):
            return real(f, args=args, **named)
        with warnings.catch_warnings(), turn.parsing():
            warnings.simplefilter("ignore")  # it is deprecated, and is the only view of the options
            shared = named.keys() & inspect.signature(tyro.extras.get_parser).parameters.keys()
            parser = tyro.extras.get_parser(f, **{name: named[name] for name in shared})
        is_strict = not named.get("return_unknown_args")
        line, placed = actions.write(turn, parser, _spell, is_strict=is_strict)
        is_inert = inspect.isfunction(f) or hasattr(f, "__dataclass_fields__")
        if not is_inert:
            # It may hold any of the user's code, which tyro runs as part of the parsing.
            with turn.parsing():
                (parser.parse_args if is_strict else parser.parse_known_args)(line)
            turn.end(is_last=is_strict)
            return real(f, args=[*line, *turn.left_over], **named)
        # tyro calls a function at once, so one that only takes its arguments stands in for it.
        with turn.parsing():
            result = real(_stand_in(f) if inspect.isfunction(f) else f, args=line, **named)
        parsed = result if is_strict else result[0]
        got = parsed.arguments if isinstance(parsed, inspect.BoundArguments) else parsed
        for slot, action, _ in placed:
            # A dataclass may go on to fill in or derive a field. tyro itself only misreads "None".
            if slot.value == "None" or (
                got is not parsed and (action.nargs != 0 or slot.is_called(action.dest))
            ):
                dest = action.dest.replace("-", "_").removeprefix("__tyro_dummy_inner__.")
                turn.check(slot, values.inside(got, dest), is_converted=True)
        own = got if isinstance(got, dict) else getattr(got, "__dict__", {})
        parameters.tell_defaults(
            {k: v for k, v in own.items() if not any(s.is_called(k) for s in turn.written)}
        )
        left = None if is_strict else delivery.active[-1].pass_on([*result[1], *turn.left_over])
        turn.end(is_last=is_strict)
        if isinstance(parsed, inspect.BoundArguments):
            parsed = f(*parsed.args, **parsed.kwargs)
        return parsed if is_strict else (parsed, left)

    for name, module in list(sys.modules.items()):  # its extras have imported the function
        if name.partition(".")[0] == "tyro" and vars(module).get("cli") is real:
            vars(module)["cli"] = cli


def _stand_in(function: types.FunctionType) -> Any:
    @functools.wraps(function)
    def bind(*args: Any, **kwargs: Any) -> inspect.BoundArguments:
        return inspect.signature(function).bind(*args, **kwargs)

    return bind


def _spell(action: Any, value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if values.is_many(value):
        return [word for item in value for word in _spell(action, item)]
    takes_whole = "INT" in str(action.metavar) and "FLOAT" not in str(action.metavar)
    return [values.spelled(value, int) if takes_whole and isinstance(value, float) else str(value)]
