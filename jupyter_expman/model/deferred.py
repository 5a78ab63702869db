"""psutil, imported when it is first used. A worker starts sooner without it, and forks faster."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["psutil"]


class _Deferred:
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("psutil"), name)


if TYPE_CHECKING:
    import psutil
else:
    psutil = _Deferred()
