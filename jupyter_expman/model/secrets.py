"""The one rule for what is a secret: by its name, or by its form."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar
from urllib.parse import quote, unquote

T = TypeVar("T")

MASK = "…"
SECRET = re.compile(r"(KEYS?|TOKEN)\d*(_|\b)|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
SHORTEST = 8  # a shorter value, taken out of every text, would take other words along

_ALWAYS = re.compile(
    r"passw(or)?d|passphrase|(^|_)(secrets?|credentials?|pwd|apikey|webhook)(_|$)"
    r"|(^|_)(authorization|cookie)$|(^|_)(db|pg|sql|smtp|mail|ftp|proxy|user|admin)_?(pass|pw)$"
)
_KEY_OF_A_LOGIN = re.compile(
    r"(^|_)(api|access|private|auth|ssh|licen[sc]e|signing|encryption|account|subscription"
    r"|wandb|openai|anthropic|aws|hf)_keys?$"
)
_TOKEN_OF_A_TEXT = re.compile(
    r"(^|_)(pad|eos|bos|eot|unk|sep|cls|mask|class|start|end|stop|special|image|placeholder"
    r"|first|last|next|per|max|min|num|n)_token$"
)
_KEY_OF_A_TABLE = re.compile(
    r"(^|_)(label|target|input|output|image|text|metric|sort|group)_keys?$"
)
_IN_A_VOCABULARY = re.compile(r"\W+|<.*>|\[\w*\]")
_ONLY_ABOUT_ONE = re.compile(r"_(file|path|dir|name|env|var|len|length)$")
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")
_WORDS = re.compile(r"[a-z]{1,15}\d{0,2}([_./][a-z]{1,15}\d{0,2})*")
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]{0,11}([_ ][a-z]{1,12})*")

_NAME = r"(?<![\w-])(?P<name>[\w-]{1,80})"
_BARE = r"(?P<value>[^\s&;'\"{}$%<>…][^\s&;'\"]*)"
# What is secret by its form alone.
_TELLTALES = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"\bBearer\s+(?P<value>(?![a-z]+\b)[\w.~+/=-]{8,})",
        r"\bauthorization\W{1,6}(?:Basic|Token|Bearer)\s+(?P<value>[\w.~+/=-]+)",
        r"\bBasic\s+(?P<value>(?![a-z]+\b)[a-z0-9+/]{16,}=*)",
        r"://[^\s/:@]*:(?P<value>(?![{$])[^\s/'\"]+)@",
        r"://(?P<value>[\w-]{20,})@",
        r"://(?:hooks\.[\w.-]+|[\w.-]+/(?:api/)?webhook\w*)/(?P<value>[\w/@.-]{8,})",
        r"\b(?:hf_(?=[a-z0-9]{16})|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA)(?P<value>[\w-]{16,})",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?P<value>[^-]{16,})",
        rf"[?&](?:sig|signature|x-amz-signature)={_BARE}",
    )
]
# What is secret if its name says so.
_QUOTED = re.compile(
    rf"""{_NAME}["'\]]*(?:\s*:\s*str)?\s*(?P<sign>[=:,])\s*"""
    r"""(?=[rb]?(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4000})(?P=quote))"""
)
_IN_A_QUERY = re.compile(rf"(?:[?&]|\b(?:export|env)\s+){_NAME}=(?={_BARE})")
_UNQUOTED = re.compile(rf"{_NAME}(?:=|(?P<colon>:[ \t]+)|(?P<space> +))(?={_BARE})")
_SHORTEST_ARGUMENT = 12  # after a comma, a shorter string is more likely the next name in a list


class Found(NamedTuple):
    """A secret's place in a text."""

    start: int
    end: int
    name: str = ""


def _words(name: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name)
    return parted.lower().rstrip("0123456789").strip("_")


def is_named_as_one(name: str, value: object) -> bool:
    """`label_key` and `pad_token` are settings, and `password_file` only says where a secret is."""
    if value is None or isinstance(value, bool | float) or (isinstance(value, str) and not value):
        return False
    if _ONLY_ABOUT_ONE.search(words := _words(name)) or (isinstance(value, int) and value < 1000):
        return False
    if _ALWAYS.search(words) or _KEY_OF_A_LOGIN.search(words):
        return True
    if words.rpartition("_")[2] == "token" and not _TOKEN_OF_A_TEXT.search(words):
        return not isinstance(value, int) and not _IN_A_VOCABULARY.fullmatch(str(value))
    return bool(SECRET.search(name) and _RANDOM.search(str(value)))


def is_secret(name: str, value: object) -> bool:
    """Tell whether a value is a secret or holds one, as a URL with a password does."""
    if is_named_as_one(name, value):
        return True
    return isinstance(value, str | dict | list | tuple) and any(found_in(str(value)))


def is_secret_variable(name: str, value: str) -> bool:
    """In the environment, a key is more often a login's than it is in code."""
    if name in ("PWD", "OLDPWD"):
        return False
    if is_secret(name, value):
        return True
    words = _words(name)
    is_setting = _WORDS.fullmatch(value) or any(
        kind.search(words) for kind in (_KEY_OF_A_TABLE, _TOKEN_OF_A_TEXT, _ONLY_ABOUT_ONE)
    )
    return bool(SECRET.search(name)) and len(value) >= SHORTEST and not is_setting


def found_in(text: str, *, may_be_code: bool = False) -> Iterator[Found]:
    """In code, `password=word` names a variable. In any other text, it gives the password."""
    if len(text) < SHORTEST:
        return
    for form in _TELLTALES:
        yield from (Found(*m.span("value")) for m in form.finditer(text) if m["value"] != MASK)
    for m in _QUOTED.finditer(text):
        is_given = m["sign"] != "," or len(m["value"]) >= _SHORTEST_ARGUMENT
        yield from _if_named(m) if is_given else ()
    for m in _IN_A_QUERY.finditer(text):
        yield from _if_named(m)
    for m in () if may_be_code else _UNQUOTED.finditer(text):
        if m["space"]:
            is_given = m["name"].startswith("--") and not m["value"].startswith("-")
        else:  # with a colon it is a line of YAML or a header, unless a sentence is around it
            before = text[max(0, m.start() - 80) : m.start()].rpartition("\n")[2]
            after = text[m.end("value") : m.end("value") + 80].partition("\n")[0].partition(" #")[0]
            is_given = not m["colon"] or not (before.strip(" \t-") or after.strip())
        yield from _if_named(m) if is_given and not _is_a_number_or_none(m["value"]) else ()


def _is_a_number_or_none(text: str) -> bool:
    return bool(re.fullmatch(r"(-?\d*\.\d+|\d{1,3}|None|null|[Tt]rue|[Ff]alse)[,.)]*", text))


def _if_named(match: re.Match[str]) -> Iterator[Found]:
    name, value = match["name"].lstrip("-"), match["value"]
    if value != MASK and is_named_as_one(name, value):
        yield Found(*match.span("value"), name)


def masked(text: str, places: Iterable[Found]) -> str:
    kept, end = [], 0
    for place in sorted(places):
        if place.start >= end:
            kept += [text[end : place.start], MASK]
        end = max(end, place.end)
    return "".join(kept) + text[end:]


def safe(name: str, value: T) -> T | str:
    """Return a named value as it may be shown."""
    if is_named_as_one(name, value):
        return MASK
    return masked(value, found_in(value)) if isinstance(value, str) else value


def values_in(name: str, value: object, *, is_variable: bool = False) -> set[str]:
    """Return the secret texts in a value: the password in a URL, or else all of it."""
    text = str(value)
    parts = {unquote(text[f.start : f.end]) for f in found_in(text)}
    is_whole = is_variable and not parts and is_secret_variable(name, text)
    return parts | ({text.strip()} if is_whole or is_named_as_one(name, value) else set())


def is_certain(value: str) -> bool:
    """Tell whether a secret's text, wherever it is found, is that secret. A plain word may be anything."""
    return len(value) >= SHORTEST and not _PLAIN_WORDS.fullmatch(value)


def spellings(value: str) -> set[str]:
    """Return a value as it is, and as a repr, JSON, a URL and a one-line reason write it."""
    in_url = quote(value, safe="", errors="replace")
    return {value, repr(value)[1:-1], json.dumps(value)[1:-1], in_url, " ".join(value.split())}


def any_of(values: Iterable[str]) -> re.Pattern[str]:
    """Match these values. A short one matches only as a whole word, and a tiny one never."""
    texts = {text for value in values for text in spellings(value) if len(text) > 2}
    forms = (
        re.escape(text) if len(text) >= SHORTEST else rf"(?<![\w-]){re.escape(text)}(?![\w-])"
        for text in sorted(texts, key=len, reverse=True)
    )
    return re.compile("|".join(forms) or "(?!)")


def in_variables(variables: Iterable[tuple[str, str]], *, certain: bool = False) -> dict[str, str]:
    """Return the names of the secret ones, by their secret text."""
    return {
        secret: name
        for name, value in variables
        if is_secret_variable(name, value)
        for secret in values_in(name, value, is_variable=True)
        if not certain or is_certain(secret)
    }


def redacted(text: str, known: Iterable[str] = ()) -> str:
    """Take the secrets of this process's environment out of a text, and these."""
    own = (v for v in in_variables(os.environ.items()) if len(v) >= SHORTEST) if text else ()
    return any_of([*own, *known]).sub(MASK, text)
