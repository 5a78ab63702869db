"""Checks what is typed into a form's field for a parameter."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...model.errors import ExpmanError
from ...model.spec import Param, is_distribution
from ...parameters import values, words


def check_commas(name: str, text: str) -> None:
    """A form's field is one word however many spaces it has, so `0.1 0.2` would be one text."""
    for item in words.split_commas(text):
        if re.fullmatch(r"[\w.+-]+(\s+[\w.+-]+)+", item):
            raise ExpmanError(
                f"In {name}, put commas between the values: {','.join(item.split())}. "
                f"If it is one text, put it in quotes: {item!r}."
            )


def doubt(name: str, text: str, known: Sequence[Param]) -> str:
    """Question a text without quotes, such as 0.0l, if the parameter's known values are numbers."""
    given = [value for value in known if value is not None]
    if given and all(type(value) in (int, float) or is_distribution(value) for value in given):
        for item in filter(None, words.split_commas(text)):
            if values.parse_params([f"{name}={item}"], None)[name] == [item]:
                return (
                    f"{name} has been a number so far, but {item} is text. Is that a typing mistake? "
                    f"If you mean the text, put it in quotes: {item!r}."
                )
    return ""
