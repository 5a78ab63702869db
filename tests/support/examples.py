"""The fenced examples of the README and the docs."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
_FENCED = re.compile(r"^ *```(\S*) *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    page: str
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def examples():
    """Return them in the order of their pages. A shell block gives one for each command."""
    found = []
    for path in [
        CHECKOUT / "README.md",
        CHECKOUT / "CONTRIBUTING.md",
        *sorted(CHECKOUT.glob("docs/*.md")),
    ]:
        text = path.read_text()
        for block in _FENCED.finditer(text):
            line, code = text.count("\n", 0, block.start()) + 1, dedent(block[2])
            parts = code.replace("\\\n", "").splitlines() if block[1] == "sh" else [code]
            found += [Example(path.name, line, block[1], part) for part in parts if part.strip()]
    return found
