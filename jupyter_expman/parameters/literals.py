"""Reads a Python literal in whose brackets a bare word can stand, as in [relu, tanh]."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable
from typing import Any


def read(text: str, meaning: Callable[[str], Any]) -> Any:
    """`meaning` gives a word's value, or raises ValueError."""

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
