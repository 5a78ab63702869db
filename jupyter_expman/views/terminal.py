"""Tables as plain text."""

from __future__ import annotations


def aligned(cells: list[list[str]]) -> str:
    """Lay out a table for a terminal, which must not obey control characters in users' text."""
    cells = [
        ["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in cells
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
