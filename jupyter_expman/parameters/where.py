"""Reads the `where` option: a small part of Python's expressions, which can run no code."""

from __future__ import annotations

import ast
import keyword
import operator
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..model.errors import ExpmanError, suggest
from ..model.spec import Param, shown
from .labels import as_typed

_Values = Mapping[str, Param]
_Part = Callable[[_Values], Any]

_LONGEST = 1000  # characters
_DEEPEST = 60
_LARGEST_BITS = 1024
_CONSTANTS = {"true": True, "false": False, "inf": float("inf")}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": abs, "len": len, "max": max, "min": min}
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.Is: lambda a, b: type(a) is type(b) and a == b,
    ast.IsNot: lambda a, b: type(a) is not type(b) or a != b,
}
_STRING = r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_ALLOWED = (
    "It takes parameters, numbers, quoted text, lists, comparisons, arithmetic, "
    f"and, or, not, in, and {', '.join(_FUNCTIONS)}."
)


class Where:
    """A test of one trial's parameters. `grid` says which names and which words there are."""

    def __init__(
        self, text: str, grid: Mapping[str, Sequence[Param]], option: str = "where"
    ) -> None:
        self._option = option
        self.text, self._grid = re.sub(r"\s", " ", text).strip(), grid
        self.names: list[str] = []  # of the parameters that it reads
        if len(self.text) > _LONGEST:
            raise ExpmanError(
                f"{option} has over {_LONGEST:,} characters. Choose the trials in Python, and give them as a list of dicts."
            )
        self._masked = _masked(self.text, grid)
        self._test = self._compile(self._parse(), 0)

    def passes(self, values: _Values) -> bool:
        try:
            return bool(self._test(values))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            given = ", ".join(f"{name}={as_typed(values[name])}" for name in self.names)
            raise ExpmanError(
                f"{self._option}, {self.text!r}, cannot be evaluated for {given or 'any trial'}: {error}. "
                "Check for that case first, as in 'clip is None or clip < 5'."
            ) from None

    def _parse(self) -> ast.expr:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self._masked, mode="eval").body
        except SyntaxError as error:
            at = error.offset - 1 if error.offset else len(self.text)
            bare = re.sub(_STRING, lambda found: " " * len(found[0]), self.text)
            if slip := re.search(r"(?<![=!<>])=(?![=<>])|&&|\|\||!(?!=)", bare):
                meant = {"=": "==", "&&": "and", "||": "or", "!": "not"}[slip[0]]
                raise self._error(slip.start(), f"Write {meant} for {slip[0]}.") from None
            raise self._error(at, "Write a test such as 'hidden >= heads * 8'.") from None
        except (ValueError, RecursionError, MemoryError):
            raise self._error(0, _ALLOWED) from None

    def _compile(self, node: ast.expr, depth: int) -> _Part:
        if depth > _DEEPEST:
            raise self._error(self._span(node).start, "It is nested too deeply.")

        def parts(*nodes: ast.expr) -> list[_Part]:
            return [self._compile(inner, depth + 1) for inner in nodes]

        match node:
            case ast.Constant(bool() | int() | float() | str() | None as constant):
                return lambda values: constant
            case ast.Name():
                return self._named(node)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                each = parts(*items)
                return lambda values: tuple(item(values) for item in each)
            case ast.BoolOp(op, operands):
                return _logic(isinstance(op, ast.Or), parts(*operands))
            case ast.Compare(left, ops, others):
                return _chain([_COMPARISONS[type(op)] for op in ops], *parts(left, *others))
            case ast.UnaryOp(op, operand) if type(op) in _UNARY:
                unary, (only,) = _UNARY[type(op)], parts(operand)
                return lambda values: unary(only(values))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                binary, (a, b) = _ARITHMETIC[type(op)], parts(left, right)
                return lambda values: _calculate(binary, a(values), b(values))
            case ast.Subscript(whole, index):
                a, b = parts(whole, index)
                return lambda values: a(values)[b(values)]
            case ast.Call(ast.Name() as name, arguments, []) if self._word(name) in _FUNCTIONS:
                function, each = _FUNCTIONS[self._word(name)], parts(*arguments)
                return lambda values: function(*(item(values) for item in each))
        advice = "Write `and` for &, `or` for |, `not` for ~, and ** for ^."
        is_bitwise = isinstance(node, ast.BinOp | ast.UnaryOp)
        raise self._error(self._span(node).start, advice if is_bitwise else _ALLOWED)

    def _named(self, node: ast.expr) -> _Part:
        word = self._word(node)
        # As argparse spells a name, and without Hydra's plus signs.
        spellings = {name.lstrip("+").replace("-", "_"): name for name in self._grid}
        if name := word if word in self._grid else spellings.get(word):
            self.names += [name] * (name not in self.names)
            return lambda values: _value(values[name])
        if word in _CONSTANTS:
            return lambda values: _CONSTANTS[word]
        if any(word == shown(value) for values in self._grid.values() for value in values):
            return lambda values: word
        raise self._error(
            self._span(node).start,
            f"There is no parameter {word!r}.{suggest(word, self._grid)} "
            f"The sweep has: {', '.join(self._grid) or 'none'}. Text goes in quotes.",
        )

    def _span(self, node: ast.expr) -> slice:
        encoded = self._masked.encode()  # a node's offsets count bytes
        return slice(*(len(encoded[:at].decode()) for at in (node.col_offset, node.end_col_offset)))

    def _word(self, node: ast.expr) -> str:
        return self.text[self._span(node)]

    def _error(self, at: int, advice: str) -> ExpmanError:
        return ExpmanError(
            f"{self._option} cannot be read here. {advice}\n  {self.text}\n  {' ' * at}^"
        )


def _masked(text: str, grid: Mapping[str, Any]) -> str:
    """Make names such as optim.lr, batch-size and lambda plain ones, of the same length."""
    odd = (name.lstrip("+") for name in grid if keyword.iskeyword(name) or not name.isidentifier())
    names = [re.escape(name) for name in sorted(filter(None, odd), key=len, reverse=True)]
    names.append(r"[^\W\d]\w*(?:\.\w+)+")
    pattern = rf"({_STRING})|(?<![\w.])(?:{'|'.join(names)})(?![\w.])"
    return re.sub(pattern, lambda found: found[1] or "x" * len(found[0]), text)


def _value(param: Param) -> Any:
    if isinstance(param, dict):
        return _literal(param["show"]) if param.get("literal") else param["show"]
    return param


@lru_cache(maxsize=1024)
def _literal(text: str) -> Any:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    with suppress(ValueError, SyntaxError):
        return frozen(ast.literal_eval(text))
    return text


def _logic(ends_on: bool, operands: list[_Part]) -> _Part:
    def part(values: _Values) -> Any:
        for operand in operands:
            if bool(result := operand(values)) is ends_on:
                break
        return result

    return part


def _chain(tests: list[Callable[[Any, Any], Any]], first: _Part, *others: _Part) -> _Part:
    links = list(zip(tests, others, strict=True))

    def part(values: _Values) -> bool:
        left = first(values)
        for test, other in links:
            right = other(values)
            if not test(left, right):
                return False
            left = right
        return True

    return part


def _calculate(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Work on numbers of a bounded size only, so that no step takes long."""
    if not (isinstance(a, (int, float)) and isinstance(b, (int, float))):
        raise TypeError("arithmetic needs numbers")
    is_whole_power = operation is operator.pow and isinstance(a, int) and isinstance(b, int)
    if not is_whole_power or (int(a).bit_length() - 1) * b <= _LARGEST_BITS:
        result = operation(a, b)
        if not isinstance(result, int) or result.bit_length() <= _LARGEST_BITS:
            return result
    raise OverflowError("the result is too large")
