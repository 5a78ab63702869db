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
    takes_the_rest: bool = False  # after its first positional word, options included

    def words(self) -> list[str]:
        cut = self.fixed.index("--") if "--" in self.fixed else len(self.fixed)
        before, after = self.fixed[:cut], self.fixed[cut:]
        positional = [word for _, words in sorted(self.positional.items()) for word in words]
        if after or any(word.startswith("-") for word in positional):
            after, positional = [*(after or ["--"]), *positional], []
        # An option that takes several words would take a subcommand too, unless another follows it.
        options = [w for words in sorted(self.options, key=lambda own: len(own) < 2) for w in words]
        own = (
            [*options, *before, *positional]
            if self.takes_the_rest
            else [*before, *positional, *options]
        )
        return [*filter(None, [self.name]), *own, *after]


def split(
    parser: Any,
    words: list[str],
    below: Callable[[Any, Collection[str]], tuple[str, Any] | None],
    with_values: Callable[[Any], Collection[str]],
) -> list[Level]:
    """`below` finds a parser's subcommand, among these words or by a parameter, with its parser.

    `with_values` returns a parser's flags that take the next word.
    """
    levels = [Level(parser, fixed=words)]
    while True:
        flags = with_values((last := levels[-1]).parser)
        free = ["" if n and last.fixed[n - 1] in flags else w for n, w in enumerate(last.fixed)]
        if not (found := below(last.parser, free)):
            return levels
        name, parser = found
        cut = free.index(name) if name in free else -1
        last.fixed, rest = last.fixed[: max(cut, 0)], last.fixed[cut + 1 :]
        levels.append(Level(parser, name, rest))


def joined(levels: list[Level]) -> list[str]:
    return [word for level in levels for word in level.words()]
