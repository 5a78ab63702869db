"""The view's scripts, as they were built into the package."""

from __future__ import annotations

from pathlib import Path
from typing import Literal


def script(name: Literal["loader", "view"]) -> str:
    return (Path(__file__).parent.parent / "static" / f"{name}.js").read_text("utf-8")
