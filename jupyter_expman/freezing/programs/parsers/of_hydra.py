"""Hydra, and OmegaConf, which take `key=value`."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from ....receipts import parameters
from . import delivery, values
from .delivery import SEED, Slot, Turn
from .of_argparse import as_yaml

_OWN_FOLDER = "hydra.run.dir"


def override(key: str, value: Any) -> str:
    if key.startswith("~") and value is None:
        return key
    # A seed is the trial's too, so the configuration need not have one.
    return f"{'++' * (key == SEED)}{key}={hydra_value(value)}"


def hydra_value(value: Any) -> str:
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


def _write(turn: Turn, word_for: Callable[[str, Any], str]) -> list[str]:
    for slot in turn.slots:
        if slot.is_ours or not slot.is_option:  # what the user wrote as --key is the program's own
            turn.write(slot, [word_for(slot.key, slot.value)])
    return [*turn.kept, *(slot.words[0] for slot in turn.written)]


def _check(turn: Turn, config: Any, groups: Any = ()) -> None:
    given = sys.modules["omegaconf"].OmegaConf.to_container(config)
    for slot in turn.written:
        if _is_a_value(slot, groups):
            got = values.inside(given, slot.key.lstrip("+"))
            if isinstance(slot.value, dict) or not isinstance(
                got, dict
            ):  # or it chose from a group
                turn.check(slot, got)
    keys = tuple(slot.key.lstrip("+") for slot in turn.written)
    parameters.tell_defaults({key: value for key, value in _leaves(given) if key not in keys})


def _is_a_value(slot: Slot, groups: Any) -> bool:
    is_nothing = slot.value == "null"  # which Hydra's users write for None
    return not (slot.key.lstrip("+") in groups or slot.key.startswith("~") or is_nothing)


def _leaves(level: Any, above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in level.items() if isinstance(level, dict) else ():
        if isinstance(value, dict):
            yield from _leaves(value, f"{above}{key}.")
        elif "${" not in str(value):
            yield f"{above}{key}", value


def wrap(hydra: Any) -> None:
    real_main, real_compose = hydra.main, hydra.compose

    @functools.wraps(real_main)
    def main(*args: Any, **kwargs: Any) -> Callable[..., Any]:
        decorate = real_main(*args, **kwargs)
        return lambda task: _application(decorate, task)

    @functools.wraps(real_compose)
    def compose(config_name: Any = None, overrides: Any = None, *more: Any, **named: Any) -> Any:
        if not (turn := overrides is not None and delivery.turn(overrides)):
            return real_compose(config_name, overrides, *more, **named)
        with turn.parsing(hydra.errors.HydraException):
            config = real_compose(config_name, turn.show(_write(turn, override)), *more, **named)
        _check(turn, config)
        turn.end()
        return config

    hydra.main, hydra.compose = main, compose


def _application(decorate: Callable[..., Any], task: Callable[..., Any]) -> Callable[..., Any]:
    """Hydra parses its command line and calls the task in one go. The check comes between the two."""
    turns: list[Turn] = []
    parsing = ExitStack()

    @functools.wraps(task)
    def checked(config: Any) -> Any:
        parsing.close()
        if turns:
            running = sys.modules["hydra.core.hydra_config"].HydraConfig.get()
            _check(turns[0], config, running.runtime.choices)
            turns.pop().end()
        return task(config)

    @functools.wraps(decorated := decorate(checked))
    def application(*args: Any, **kwargs: Any) -> Any:
        if args or kwargs or not (turn := delivery.turn(None)):
            return decorated(*args, **kwargs)
        if sweeping := {"-m", "--multirun"} & {*turn.fixed}:
            turn.refused(
                f"Leave out Hydra's {sweeping.pop()}. Values with commas are always swept, as in lr=0.1,0.01."
            )
        line = _write(turn, override)
        if not any(word.startswith(f"{_OWN_FOLDER}=") for word in line):
            # Or trials that start in the same second would share Hydra's output folder.
            line.append(override(_OWN_FOLDER, turn.folder().replace("${", "\\${")))
        turn.show(line)
        os.environ.setdefault("HYDRA_FULL_ERROR", "1")
        turns[:] = [turn]
        with parsing:
            parsing.enter_context(turn.parsing(sys.modules["hydra.errors"].HydraException))
            return decorated()

    return application


def wrap_omegaconf(omegaconf: Any) -> None:
    """`from_cli`, `from_dotlist` and `merge_with_cli` all come to this method."""

    @functools.wraps(real := omegaconf.DictConfig.merge_with_dotlist)
    def merge_with_dotlist(config: Any, dotlist: Any) -> Any:
        if not (turn := isinstance(dotlist, list | tuple) and delivery.turn(dotlist)):
            return real(config, dotlist)
        line = turn.show(_write(turn, lambda key, value: f"{key}={as_yaml(value)}"))
        with turn.parsing(omegaconf.errors.OmegaConfBaseException):
            real(config, line)
        _check(turn, config)
        return turn.end()

    omegaconf.DictConfig.merge_with_dotlist = merge_with_dotlist
