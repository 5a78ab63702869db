"""Finds a dotted name in a tree of keys and list items, whatever the file's format."""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

Node = TypeVar("Node")
_MOST_KEYS = 20_000  # aliases can make a tree endless


class Document(ABC, Generic[Node]):
    """Every fault is a `ValueError`."""

    root: Node

    @abstractmethod
    def children(self, node: Node) -> list[tuple[str, Node]]: ...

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

    def nearest(self, name: str) -> list[str]:
        keys, todo = list[str](), deque([("", self.root)])
        while todo and len(keys) < _MOST_KEYS:
            above, node = todo.popleft()
            for key, child in self.children(node):
                keys.append(above + key)
                todo.append((f"{above}{key}.", child))
        same_end = [key for key in keys if key.rpartition(".")[2] == name.rpartition(".")[2]]
        near = difflib.get_close_matches(name, keys, 3, 0.3)
        return [*dict.fromkeys([*same_end[:2], *near])][:3] or keys[:3]
