"""Points the paths that a trial has returned, which lead into its job folder, at where its files are now."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from .layout import MOVED

_MAX_DEPTH = 6
_MAX_ITEMS = 10_000
# The uid is left open, as an import gives a run another.
_IN_A_JOB_FOLDER = re.compile(rf"/.*/[0-9a-f]{{12}}-\d+(?:/{MOVED}/\d+)?/trials/(\d+)/(.+)")


def relocated(value: Any, trial: int, folder: Callable[[], Path], depth: int = _MAX_DEPTH) -> Any:
    """Containers and plain objects are changed in place. `folder` gives the trial's, if it is needed."""

    def inner(item: Any) -> Any:
        return relocated(item, trial, folder, depth - 1)

    if type(value) is str or isinstance(value, Path | PurePosixPath):
        found = _IN_A_JOB_FOLDER.fullmatch(value if isinstance(value, str) else value.as_posix())
        if not found or int(found[1]) != trial:
            return value
        return str(folder() / found[2]) if isinstance(value, str) else folder() / found[2]
    if isinstance(value, dict | list | tuple):
        if not depth or len(value) > _MAX_ITEMS:
            return value
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        moved = {key: new for key, item in pairs if (new := inner(item)) is not item}
        if isinstance(value, tuple):
            items = [moved.get(place, item) for place, item in enumerate(value)]
            return getattr(value, "_make", type(value))(items) if moved else value
        for key, new in moved.items():
            value[key] = new
    elif depth and not callable(value) and not isinstance(value, type(re)):
        if type(attributes := getattr(value, "__dict__", None)) is dict:
            relocated(attributes, trial, folder, min(depth, 2) - 1)
    return value
