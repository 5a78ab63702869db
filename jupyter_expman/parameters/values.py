"""Reads `name=value,value` on a command line."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Collection, Mapping, Sequence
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
_INTERVAL = re.compile(
    r"(?P<log>tag\(log,)?(?P<int>int\()?interval\((?P<ends>[^()]*)\)(?(int)\))(?(log)\))"
)
_OF_TRIAL = re.compile(r"\{trial\.\w+\}")
_STEP = re.compile(r"\.(\w+)|\[([^\]]+)\]")
_CALL = re.compile(r"([\w.]+)\((.*)\)", re.DOTALL)


def parse_params(
    settings: Sequence[str],
    namespace: Mapping[str, Any] | None,
    texts: Collection[str] = (),
    respelled: list[str] | None = None,
) -> dict[str, list[Any]]:
    """Return each parameter's values. `namespace` holds a notebook's variables.

    In the `texts`, what only looks like a number keeps its digits. Any other parameter for which
    that would make a difference is added to `respelled`.
    """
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
                found = _values(name, item, namespace)
                is_respelled = _is_respelled(item, found)
                parts.append([item] if is_respelled and name in texts else found)
                if is_respelled and name not in texts and respelled is not None:
                    respelled.append(name)
                if not grid.count(parts[-1]):
                    raise ExpmanError(f"The sweep is empty here: {item} has no values.")
            except ExpmanError as error:
                raise words.pointing(setting, at, str(error)) from None
            at += len(item)
        if (size := sum(map(grid.count, parts))) > MAX_TRIALS:
            raise grid.too_many(size, f"{size:,} values of {name}")
        params[name] = [value for part in parts for value in part]
    return params


def _is_respelled(item: str, found: Sequence[Any]) -> bool:
    is_one = isinstance(found, list) and len(found) == 1 and not item.startswith("$")
    return is_one and isinstance(found[0], int | float) and str(found[0]) != item


def _values(name: str, item: str, namespace: Mapping[str, Any] | None) -> Sequence[Any]:
    if item.startswith("$"):
        return grid.values_of(look_up(item[1:], namespace))
    if span := _SPAN.fullmatch(item):
        return range(int(span[1]), int(span[2]) + 1)
    if item in _WORDS:
        return [_WORDS[item]]
    # 80_10_10 is a split or a date. Only 10_000 is a number.
    is_digits = re.fullmatch(r"\d+(_\d+)+", item) and not re.fullmatch(r"\d{1,3}(_\d{3})+", item)
    if is_digits or (
        item[0] not in "'\"[(" and _OF_TRIAL.search(item) and not re.match(r"\{[^{}]*:", item)
    ):
        return [item]
    if (of_hydra := _in_hydras_spelling(name, item, namespace)) is not None:
        return of_hydra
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
                f"In {name}, {item} is not a range: .. works only with whole numbers. List the values, with commas."
            ) from None
        meant = (namespace or {}).get(item)
        if isinstance(meant, list | range | int | float) or hasattr(meant, "ndim"):
            say(
                f"Warning: {name}={item} is the text {item!r}. For the variable, write ${item}.",
                file=sys.stderr,
            )
        return [item]


def _in_hydras_spelling(
    name: str, item: str, namespace: Mapping[str, Any] | None
) -> Sequence[Any] | None:
    if chosen := re.fullmatch(r"choice\((.*)\)", item, re.DOTALL):
        return [
            v
            for part in words.split_commas(chosen[1])
            if part
            for v in _values(name, part, namespace)
        ]
    if found := _INTERVAL.fullmatch("".join(item.split())):
        is_log, is_int = bool(found["log"]), bool(found["int"])
        drawn = _distribution(
            "loguniform" if is_log else "randint" if is_int else "uniform", found["ends"]
        )
        return [
            distributions.Rounded(drawn.kind, drawn.low, drawn.high, 1)
            if is_log and is_int
            else drawn
        ]
    if re.match(r"(glob|sort|shuffle|tag|interval)\(", item):
        raise ExpmanError(
            f"In {name}, Hydra's {item} cannot be swept. List the values with commas, "
            "or write uniform(0, 1), loguniform(1e-4, 1) or randint(1, 8)."
        )
    return None


def _literal(item: str, namespace: Mapping[str, Any]) -> Any:
    """Inside brackets too, a bare word is text; unless it looks like a notebook's variable."""

    def meaning(word: str) -> Any:
        if word in namespace or item[0] not in "[({":
            raise ValueError(word)
        return _WORDS.get(word, word)

    return words.literal(item, meaning)


def _distribution(kind: str, ends: str) -> distributions.Distribution:
    try:
        return distributions.of(kind, *ast.literal_eval(f"[{ends}]"))
    except (ValueError, SyntaxError, TypeError):
        two = "a mean and a deviation" if "normal" in kind else "a lower and an upper limit"
        raise ExpmanError(f"{kind} needs {two}, as in {kind}:1:10 or {kind}(1, 10).") from None


def look_up(dotted: str, namespace: Mapping[str, Any] | None) -> Any:
    """Return a notebook's variable, or an attribute, key or item of one."""
    if namespace is None:
        raise ExpmanError(
            f"${dotted} names a notebook's variable, and there is no notebook here. Give the value itself."
        )
    first = re.split(r"[.\[]", dotted)[0]
    if not first.isidentifier() or _STEP.sub("", dotted) != first:
        raise ExpmanError(
            f"{dotted} is not a variable, attribute or item. Compute it in a variable first."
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
