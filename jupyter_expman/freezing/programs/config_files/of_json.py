"""JSON. The text is edited, as loading and dumping would round its numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .keys import Document

_BETWEEN = re.compile(r"[\s,:]*")
Span = tuple[int, int]


class Json(Document[Span]):
    def __init__(self, text: str) -> None:
        json.loads(text)
        self._text, self._decoder = text, json.JSONDecoder()
        self.root = len(text) - len(text.lstrip()), len(text.rstrip())

    def children(self, node: Span) -> list[tuple[str, Span]]:
        kind, at, items = self._text[node[0]], node[0] + 1, list[tuple[Any, Span]]()
        while kind in "[{" and (gap := _BETWEEN.match(self._text, at)) and gap.end() < node[1] - 1:
            value, at = self._decoder.raw_decode(self._text, gap.end())
            items.append((value, (gap.end(), at)))
        if kind == "[":
            return [(str(number), span) for number, (_, span) in enumerate(items)]
        return [(key, span) for (key, _), (_, span) in zip(items[::2], items[1::2], strict=True)]

    def value(self, node: Span) -> Any:
        return json.loads(self._text[node[0] : node[1]])

    def patched(self, values: Mapping[str, Any]) -> str:
        text, spans = self._text, {self.way_to(name)[-1][1]: name for name in values}
        for (start, end), name in sorted(spans.items(), reverse=True):
            try:
                text = text[:start] + json.dumps(values[name], allow_nan=False) + text[end:]
            except ValueError:
                raise ValueError(f"JSON cannot hold {name}={values[name]!r}.") from None
        return text
