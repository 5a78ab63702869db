"""What makes a field of a model an option."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class Option:
    """What a field needs to be an option, beside its type and its check."""

    help: str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    noun: str = ""  # for "There is no <noun> 'x'", where the option's name would not do
    accepts: Any = None  # the type that callers may give, if the check converts it to the field's
    in_fingerprint: bool = True  # whether a change to it makes a new run


def option_of(model: type[BaseModel], name: str) -> Option:
    (option,) = (item for item in model.model_fields[name].metadata if isinstance(item, Option))
    return option
