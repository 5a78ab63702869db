"""Finds the secrets that are written into Python source, by its syntax tree."""

from __future__ import annotations

import ast
import functools
import re
import textwrap
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from . import secrets
from .secrets import Found

_MAGIC = re.compile(r"^([ \t]*)[%!].*", re.MULTILINE)
_OPENING = re.compile(r"""[a-zA-Z]{0,2}('''|\"\"\"|'|")""")
# Their first argument is a name, and their second is its value.
_SETS_A_NAME = {"get", "getenv", "setdefault", "putenv", "setenv", "pop", "set", "add_header"}
_WRAPS_A_TEXT = {"str", "bytes", "SecretStr", "Secret", "b64decode", "Field"}
_TAKES_A_LOGIN = re.compile(r"\w*Auth|login|authenticate")


class Written(NamedTuple):
    names: dict[str, str]  # by value
    lines: dict[str, tuple[str, frozenset[str]]]  # by a line's stripped text: masked, and the names


@functools.lru_cache(maxsize=1024)
def written_in(source: str) -> Written:
    """Source that does not parse has none. `secrets.found_in` still reads it as text."""
    text = _MAGIC.sub(r"\1pass", source) if _tree(source) is None else source
    text = textwrap.dedent(text.replace("\r\n", "\n"))
    written, lines = Written({}, {}), text.split("\n")
    places: dict[int, list[Found]] = {}  # by line
    for node, name in dict(_secret_strings(_tree(text) or ast.Pass())).items():
        value = node.value if isinstance(node.value, str) else str(node.value).removeprefix("b")
        written.names.update(dict.fromkeys(secrets.values_in(name, value), name))
        for number, start, end in _extent(node, lines):
            inside = secrets.found_in(lines[number][start:end])
            places.setdefault(number, []).extend(
                [Found(start, end, name)]
                if name
                else (Found(start + f.start, start + f.end, f.name) for f in inside)
            )
    for number, found in places.items():
        names = frozenset(place.name for place in found if place.name)
        if found and lines[number].strip():
            written.lines[lines[number].strip()] = (
                secrets.masked(lines[number], found).strip(),
                names,
            )
    return written


def _tree(text: str) -> ast.AST | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of escapes in the user's strings
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            return None


def _extent(node: ast.Constant, lines: list[str]) -> Iterator[tuple[int, int, int]]:
    """Yield each line of a literal, with the columns of what is inside its quotes."""
    first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    for number, line in enumerate(lines[first : last + 1], first):
        encoded = line.encode()  # the tree counts bytes
        start = len(encoded[: node.col_offset].decode()) if number == first else 0
        end = len(encoded[: node.end_col_offset].decode()) if number == last else len(line)
        if number == first and (opening := _OPENING.match(line, start)):
            start = opening.end()
        yield number, start, max(start, len(line[:end].rstrip("'\"")))


def _secret_strings(tree: ast.AST) -> Iterator[tuple[ast.Constant, str]]:
    """Yield those that hold a secret, with no name; then those that are one, with its name."""
    nodes = list(ast.walk(tree))
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if any(secrets.found_in(node.value)):
                yield node, ""
    for node in nodes:
        for name, value in _namings(node):
            for literal in _literals(value) if name else ():
                if secrets.is_named_as_one(name, literal.value):
                    yield literal, name


def _name_of(node: ast.AST | None) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=key):
            return _name_of(key)
    return ""


def _namings(node: ast.AST) -> Iterator[tuple[str, ast.AST | None]]:
    """Yield each name that a node gives a value to, with that value."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
            yield from zip(map(_name_of, names), values, strict=False)
        case ast.Assign(targets=targets, value=value):
            yield from ((_name_of(target), value) for target in targets)
        case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr():
            yield _name_of(node.target), node.value
        case ast.keyword(arg="auth", value=ast.Tuple(elts=[_, password])):
            yield "password", password
        case ast.keyword(arg=str(name)):
            yield name, node.value
        case ast.Dict():
            yield from zip(map(_name_of, node.keys), node.values, strict=True)
        case ast.arguments():
            named = reversed([*node.posonlyargs, *node.args])
            yield from zip((a.arg for a in named), reversed(node.defaults), strict=False)
            yield from zip((a.arg for a in node.kwonlyargs), node.kw_defaults, strict=True)
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            if not (name := _name_of(left)).endswith("token"):  # a tokenizer's, most likely
                yield name, right
        case ast.List(elts=words) | ast.Tuple(elts=words):
            for flag, value in zip(map(_name_of, words), words[1:], strict=False):
                if flag.startswith("--") and not _name_of(value).startswith("-"):
                    yield flag.lstrip("-"), value
        case ast.Call():
            yield from _namings_in_call(node)


def _namings_in_call(call: ast.Call) -> Iterator[tuple[str, ast.AST | None]]:
    called, keywords = _name_of(call.func), {k.arg: k.value for k in call.keywords}
    for name in (_name_of(a).lstrip("-") for a in call.args if isinstance(a, ast.Constant)):
        yield name, keywords.get("default")
    if called in _SETS_A_NAME and len(call.args) == 2:
        yield _name_of(call.args[0]), call.args[1]
    if _TAKES_A_LOGIN.fullmatch(called):
        yield "password", call.args[1] if len(call.args) == 2 else None
        yield "api_key", keywords.get("key")


def _literals(node: ast.AST | None) -> Iterator[ast.Constant]:
    """Yield the literals that an expression's value may be, or be put together from."""
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=str(text)) if re.fullmatch(r"(Bearer|Basic|Token)?\W*", text):
            pass
        case ast.Constant(value=str() | bytes()):
            yield node
        case ast.Constant(value=int(number)) if number > 999:
            yield node
        case ast.BoolOp():
            parts = node.values
        case ast.IfExp():
            parts = [node.body, node.orelse]
        case ast.BinOp(op=ast.Add()):
            parts = [node.left, node.right]
        case ast.List() | ast.Tuple() | ast.Set():
            parts = node.elts
        case ast.Call(func=ast.Attribute(attr="encode" | "strip", value=text_of)):
            parts = [text_of]
        case ast.Call():
            parts = [k.value for k in node.keywords if k.arg == "default"]
            parts += node.args[:1] if _name_of(node.func) in _WRAPS_A_TEXT else []
            parts += node.args[1:2] if _name_of(node.func) in _SETS_A_NAME else []
    for part in parts:
        yield from _literals(part)
