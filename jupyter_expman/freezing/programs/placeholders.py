"""Names in braces, which stand for a trial's own values on a command line."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...model.errors import ExpmanError, suggest

OF_TRIAL = ("trial.dir", "trial.checkpoint_dir", "trial.number", "trial.seed", "trial.config")
NO_CONFIG = "{trial.config} is the trial's copy of a configuration file. Name that file in config_file (--config-file)."
_NAME = r"[+~]*[^\W\d][\w./@-]*"
# A shell's ${NAME} is none, and nor is JSON or an awk program. {{name}} is the text {name}.
_ANY = re.compile(rf"\{{(\{{{_NAME}\}})\}}|(?<!\$)\{{({_NAME})\}}")
_TRIALS = re.compile(r"\{(\{trial\.\w+\})\}|(?<!\$)\{(trial\.\w+)\}")


class Example:
    """Stands for a trial while a command line is checked."""

    dir, _checkpoint_folder, number, seed = "trial-dir", "checkpoint-dir", 0, 0
    config: Any = "config-file"


def names_in(word: str) -> list[str]:
    return [found[2] for found in _ANY.finditer(word) if found[2]]


def escaped(word: str) -> str:
    """Keep all braces as text, except those that name the trial's own values."""
    return _ANY.sub(lambda found: found[0] if found[2] in OF_TRIAL else f"{{{found[0]}}}", word)


def check(words: Iterable[str], params: Collection[str]) -> None:
    for word in words:
        for name in names_in(word):
            if name not in params and name not in OF_TRIAL:
                known = [*params, *OF_TRIAL]
                raise ExpmanError(
                    f"The command has {{{name}}}, but there is no such parameter.{suggest(name, known)} It can use: {', '.join(known)}. "
                    f"For literal braces, write {{{{{name}}}}}."
                )


def check_values(values: list[Any]) -> None:
    for found in (found for text in _texts(values) for found in _TRIALS.finditer(text)):
        if found[2] and found[2] not in OF_TRIAL:
            raise ExpmanError(
                f"There is no {found[0]}.{suggest(found[2], OF_TRIAL)} Choose from: {', '.join(OF_TRIAL)}."
            )


def names_the_trial(values: list[Any]) -> bool:
    return any(found[2] for text in _texts(values) for found in _TRIALS.finditer(text))


def names_the_config(values: list[Any]) -> bool:
    names = (found[2] for text in _texts(values) for found in _TRIALS.finditer(text))
    return "trial.config" in names


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _value(name: str, trial: Any) -> Any:
    if name == "trial.checkpoint_dir":
        return str(trial._checkpoint_folder)
    if (value := getattr(trial, name.removeprefix("trial."))) is None:
        raise ExpmanError(NO_CONFIG)
    return str(value) if name in ("trial.dir", "trial.config") else value


def in_value(value: Any, trial: Any) -> Any:
    """Fill in the trial's folders, number and seed. One that stands alone keeps its type."""
    if type(value) in (list, tuple):
        return type(value)(in_value(item, trial) for item in value)
    if type(value) is dict:
        return in_params(value, trial)
    if not isinstance(value, str):
        return value
    if value[1:-1] in OF_TRIAL and _TRIALS.fullmatch(value):
        return _value(value[1:-1], trial)
    return _TRIALS.sub(
        lambda m: m[1] or (str(_value(m[2], trial)) if m[2] in OF_TRIAL else m[0]), value
    )


def in_params(params: Mapping[str, Any], trial: Any) -> dict[str, Any]:
    return {name: in_value(value, trial) for name, value in params.items()}


def in_word(word: str, params: Mapping[str, Any], trial: Any) -> str:
    """Fill in the parameters too. Braces inside their values are not read again."""
    return _ANY.sub(
        lambda m: m[1] or str(params[m[2]] if m[2] in params else _value(m[2], trial)), word
    )
