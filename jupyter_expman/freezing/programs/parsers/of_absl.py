"""absl's flags, and the configurations that ml_collections adds to them."""

from __future__ import annotations

import functools
from typing import Any

from ....receipts import parameters, pipe
from . import delivery, values
from .delivery import Slot, Turn


def wrap(flags: Any) -> None:
    @functools.wraps(real := flags.FlagValues.__call__)
    def call(known: Any, argv: Any, known_only: bool = False) -> Any:
        words = delivery.unseen(argv) if isinstance(argv, list | tuple) else []
        if not (turn := words and delivery.turn(words[1:])):
            return real(known, argv, known_only)
        names = _write(turn, flags, known, is_strict=not known_only)
        kept = turn.kept
        cut = kept.index("--") if "--" in kept else len(kept)
        # A configuration must be named before its fields are.
        own = [w for s in sorted(turn.written, key=lambda s: "." in s.key) for w in s.words]
        line = turn.show([*kept[:cut], *own, *kept[cut:]], is_last=not known_only)
        with turn.parsing(flags.Error, AttributeError, LookupError, TypeError, ValueError):
            left = real(known, [words[0], *line], known_only)
        for slot, name in names.items():
            got = known[name].value if name in known else values.MISSING
            if isinstance(got, str) and type(slot.value) in (int, float):
                pipe.tell(["text", slot.name])
            turn.check(slot, got, is_converted=True)
        main = known.get_flags_for_module(words[0])
        parameters.tell_defaults({f.name: f.value for f in main if f.name not in names.values()})
        left = delivery.active[-1].pass_on([*left, *turn.left_over])
        turn.end(is_last=not known_only)
        return left

    flags.FlagValues.__call__ = call


def _write(turn: Turn, flags: Any, known: Any, *, is_strict: bool) -> dict[Slot, str]:
    """Return the flag that each parameter went to."""
    names = {}
    for slot in (slot for slot in turn.slots if slot.is_option):
        if name := next((name for name in known if slot.is_called(name)), ""):
            turn.write(slot, _words(flags, known[name], slot.value))
        elif slot.key.partition(".")[0] in known:  # its flag is made as the configuration is read
            turn.write(slot, [f"--{(name := slot.key)}={values.literal(values.whole(slot.value))}"])
        else:
            own = (
                name
                for name in known
                if "absl" not in (known.find_module_defining_flag(name) or "")
            )
            turn.lacks(slot, own, is_strict=is_strict)
            continue
        names[slot] = name
    return names


def _words(flags: Any, flag: Any, value: Any) -> list[str]:
    if value is None:
        return []
    if flag.boolean and isinstance(value, bool):
        return [f"--{'' if value else 'no'}{flag.name}"]
    given = values.items(value) if isinstance(flag, flags.MultiFlag) else [value]
    return [f"--{flag.name}={values.spelled(one, flag.parser.parse)}" for one in given]
