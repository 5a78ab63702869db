"""Python Fire."""

from __future__ import annotations

import functools
import inspect
import math
import sys
from collections.abc import Mapping
from typing import Any

from ....model.signatures import Signature
from ....receipts import parameters
from . import delivery, values
from .delivery import Slot


def wrap(fire: Any) -> None:
    @functools.wraps(real := fire.Fire)
    def call(component: Any = None, command: Any = None, *more: Any, **named: Any) -> Any:
        if component is None:  # Fire would take the variables of its caller, which is now this
            caller = sys._getframe(1)
            component = {**caller.f_globals, **caller.f_locals}
        if isinstance(command, str) or not (turn := delivery.turn(command)):
            return real(component, command, *more, **named)
        called = _called(component, turn.fixed)
        signatures = [Signature.of(one) for one in called]
        known = {name: p for signature in signatures for name, p in signature.named.items()}
        is_open = not called or any(signature.takes_any for signature in signatures)
        for slot in (slot for slot in turn.slots if slot.is_option):
            if slot.is_called(*known) or is_open:
                read = _reader(fire, called, slot)
                turn.write(slot, [f"--{slot.key}={(text := _spell(slot.value, read))}"])
                turn.check(slot, read(text), is_converted=read is not fire.parser.DefaultParseValue)
            else:  # Fire would say so only after the function has run
                turn.lacks(slot, (name for name in known if name != "self"), is_strict=True)
        kept = turn.kept
        cut = min((kept.index(word) for word in ("-", "--") if word in kept), default=len(kept))
        line = turn.show([*kept[:cut], *(w for s in turn.written for w in s.words), *kept[cut:]])
        if not any(word.startswith("-") for word in kept):
            parameters.tell_defaults(
                {
                    n: p.default
                    for n, p in known.items()
                    if not any(s.is_called(n) for s in turn.slots)
                }
            )
        turn.end()
        return real(component, line, *more, **named)

    fire.Fire = call


def _called(component: Any, words: list[str]) -> list[Any]:
    """Return the classes and the function that these words lead Fire to call, if that can be told."""
    called: list[Any] = []
    for word in [*(word for word in words if not word.startswith("-")), ""]:
        if inspect.isroutine(component):
            return [*called, component]
        called += [component] * inspect.isclass(component)
        members = component if isinstance(component, Mapping) else {}
        for name in filter(None, (word, word.replace("-", "_"))):
            member = members.get(name) or inspect.getattr_static(component, name, None)
            if member is not None:
                component = member
                break
    return called if inspect.isclass(component) else []


def _reader(fire: Any, called: list[Any], slot: Slot) -> Any:
    for readers in (fire.decorators.GetParseFns(one) for one in reversed(called)):
        if own := readers["named"].get(slot.key.replace("-", "_")) or readers["default"]:
            return own
    return fire.parser.DefaultParseValue


def _spell(value: Any, read: Any) -> str:
    """Fire reads a word as a Python literal if it can, so some text needs quotes."""
    if isinstance(value, str):
        return repr(value) if read(value) != value == read(repr(value)) else value
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    return values.spelled(value, read)
