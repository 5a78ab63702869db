"""Puts a trial's parameters in place of the values that a notebook assigns."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ....model.errors import ExpmanError, suggest
from ....model.secrets import is_secret
from ..parsers.delivery import SEED
from .cells import (
    DEFINITIONS,
    Cell,
    Edit,
    edited,
    end_in_source,
    is_plain,
    names_in,
    span,
    statements,
)

OVERWRITTEN = "overwrites the parameter"
_MAY_NOT_BIND = (ast.If, ast.Try, ast.While, ast.Match)
_OF_THE_TRIAL = "__import__('jupyter_expman').current_trial().params[{!r}]"


class Site(NamedTuple):
    """Where a parameter goes."""

    place: int  # of the cell
    statement: ast.stmt
    doubts: list[tuple[int, ast.stmt]]  # the blocks that may overwrite it
    is_used: bool
    repeats: list[tuple[int, ast.stmt]]  # the later statements that assign the same constant


class Assignments:
    def __init__(self, name: str, cells: list[Cell]) -> None:
        self._name, self._cells, self._statements = name, cells, [*statements(cells)]
        self._names = [names_in(statement) for _, statement in self._statements]
        self._first: dict[str, int] = {}
        by_tag = sorted(
            enumerate(self._statements),
            key=lambda own: "parameters" not in cells[own[1][0]]["tags"],
        )
        for index, (_, statement) in by_tag:
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                self._first = dict.fromkeys(self._names[index].bound, index) | self._first

    def sites(self, names: Iterable[str]) -> dict[str, Site]:
        """A seed needs none, as it seeds the generators."""
        return {name: self._site(name) for name in names if name != SEED or name in self._first}

    def constants(self) -> dict[str, Any]:
        """Return the literals that parameters would replace."""
        found = {}
        for name, index in self._first.items():
            with suppress(ValueError, TypeError):
                if given := _value_in(self._statements[index][1], name):
                    found[name] = ast.literal_eval(given)
        return found

    def _site(self, name: str) -> Site:
        if name not in self._first:
            raise ExpmanError(
                f"{self._name} never assigns {name} at the top level of a cell.{suggest(name, self._first)} "
                "A parameter replaces the value in a line such as `lr = 0.1`. If you have just added one, save the notebook."
            )
        first = self._first[name]
        self._check_is_first(name, first)
        constant, repeats = _constant(self._statements[first][1], name), []
        readers, results, is_used, is_changed = {name}, set[str](), False, False
        doubts, writers, resetters = list[tuple[int, ast.stmt]](), set[str](), set[str]()
        for index, (place, statement) in enumerate(self._statements):
            own = self._names[index]
            reads = index > first and bool(own.read & readers)
            is_used |= reads or (index > first and own.may_read_any)
            results |= own.bound if reads or own.read & results else set()
            if index > first and constant and _constant(statement, name) == constant:
                repeats.append((place, statement))
                is_changed = False
            elif index > first and name in own.bound:
                matters = not (reads or (is_used and not self._is_read_from(index, readers)))
                if not (matters and _replaces(statement, name, results - {name})):
                    is_changed = True
                elif is_changed or not isinstance(statement, _MAY_NOT_BIND):
                    raise ExpmanError(self._overwritten(name, place))
                else:
                    doubts.append((place, statement))
            elif index > first and not is_changed:
                may_write = own.loads_any or own.may_bind_any or own.read & writers
                may_load = own.loads_any and self._is_read_from(index, readers)
                if may_load or own.read & resetters or (may_write and not reads):
                    doubts.append((place, statement))
            writers |= own.bound if name in own.bound_later or own.later & writers else set()
            resetters |= own.bound if _resets(statement, name) or own.later & resetters else set()
            readers |= own.bound if own.later & readers else set()
        return Site(*self._statements[first], doubts, is_used, repeats)

    def _check_is_first(self, name: str, first: int) -> None:
        """Unless the user has chosen the cell, no other value of the name may have run before."""
        if "parameters" in self._cells[self._statements[first][0]]["tags"]:
            return
        for index, (place, _) in enumerate(self._statements[:first]):
            if name in self._names[index].bound and any(
                _is_read(node, {name})
                for _, statement in self._statements[index:first]
                for node in ast.walk(statement)
            ):
                raise ExpmanError(
                    f"Cell {place + 1} of {self._name} sets {name} in a block or by an import, where a parameter cannot replace it. "
                    f"Assign it at the top level there. Or tag cell {self._statements[first][0] + 1} `parameters`, to sweep only the later value."
                )

    def _is_read_from(self, index: int, readers: set[str]) -> bool:
        """Tell whether anything could see what this statement assigns."""
        inside = (node for node in ast.walk(self._statements[index][1]) if _is_read(node, readers))
        return any(inside) or any(
            own.may_read_any or (own.read | own.later) & readers for own in self._names[index + 1 :]
        )

    def _overwritten(self, name: str, place: int) -> str:
        return (
            f"Cell {place + 1} of {self._name} {OVERWRITTEN} {name}, so a row would not show the value that ran. "
            "Remove that assignment or rename its variable. Or tag the cell `parameters`, to sweep that value, or `skip-execution`."
        )

    def filled(self, params: Mapping[str, Any]) -> list[Cell]:
        edits: list[list[Edit]] = [[] for _ in self._cells]
        for name, site in self.sites(params).items():
            literal = _literal(name, params[name])
            value = literal or _OF_THE_TRIAL.format(name)
            for place, statement in [(site.place, site.statement), *site.repeats]:
                edits[place].append(_put(self._cells[place], statement, name, value))
            for place, block in site.doubts:
                test = f"{name} {'==' if literal else 'is'} {value}"
                check = f"assert {test}, {self._overwritten(name, place)!r}"
                edits[place].append(_below(self._cells[place], block, check))
        return [
            {**cell, "source": edited(cell["source"], own)} if own else cell
            for cell, own in zip(self._cells, edits, strict=True)
        ]


def _is_read(node: ast.AST, names: set[str]) -> bool:
    return isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load)


def _replaces(node: ast.AST, name: str, results: set[str], *, is_repeated: bool = False) -> bool:
    """Tell whether a name is bound to what owes nothing to the `results` of its value.

    A change on a condition in a loop is a schedule, which begins with that value.
    """
    if (getattr(node, "asname", None) or getattr(node, "name", None)) == name:
        return True
    if isinstance(node, (*DEFINITIONS, ast.ClassDef)):
        return False
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    if isinstance(node, ast.comprehension) or (is_repeated and isinstance(node, ast.If)):
        return False
    parts = [*ast.iter_child_nodes(node)]
    if isinstance(node, ast.For | ast.Assign | ast.AnnAssign):
        value = node.iter if isinstance(node, ast.For) else node.value
        if not value or any(_is_read(part, results) for part in ast.walk(value)):
            parts = [part for part in parts if isinstance(part, ast.stmt)]
    is_repeated |= isinstance(node, ast.For | ast.While)
    return any(_replaces(part, name, results, is_repeated=is_repeated) for part in parts)


def _resets(definition: ast.stmt, name: str) -> bool:
    """Tell whether a function sets the global variable, on no condition, before it has read it."""
    if isinstance(definition, DEFINITIONS) and name in names_in(definition).bound_later:
        for statement in definition.body:
            if any(_is_read(node, {name}) for node in ast.walk(statement)):
                break
            if _constant(statement, name):
                return True
    return False


def _constant(statement: ast.stmt, name: str) -> str:
    """Return the literal that the statement assigns to the name, if it does."""
    with suppress(ValueError, TypeError):
        return repr(ast.literal_eval(given)) if (given := _value_in(statement, name)) else ""
    return ""


def _value_in(statement: ast.stmt, name: str) -> ast.expr | None:
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        for target, given in _pairs(targets[0], statement.value) if len(targets) == 1 else ():
            if isinstance(target, ast.Name) and target.id == name:
                return given
    return None


def _literal(name: str, value: Any) -> str:
    """Return nothing for an object, and for a secret, which the executed copy must not show."""
    with suppress(ValueError, SyntaxError, TypeError):
        again = ast.literal_eval(text := repr(value))
        if type(again) is type(value) and again == value and not is_secret(name, value):
            return text
    return ""


def _put(cell: Cell, statement: ast.stmt, name: str, value: str) -> Edit:
    if not is_plain(cell, statement):
        return _below(cell, statement, f"{name} = {value}")
    if given := _value_in(statement, name):
        return Edit(*span(given), value)
    return Edit(end := span(statement)[1], end, f"; {name} = {value}")


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield each target with its value, also those of `lr, epochs = 0.1, 10`."""
    yield target, value
    if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        if not any(isinstance(item, ast.Starred) for item in (*target.elts, *value.elts)):
            yield from zip(target.elts, value.elts, strict=False)


def _below(cell: Cell, statement: ast.stmt, text: str) -> Edit:
    return Edit(end := end_in_source(cell, statement), end, f"\n{text}")
