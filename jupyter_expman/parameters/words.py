"""Reads typed text as Python would: a magic's line, which a shell would break, and literals."""

from __future__ import annotations

import ast
import re
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from ..model.errors import ExpmanError

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_BEFORE_A_STRING = " \t\n=,:([{"


def _scan(text: str) -> Iterator[tuple[int, str]]:
    """Yield each position outside quotes, with its role: "top", "inner" (in brackets) or "comment"."""
    opened: list[int] = []
    escaped = in_comment = False
    for at, character in enumerate(text):
        inner = text[opened[-1]] if opened else ""
        before = text[at - 1] if at else " "
        if inner in ("'", '"'):
            if character == inner and not escaped:
                opened.pop()
            escaped = character == "\\" and not escaped
        elif character != "\n" and (in_comment or (character == "#" and before.isspace())):
            in_comment = True
            yield at, "comment"
        # An apostrophe inside a word is just a letter.
        elif character in _CLOSING or (character in "'\"" and before in _BEFORE_A_STRING):
            opened.append(at)
        elif character in _CLOSING.values():
            if character != _CLOSING.get(inner):
                raise pointing(text, at, f"This {character} closes nothing.")
            opened.pop()
        else:
            in_comment = False
            yield at, "inner" if opened else "top"
    if opened:
        raise pointing(text, opened[-1], f"This {text[opened[-1]]} is never closed.")


def _without_comments(text: str) -> str:
    comments = {at for at, role in _scan(text) if role == "comment"}
    return "".join(character for at, character in enumerate(text) if at not in comments)


def pointing(text: str, at: int, problem: str) -> ExpmanError:
    """Return an error that shows the line of `text` with a mark under the position `at`."""
    before = text[:at].rpartition("\n")[2]
    line = before + text[at:].partition("\n")[0]
    return ExpmanError(f"{problem}\n  {line}\n  {' ' * len(before)}^".replace("\t", " "))


def _split(text: str, is_separator: Callable[[int], bool]) -> list[str]:
    cuts = [at for at, role in _scan(text) if role == "top" and is_separator(at)]
    return [
        text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)
    ]


def split_line(line: str) -> list[str]:
    """Return a line's words, quotes and all, without its comment. `lr=1, 2` is one word."""
    line = _without_comments(line)
    words = _split(line, lambda at: line[at].isspace() and not line[:at].rstrip().endswith(","))
    return [word for word in words if word]


def split_off_command(text: str) -> tuple[str, list[str]]:
    """Return the text before a plain --, and the words from there on, as a shell would split them."""
    for dashes in re.finditer(r"(?<!\S)--(?!\S)", text):
        with suppress(ExpmanError):  # they are inside quotes or brackets
            if dict(_scan(text[: dashes.end()])).get(dashes.start()) != "top":
                continue
            break
    else:
        return text, []
    try:
        return text[: dashes.start()], shlex.split(re.sub(r"\s# .*", "", text[dashes.start() :]))
    except ValueError as error:
        raise ExpmanError(f"The words after -- cannot be read: {error}.") from None


def cell_as_line(cell: str) -> str:
    """Join a cell of settings, one to a line, where a parameter may have spaces around its = and commas."""
    cell = _without_comments(cell)
    settings = []
    for line in _split(cell, lambda at: cell[at] == "\n" and not _goes_on(cell, at)):
        if match := re.fullmatch(r"\s*([^-\s=][^\s=]*)\s*=(.*)", line, re.DOTALL):
            line = f"{match[1]}={','.join(filter(None, split_commas(match[2])))}"
            if len(found := split_line(line)) > 1:
                raise pointing(
                    line,
                    line.index(found[1], len(found[0])),
                    "A comma or a new line is missing here.",
                )
        settings.append(line.strip())
    return " ".join(settings)


def _goes_on(cell: str, at: int) -> bool:
    """After a comma a line goes on, unless the next is a setting of its own."""
    return cell[:at].rstrip().endswith(",") and not re.match(r"\s*(--|[\w.+-]+\s*=)", cell[at:])


def split_commas(text: str) -> list[str]:
    return [part.strip() for part in _split(text, lambda at: text[at] == ",")]


def unquoted(word: str) -> str:
    """Drop the quotes around a word, or around the value in `--name="a value"`."""
    prefix, equals, value = word.partition("=")
    if not equals or word[0] in "'\"":
        prefix, equals, value = "", "", word
    is_quoted = len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]
    return prefix + equals + (value[1:-1] if is_quoted else value)


def literal(text: str, meaning: Callable[[str], Any]) -> Any:
    """Read a literal in which a bare word can stand, as in [relu, tanh].

    `meaning` gives a word's value, or raises ValueError.
    """

    class Words(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Constant(meaning(node.id))

    return ast.literal_eval(Words().visit(_parse(text)))


def is_one_word(text: str) -> bool:
    return isinstance(_parse(text).body, ast.Name)


def _parse(text: str) -> ast.Expression:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a backslash in a Windows path, say
        return ast.parse(text, mode="eval")
