"""In each process of an attempt: tells its packages, the variables that its code reads, and its failure."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import pipe

_MOST_VARIABLES = 200


def tell_packages() -> None:
    facts = []
    for name in [name for name in list(sys.modules) if "." not in name and name[:1] != "_"]:
        # A library may compute an attribute that it lacks, and warn or raise as it does.
        own = getattr(sys.modules.get(name), "__dict__", {})
        above, found, _ = str(own.get("__file__")).rpartition("-packages/")
        if found and name != __name__.partition(".")[0]:
            version = own.get("__version__")
            version = str(version) if isinstance(version, str) else ""
            facts.append(["package", name, version, f"{above}-packages"])
    pipe.tell(*facts)


def tell_failure() -> None:
    """As a process ends: a launcher prints much after the exception that counts."""
    if error := getattr(sys, "last_value", None):
        from .last_words import summary_of

        pipe.tell(["failed", summary_of(error)])


def watch_variables() -> None:
    kind, told = type(os.environ), set[str]()
    real = kind.__getitem__

    def look_up(variables: Any, name: Any) -> Any:
        if name not in told and len(told) < _MOST_VARIABLES and isinstance(name, str):
            frame: Any = sys._getframe(1)
            while frame and frame.f_globals.get("__name__") in ("os", "collections.abc"):
                # `copy` and `items` go through all, for no use of any.
                frame = frame.f_back if frame.f_code.co_name in _ASKING else None
            if frame and _is_users(frame.f_globals):
                told.add(name)
                pipe.tell(["variable", name])
        return real(variables, name)

    kind.__getitem__ = look_up  # type: ignore[method-assign]


_ASKING = ("get", "getenv", "__contains__", "setdefault", "pop")


def _is_users(namespace: dict[str, Any]) -> bool:
    top = str(namespace.get("__name__")).partition(".")[0]
    is_pythons = top in sys.stdlib_module_names or top == __name__.partition(".")[0]
    return top == "__main__" or not (is_pythons or "-packages/" in str(namespace.get("__file__")))
