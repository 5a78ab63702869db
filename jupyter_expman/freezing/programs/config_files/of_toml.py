"""TOML, through tomlkit, which keeps the rest of the text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from .keys import Document


class Toml(Document[Any]):
    def __init__(self, text: str) -> None:
        self._text = text
        try:
            self.root = tomlkit.parse(text).unwrap()
        except TOMLKitError as error:
            raise ValueError(error) from None

    def children(self, node: Any) -> list[tuple[str, Any]]:
        if isinstance(node, list):
            return [(str(number), item) for number, item in enumerate(node)]
        return [*node.items()] if isinstance(node, dict) else []

    def value(self, node: Any) -> Any:
        return node

    def patched(self, values: Mapping[str, Any]) -> str:
        document = tomlkit.parse(self._text)
        for name, value in values.items():
            *above, last = (key for key, _ in self.way_to(name))
            holder: Any = document
            for key in above:
                holder = holder[int(key) if isinstance(holder, list) else key]
            try:
                holder[int(last) if isinstance(holder, list) else last] = value
            except (TOMLKitError, TypeError, ValueError):
                raise ValueError(f"TOML cannot hold {name}={value!r}.") from None
        return document.as_string()
