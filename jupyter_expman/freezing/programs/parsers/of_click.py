"""click, and typer, which has its own copy of it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

from ....receipts import parameters, pipe
from . import delivery, levels, values
from .delivery import Slot, Turn
from .levels import Level


def wrap(click: Any) -> None:
    click.Command.main = _wrapped(click.Command.main)


def wrap_typer(core: Any) -> None:
    for kind in (core.TyperCommand, core.TyperGroup):
        kind.main = _wrapped(kind.main)


def _wrapped(real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def main(command: Any, args: Any = None, *more: Any, **named: Any) -> Any:
        if turn := delivery.turn(args):
            args = _write(turn, command)
        return real(command, args, *more, **named)

    return main


def _below(command: Any, fixed: Collection[str]) -> tuple[str, Any] | None:
    if hasattr(command, "get_command"):
        context = command.context_class(command)
        names = command.list_commands(context)
        for word in (word for word in fixed if word in names):
            return word, command.get_command(context, word)
    return None


def _with_values(command: Any) -> list[str]:
    options = (p for p in command.params if p.param_type_name == "option" and not _is_switch(p))
    return [flag for option in options for flag in option.opts]


def _write(turn: Turn, command: Any) -> list[str]:
    chain = levels.split(command, turn.fixed, _below, _with_values)
    is_strict = not chain[-1].parser.context_settings.get("ignore_unknown_options")
    homes: list[tuple[Slot, int, list[Any]]] = []
    for slot in (slot for slot in turn.slots if slot.is_option):
        found = (
            (n, _matching(slot, level.parser)) for n, level in reversed(list(enumerate(chain)))
        )
        if home := next((home for home in found if home[1]), None):
            homes.append((slot, *home))
            turn.write(slot, _words(turn, slot, home[1], chain[home[0]].parser))
        elif is_strict:
            known = (p.name for level in chain for p in level.parser.params if p.expose_value)
            turn.lacks(slot, known, is_strict=True)
        else:  # the command gets it among its further arguments
            pipe.tell(["taken", slot.name])
    chain = levels.split(command, turn.kept, _below, _with_values)
    for slot, depth, (param, *_) in homes:
        if param.param_type_name == "argument":
            chain[depth].positional[chain[depth].parser.params.index(param)] = slot.words
        else:
            chain[depth].options.append(slot.words)
    for depth, level in enumerate(chain):
        own = [(slot, params[0]) for slot, at, params in homes if at == depth]
        _check_once(turn, level, own, is_last=level is chain[-1])
    return turn.show(levels.joined(chain))


def _matching(slot: Slot, command: Any) -> list[Any]:
    by_flag = [p for p in command.params if slot.is_called(*p.opts, *p.secondary_opts)]
    if not slot.is_ours:
        return [p for p in by_flag if not _is_switch(p) or isinstance(slot.value, bool)]
    return [p for p in command.params if slot.is_called(p.name or "")] or by_flag


def _is_switch(param: Any) -> bool:
    return bool(getattr(param, "is_flag", False) or getattr(param, "count", False))


def _words(turn: Turn, slot: Slot, params: list[Any], command: Any) -> list[str]:
    param, value = params[0], slot.value
    if getattr(param, "count", False):
        return param.opts[:1] * value if isinstance(value, int) else []
    if _is_switch(param):
        return _switch(turn, slot, params)
    if value is None and not isinstance(param.default, str | int | float):
        return []
    context = command.context_class(command)

    def spell(item: Any) -> list[str]:
        if param.nargs == 1:
            return [values.spelled(item, functools.partial(_converted, param, context))]
        whole = (
            int(v) if isinstance(v, float) and v.is_integer() else v for v in values.items(item)
        )
        return [values.literal(one) for one in whole]

    if param.param_type_name == "argument":
        return spell(value)
    is_repeated = param.multiple and (
        param.nargs == 1 or any(map(values.is_many, values.items(value)))
    )
    flag = max(param.opts, key=len)
    return [
        w for one in (values.items(value) if is_repeated else [value]) for w in (flag, *spell(one))
    ]


def _converted(param: Any, context: Any, text: str) -> Any:
    """A callback may be what reads a list."""
    got = param.process_value(context, [text] if param.multiple else text)
    return got[0] if param.multiple else got


def _switch(turn: Turn, slot: Slot, params: list[Any]) -> list[str]:
    param, value = params[0], slot.value
    if not param.is_bool_flag:
        return [p.opts[0] for p in params if values.is_same(p.flag_value, value)][:1]
    if value not in (True, False, None):
        turn.refused(f"{slot.key} is a switch, so it takes true or false, not {value!r}.")
    if value is None:
        return []
    if param.secondary_opts:
        is_on = bool(value) != slot.is_called(*param.secondary_opts)
        return list((param.opts if is_on else param.secondary_opts)[:1])
    if not slot.is_called(param.name):
        return list(param.opts[:1] * value)
    return [p.opts[0] for p in params if _given_by(p) == value][:1]


def _given_by(switch: Any) -> bool:
    value = getattr(switch, "flag_value", None)
    return value if isinstance(value, bool) else True


def _check_once(turn: Turn, level: Level, own: list[tuple[Slot, Any]], *, is_last: bool) -> None:
    """click parses a subcommand's words only after it has run its group."""
    command = level.parser

    def make_context(*args: Any, **kwargs: Any) -> Any:
        del command.make_context
        try:
            context = command.make_context(*args, **kwargs)
        except Exception as error:
            if hasattr(error, "format_message"):
                turn.refused(error.format_message())
            raise
        for slot, param in own:
            got = context.params.get(param.name, values.MISSING)
            if (
                isinstance(got, str)
                and isinstance(slot.value, int | float)
                and not _is_switch(param)
            ):
                pipe.tell(["text", slot.name])
            elif not _is_switch(param) or slot.is_called(param.name):
                turn.check(slot, got, is_converted=not _is_switch(param))
        given = {param.name for _, param in own}
        parameters.tell_defaults({k: v for k, v in context.params.items() if k not in given})
        if is_last:
            turn.end()
        return context

    if "make_context" not in vars(command):  # typer may call click's `main` from its own
        command.make_context = make_context
