"""Splits a magic's line as Python would, where a shell would break brackets and drop quotes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..model.errors import ExpmanError

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_BEFORE_A_STRING = " \t\n=,:([{"


def _top_level(text: str) -> Iterator[int]:
    """Yield the position of each character outside quotes and brackets."""
    opened: list[int] = []
    escaped = False
    for at, character in enumerate(text):
        inner = text[opened[-1]] if opened else ""
        if inner in ("'", '"'):
            if character == inner and not escaped:
                opened.pop()
            escaped = character == "\\" and not escaped
        # An apostrophe inside a word is just a letter.
        elif character in _CLOSING or (
            character in "'\"" and (at == 0 or text[at - 1] in _BEFORE_A_STRING)
        ):
            opened.append(at)
        elif character in _CLOSING.values():
            if character != _CLOSING.get(inner):
                raise _syntax_error(text, at, f"This {character} closes nothing.")
            opened.pop()
        elif not opened:
            yield at
    if opened:
        raise _syntax_error(text, opened[-1], f"This {text[opened[-1]]} is never closed.")


def _syntax_error(text: str, at: int, problem: str) -> ExpmanError:
    return ExpmanError(f"{problem}\n  {text}\n  {' ' * at}^")


def _split(text: str, is_separator: Callable[[int], bool]) -> list[str]:
    cuts = [at for at in _top_level(text) if is_separator(at)]
    return [
        text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)
    ]


def split_line(line: str) -> list[str]:
    """Return a line's words, quotes and all, without its comment. `lr=1, 2` is one word."""
    for at in _top_level(line):
        if line[at] == "#" and not line[:at][-1:].strip():
            line = line[:at]
            break
    words = _split(line, lambda at: line[at].isspace() and not line[:at].rstrip().endswith(","))
    return [word for word in words if word]


def split_commas(text: str) -> list[str]:
    return [part.strip() for part in _split(text, lambda at: text[at] == ",")]


def unquoted(word: str) -> str:
    """Drop the quotes around a word, or around the value in `--name="a value"`."""
    prefix, equals, value = word.partition("=")
    if not equals or word[0] in "'\"":
        prefix, equals, value = "", "", word
    is_quoted = len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]
    return prefix + equals + (value[1:-1] if is_quoted else value)
