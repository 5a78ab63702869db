"""YAML. The text is edited, and never loaded: programs read `1e-3`, `no` and tags in their own ways."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from .keys import Document

_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:\w+")
_UP_TO_THE_COLON = re.compile(r"(\s|#.*)*:")
_PROPERTIES = re.compile(r"(\s*[&!]\S*)*")


@dataclass(eq=False)
class Node:
    event: Any  # its first
    start: int
    end: int
    parts: list[Node] = field(default_factory=list)  # of a mapping, its keys and values in turn
    target: Node | None = None  # of an alias
    key: Node | None = None  # of a mapping's value

    @property
    def real(self) -> Node:
        return self.target or self

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return bool(self.parts) and not self.event.flow_style

    @property
    def is_merge(self) -> bool:
        return getattr(self.event, "value", "") == "<<" and not self.event.style


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    is_last: bool  # or else it only gives the key a place of its own


class Yaml(Document[Node]):
    def __init__(self, text: str) -> None:
        self._text, self._anchors = text, dict[str, Node]()
        try:
            events = iter([*yaml.parse(text, yaml.SafeLoader)])
        except yaml.YAMLError as error:
            raise ValueError(
                " ".join(str(error).replace('in "<unicode string>",', "in").split())
            ) from None
        roots = [self._node(e, events) for e in events if isinstance(e, yaml.NodeEvent)]
        roots = [root for root in roots if root.end > root.start]
        if len(roots) != 1:
            raise ValueError(f"It has {len(roots)} YAML documents, and must have one.")
        self.root = roots[0]

    def _node(self, event: Any, events: Iterator[Any]) -> Node:
        start = event.start_mark.index
        node = Node(event, start, start + len(self._text[start : event.end_mark.index].rstrip()))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                line = self._text.count("\n", 0, start) + 1
                raise ValueError(f"In line {line}, the alias *{event.anchor} has no anchor.")
            node.target = self._anchors[event.anchor]
        elif event.anchor:
            self._anchors[event.anchor] = node
        if isinstance(event, yaml.CollectionStartEvent):
            while not isinstance(last := next(events), yaml.CollectionEndEvent):
                node.parts.append(self._node(last, events))
            node.end = node.parts[-1].end if node.is_block else last.end_mark.index  # type: ignore[union-attr]
            for key, value in _pairs(node):
                value.key = key
        return node

    def children(self, node: Node, merging: tuple[Node, ...] = ()) -> list[tuple[str, Node]]:
        if not (node := node.real).is_mapping:
            return [(str(number), item) for number, item in enumerate(node.parts)]
        pairs = [*_pairs(node)]
        found = [(getattr(k.real.event, "value", "?"), v) for k, v in pairs if not k.is_merge]
        for merged in (value.real for key, value in pairs if key.is_merge):
            for source in [merged] if merged.is_mapping else merged.parts:
                known = {key for key, _ in found}
                more = [] if source.real in merging else self.children(source, (*merging, node))
                found += [pair for pair in more if pair[0] not in known]
        return found

    def value(self, node: Node) -> Any:
        """A number is one that JSON would read too."""
        event = (node := node.real).event
        if not isinstance(event, yaml.ScalarEvent) or event.tag or "${" in event.value:
            raise ValueError("It is no plain value.")
        is_word = _tag_if_plain(event.value).endswith(":str")
        if event.style or (is_word and not event.value.lstrip("+-.")[:1].isdigit()):
            return event.value
        return json.loads(event.value.lower())

    def patched(self, values: Mapping[str, Any]) -> str:
        """From the top down, so that what is copied from an anchor has its new values."""
        document, todo = self, dict(values)
        while todo:
            edit, name = min((document._edit(name, value), name) for name, value in todo.items())
            document = Yaml(document._text[: edit.start] + edit.text + document._text[edit.end :])
            if edit.is_last:
                del todo[name]
        return document._text

    def _edit(self, name: str, value: Any) -> Edit:
        """A key that is reached through an alias or a merge changes only there."""
        holder = self.root
        for _, node in self.way_to(name):
            if holder.target:
                return Edit(holder.start, holder.end, _copied(holder.target), False)
            if node.key and node not in holder.parts:
                merge = next(key for key, _ in _pairs(holder) if key.is_merge)
                at, indent = merge.start, " " * merge.event.start_mark.column
                entry = f"{_copied(node.key)}: {_copied(node)}"
                return Edit(at, at, entry + (f"\n{indent}" if holder.is_block else ", "), False)
            holder = node
        return self._replacing(holder, value)

    def _replacing(self, node: Node, value: Any) -> Edit:
        """It keeps its anchor, and a tag of the program's own."""
        is_scalar = isinstance(node.event, yaml.ScalarEvent)
        is_same_kind = is_scalar != isinstance(value, list | tuple | dict)
        keeps_tag = is_same_kind and not _STANDARD_TAG.fullmatch(
            getattr(node.event, "tag", "") or "!"
        )
        own = node.parts[0].start if node.parts else node.end
        written = _PROPERTIES.match(self._text, node.start, own)[0].split()  # type: ignore[index]
        kept = [word for word in written if word[0] == "&" or keeps_tag]
        text = " ".join([*kept, value if _is_like(node, value) else _written(value)])
        gap = node.key and _UP_TO_THE_COLON.match(self._text, node.key.end)
        if gap and (node.is_block or node.start == node.end):
            return Edit(gap.end(), max(node.end, gap.end()), f" {text}", True)
        if node.start == node.end:
            at, colon = (node.key.end, ":") if node.key else (node.end, "")
            return Edit(at, at, f"{colon} {text}", True)
        return Edit(node.start, node.end, text, True)


def _pairs(node: Node) -> Iterator[tuple[Node, Node]]:
    parts = node.parts if node.is_mapping else []
    return zip(parts[::2], parts[1::2], strict=True)


def _tag_if_plain(text: str) -> str:
    resolve: Any = yaml.resolver.Resolver().resolve
    return str(resolve(yaml.ScalarNode, text, (True, False)))


def _is_like(node: Node, value: Any) -> bool:
    """Tell whether a text is `no` in place of `yes`, or a date in place of a date. Quotes would make it a text."""
    if not (isinstance(value, str) and isinstance(event := node.real.event, yaml.ScalarEvent)):
        return False
    old, new = _tag_if_plain(event.value), _tag_if_plain(value)
    return event.implicit[0] and old == new and old.endswith((":bool", ":timestamp"))


def _written(value: Any) -> str:
    """In a form that YAML 1.1 and 1.2 read alike: text has quotes, and a float has a dot."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_written(k)}: {_written(v)}' for k, v in value.items())}}}"
    style = '"' if isinstance(value, str) else None
    text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=sys.maxsize)
    return text.partition("\n")[0]


def _copied(node: Node) -> str:
    """Return it on one line, without its anchors."""
    opening = yaml.StreamStartEvent(), yaml.DocumentStartEvent()
    closing = yaml.DocumentEndEvent(), yaml.StreamEndEvent()
    listed = yaml.SequenceStartEvent(None, None, True, flow_style=True)
    events = [*opening, listed, *_events(node), yaml.SequenceEndEvent(), *closing]
    return str(yaml.emit(events, allow_unicode=True, width=sys.maxsize)).strip()[1:-1]


def _events(node: Node) -> Iterator[Any]:
    event = copy(node.event)
    if not node.target:
        event.anchor = None
    if isinstance(event, yaml.ScalarEvent):
        if not (event.value or event.style or event.tag):
            event.value = "null"
        elif event.style or re.search(r"[,\[\]{}:?\n]", event.value):
            event.style, event.implicit = '"', (False, not event.tag)
    yield event
    for part in node.parts:
        yield from _events(part)
    if isinstance(event, yaml.CollectionStartEvent):
        yield yaml.MappingEndEvent() if node.is_mapping else yaml.SequenceEndEvent()
