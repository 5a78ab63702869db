"""Reads `name=value,value` on a command line."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.errors import ExpmanError, suggest
from ..model.spec import MAX_TRIALS
from ..model.terminal import say
from . import distributions, grid, words

_WORDS = {
    "true": True,
    "false": False,
    "inf": float("inf"),
    "-inf": float("-inf"),
    "nan": float("nan"),
}
_SPAN = re.compile(r"(-?\d+)\.\.(-?\d+)")
_DISTRIBUTION = re.compile(r"(\w+)(?:\((.*)\)|:(.*))", re.DOTALL)
_STEP = re.compile(r"\.(\w+)|\[([^\]]+)\]")
_CALL = re.compile(r"([\w.]+)\((.*)\)", re.DOTALL)


def parse_params(
    settings: Sequence[str], namespace: Mapping[str, Any] | None
) -> dict[str, list[Any]]:
    """Return each parameter's values. `namespace` holds a notebook's variables."""
    params: dict[str, list[Any]] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals or not name:
            line = " ".join(settings)
            raise words.pointing(
                line,
                f" {line} ".index(f" {setting} "),
                f"{setting!r} is not a parameter. Write name=value or name=value,value, with no spaces around the =.",
            )
        if name in params:
            raise ExpmanError(
                f"{name} is given twice. Give all its values at once, as in {name}=1,2."
            )
        parts, at = [], len(name) + 1
        for item in filter(None, words.split_commas(text)):
            at = setting.index(item, at)
            try:
                parts.append(_values(name, item, namespace))
                if not grid.count(parts[-1]):
                    raise ExpmanError(f"The sweep is empty here: {item} has no values.")
            except ExpmanError as error:
                raise words.pointing(setting, at, str(error)) from None
            at += len(item)
        if (size := sum(map(grid.count, parts))) > MAX_TRIALS:
            raise grid.too_many(size, f"{size:,} {name}")
        params[name] = [value for part in parts for value in part]
    return params


def _values(name: str, item: str, namespace: Mapping[str, Any] | None) -> Sequence[Any]:
    if item.startswith("$"):
        return grid.values_of(look_up(item[1:], namespace))
    if span := _SPAN.fullmatch(item):
        return range(int(span[1]), int(span[2]) + 1)
    if item in _WORDS:
        return [_WORDS[item]]
    try:
        if (drawn := _DISTRIBUTION.fullmatch(item)) and drawn[1] in distributions.KINDS:
            ends = drawn[2] if drawn[3] is None else drawn[3].replace(":", ",")
            return [_distribution(drawn[1], ends)]
        if (call := _CALL.fullmatch(item)) and call[1] == "range":
            return range(*ast.literal_eval(f"[{call[2]}]"))
        return [_literal(item, namespace or {})]
    except (ValueError, SyntaxError, TypeError):
        if _CALL.fullmatch(item) or item[0] in "[({":
            how = (
                "Compute it in a variable, and write $variable."
                if namespace is not None
                else "Quote it if it is text."
            )
            raise ExpmanError(
                f"In {name}, {item} is not a Python literal or a range of integers. {how}"
            ) from None
        if re.fullmatch(r"[-\d.e]*\d\.\.-?\d[-\d.e]*", item):
            raise ExpmanError(
                f"In {name}, {item} is no range: .. counts whole numbers. List the values, with commas."
            ) from None
        meant = (namespace or {}).get(item)
        if isinstance(meant, list | range | int | float) or hasattr(meant, "ndim"):
            say(
                f"Warning: {name}={item} is the text {item!r}. For the variable, write ${item}.",
                file=sys.stderr,
            )
        return [item]


def _literal(item: str, namespace: Mapping[str, Any]) -> Any:
    """Inside brackets too, a bare word is text; unless it looks like a notebook's variable."""

    def meaning(word: str) -> Any:
        if word in namespace or item[0] not in "[({":
            raise ValueError(word)
        return _WORDS.get(word, word)

    return words.literal(item, meaning)


def _distribution(kind: str, ends: str) -> distributions.Distribution:
    try:
        low, high = ast.literal_eval(f"[{ends}]")
    except (ValueError, SyntaxError):
        raise ExpmanError(
            f"{kind} needs its two ends, as in {kind}:1:10 or {kind}(1, 10)."
        ) from None
    return distributions.Distribution(kind, low, high)


def look_up(dotted: str, namespace: Mapping[str, Any] | None) -> Any:
    """Return a notebook's variable, or an attribute, key or item of one."""
    if namespace is None:
        raise ExpmanError(
            f"${dotted} names a notebook's variable, and there is no notebook here. Give the value itself."
        )
    first = re.split(r"[.\[]", dotted)[0]
    if not first.isidentifier() or _STEP.sub("", dotted) != first:
        raise ExpmanError(
            f"{dotted} is no variable, attribute or item. Compute it in a variable first."
        )
    if first not in namespace:
        hint = suggest(first, (name for name in namespace if not name.startswith("_")))
        raise ExpmanError(
            f"{first!r} is not defined in this notebook.{hint} Run the cell that defines it."
        )
    value = namespace[first]
    for attribute, index in _STEP.findall(dotted):
        keys = [key for key in value if isinstance(key, str)] if isinstance(value, Mapping) else []
        try:
            if index:
                value = value[ast.literal_eval(index)]
            else:
                value = value[attribute] if attribute in keys else getattr(value, attribute)
        except (AttributeError, LookupError, TypeError, ValueError, SyntaxError):
            name = attribute or index.strip("'\"")
            raise ExpmanError(
                f"In {dotted}, there is no {name!r}.{suggest(name, keys or dir(value))}"
            ) from None
    return value
