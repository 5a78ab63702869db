"""Runs as people see them: the view's replies, tables as text, plots and reports."""

from __future__ import annotations

from pathlib import Path
from typing import Literal


def built_script(name: Literal["loader", "view"]) -> str:
    """Return one of the view's scripts, as it was built into the package."""
    return (Path(__file__).parent.parent / "static" / f"{name}.js").read_text("utf-8")
