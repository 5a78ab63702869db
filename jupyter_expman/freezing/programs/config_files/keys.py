"""Finds a dotted name in a tree of keys and list items, whatever the file's format."""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, Generic, TypeVar

Node = TypeVar("Node")
_MOST_KEYS = 20_000  # aliases can make a tree endless
_MOST_VALUES = 200


class Document(ABC, Generic[Node]):
    """Every fault is a `ValueError`."""

    root: Node

    @abstractmethod
    def children(self, node: Node) -> list[tuple[str, Node]]: ...

    @abstractmethod
    def value(self, node: Node) -> Any:
        """Raise unless every program would read it alike."""

    @abstractmethod
    def patched(self, values: Mapping[str, Any]) -> str: ...

    def ways_to(self, name: str, node: Node) -> Iterator[list[tuple[str, Node]]]:
        """A key may have dots of its own."""
        for key, child in self.children(node):
            if key == name:
                yield [(key, child)]
            elif name.startswith(f"{key}."):
                yield from (
                    [(key, child), *way] for way in self.ways_to(name[len(key) + 1 :], child)
                )

    def has(self, name: str) -> bool:
        return any(self.ways_to(name, self.root))

    def way_to(self, name: str) -> list[tuple[str, Node]]:
        way, *others = self.ways_to(name, self.root)
        if others:
            raise ValueError(f"It has the key {name} more than once. Remove or rename one.")
        return way

    def _walk(self) -> Iterator[tuple[str, Node]]:
        """Yield each dotted name with its node, the shallow ones first."""
        todo = deque([("", self.root)])
        while todo:
            above, node = todo.popleft()
            for key, child in self.children(node):
                yield above + key, child
                todo.append((f"{above}{key}.", child))

    def values(self) -> dict[str, Any]:
        found = {}
        for name, node in islice(self._walk(), _MOST_VALUES):
            with suppress(ValueError):
                found[name] = self.value(node)
        return found

    def nearest(self, name: str) -> list[str]:
        keys = [key for key, _ in islice(self._walk(), _MOST_KEYS)]
        same_end = [key for key in keys if key.rpartition(".")[2] == name.rpartition(".")[2]]
        near = difflib.get_close_matches(name, keys, 3, 0.3)
        return [*dict.fromkeys([*same_end[:2], *near])][:3] or keys[:3]
