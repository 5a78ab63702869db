"""Puts a command line together for a program that may have subcommands."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Level:
    """A program or one of its subcommands, with the words that go to it."""

    parser: Any
    name: str = ""  # of the subcommand
    fixed: list[str] = field(default_factory=list)
    options: list[list[str]] = field(default_factory=list)
    positional: dict[int, list[str]] = field(default_factory=dict)  # by the argument's place

    def words(self) -> list[str]:
        cut = self.fixed.index("--") if "--" in self.fixed else len(self.fixed)
        before, after = self.fixed[:cut], self.fixed[cut:]
        positional = [word for _, words in sorted(self.positional.items()) for word in words]
        if after or any(word.startswith("-") for word in positional):
            after, positional = [*(after or ["--"]), *positional], []
        # An option that takes several words would take a subcommand too, unless another follows it.
        options = sorted(self.options, key=lambda words: len(words) < 2)
        named = [self.name] if self.name else []
        return [*named, *before, *positional, *(w for words in options for w in words), *after]


def split(
    parser: Any, words: list[str], below: Callable[[Any, Collection[str]], tuple[str, Any] | None]
) -> list[Level]:
    """`below` finds a parser's subcommand, among these words or by a parameter, with its parser."""
    levels = [Level(parser, fixed=words)]
    while found := below((last := levels[-1]).parser, last.fixed):
        name, parser = found
        cut = last.fixed.index(name) if name in last.fixed else -1
        last.fixed, rest = last.fixed[: max(cut, 0)], last.fixed[cut + 1 :]
        levels.append(Level(parser, name, rest))
    return levels


def joined(levels: list[Level]) -> list[str]:
    return [word for level in levels for word in level.words()]
