"""Decides whether today's interface still serves a program that was written for a release.

Each function returns what would break such a program, in words. Additions break nothing.
"""

import ast
from typing import NamedTuple

REQUIRED = "<required>"


class Signature(NamedTuple):
    positional: list[str]
    keywords: set[str]
    defaults: dict[str, str]
    takes_more_positional: bool
    takes_more_keywords: bool


def parse(text):
    given = ast.parse(f"def _{text}: ...").body[0].args
    positional = [argument.arg for argument in given.posonlyargs + given.args]
    unset = [None] * (len(positional) - len(given.defaults))
    names = positional + [argument.arg for argument in given.kwonlyargs]
    values = unset + given.defaults + given.kw_defaults
    return Signature(
        positional,
        {argument.arg for argument in given.args + given.kwonlyargs},
        {n: ast.unparse(v) if v else REQUIRED for n, v in zip(names, values, strict=True)},
        bool(given.vararg),
        bool(given.kwarg),
    )


def of_signature(then, now, options=None):
    """`options` are the only keywords that the release's `**` took, if it did not take any."""
    old, new = parse(then), parse(now)
    found = []
    kept = new.positional if old.takes_more_positional else new.positional[: len(old.positional)]
    if kept != old.positional:
        found.append(f"its positional parameters were {old.positional}")
    keywords = old.keywords | set(() if new.takes_more_keywords else options or ())
    found += [f"it takes no keyword {name}" for name in sorted(keywords - new.keywords)]
    for name, default in new.defaults.items():
        before = old.defaults.get(name)
        if default == REQUIRED and before != REQUIRED:
            found.append(f"{name} is now required")
        elif before not in (None, REQUIRED, default):
            found.append(f"the default of {name} was {before}")
    if old.takes_more_positional and not new.takes_more_positional:
        found.append("it takes no further positional arguments")
    if old.takes_more_keywords and options is None:
        if not new.takes_more_keywords:
            found.append("it takes no further keywords")
        # In `trial.log(**metrics)`, a new keyword would swallow the metric of that name.
        found += [f"{name} used to go to its **" for name in sorted(new.keywords - old.keywords)]
    return found


def of_name(then, now, options=None):
    if now is None:
        return ["it is gone"]
    if then.startswith("(") and now.startswith("("):
        return of_signature(then, now, options)
    return [] if now.startswith(then) else [f"it was {then}, and is {now}"]


def _of_arguments(then, now):
    """They are written as in a usage line: `id`, `[id]` or `[ids...]`. Their names are free."""
    found = []
    for place, old in enumerate(then):
        if place >= len(now) or ("..." in old and "..." not in now[place]):
            found.append(f"it does not take {old}")
    for place, new in enumerate(now):
        if not new.startswith("[") and (place >= len(then) or then[place].startswith("[")):
            found.append(f"{new} is now required")
    return found


def _accepts_as_much(old, new):
    return (
        (new["takes"] == old["takes"] or (new["takes"] == "string" and old["takes"] != "nothing"))
        and set(old.get("choices", ())) <= set(new.get("choices", old.get("choices", ())))
        and new.get("default") == old.get("default")
        and new.get("repeatable", False) >= old.get("repeatable", False)
    )


def of_command(then, now):
    if now is None:
        return ["it is gone"]
    found = _of_arguments(then["arguments"], now["arguments"])
    for flag, old in then["flags"].items():
        if not (new := now["flags"].get(flag)):
            found.append(f"{flag} is gone")
        elif not _accepts_as_much(old, new):
            found.append(f"{flag} was {old}, and is {new}")
    for flag, new in now["flags"].items():
        if new.get("required") and not then["flags"].get(flag, {}).get("required"):
            found.append(f"{flag} is now required")
    return found


def of_route(then, now):
    if now is None:
        return ["it is not called"]
    found = [f"{name} is not sent" for name in then["arguments"] if name not in now["arguments"]]
    for path, types in then["fields"].items():
        if path not in now["fields"]:
            found.append(f"{path} is gone")
        elif types not in ("null", now["fields"][path]):
            found.append(f"{path} was {types}, and is {now['fields'][path]}")
    return found


def of_values(then, now, path=""):
    """Two JSON values must be equal, except that today's objects may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = {key: (value, now.get(key, "<gone>")) for key, value in then.items()}
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = dict(enumerate(zip(then, now, strict=True)))
    else:
        return [] if then == now else [f"{path} was {then!r}, and is {now!r}"]
    return [line for key, pair in pairs.items() for line in of_values(*pair, f"{path}/{key}")]


def of_each(compare, then, now):
    return [f"{name}: {line}" for name in then for line in compare(then[name], now.get(name))]
