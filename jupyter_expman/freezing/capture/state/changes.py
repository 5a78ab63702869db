"""Finds the values that a notebook has changed in its own modules and in libraries, for its trials."""

from __future__ import annotations

import inspect
import os
import sys
import time
import types
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from ....model import secrets
from ....model.manifest import FrozenModule
from ....model.spec import Scalar
from ...restore import rebuild
from .. import checks, modules, notebook_imports, pickling
from . import assignments, fresh, leaves
from .assignments import Assigned
from .leaves import Place

_TICK_S = 0.01  # a process's start is rounded down to that
_PACKAGE = __name__.partition(".")[0]
# What a notebook sets in these is about the kernel itself.
_OF_THE_KERNEL = {_PACKAGE, "__main__", "__mp_main__", "sys", "builtins", "warnings", "asyncio"}
_OF_THE_KERNEL |= {"IPython", "ipykernel", "ipywidgets", "traitlets"}
_matched: dict[str, str] = {}  # by module, the source that it was last seen to agree with


class Changes(NamedTuple):
    values: dict[Place, Any]  # `rebuild.Deleted` for what was removed
    stale: dict[str, list[str]]  # by module, the values in which it is older than its file

    def around(self, function: Any) -> Any:
        """Return what loads as the function, once the changes have been made."""
        return _Changed(function, self.values) if self.values else function


class _Changed:
    def __init__(self, function: Any, values: dict[Place, Any]) -> None:
        self._function, self._values = function, values

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild.changed, (self._function, list(self._values.items()))


def find(roots: list[Any], own: Mapping[str, FrozenModule]) -> Changes:
    """`roots` are the function and the notebook's definitions that it uses."""
    main, cells = vars(sys.modules["__main__"]), notebook_imports.cells()
    if getattr(main.get("main"), "__module__", "").startswith(f"{_PACKAGE}."):
        return Changes({}, {})  # our own command has only just imported the function
    at_work = {function.__name__ for function in checks.reachable(roots, is_thorough=True)}
    found = [target for cell in cells for target in assignments.targets(cell)]
    by_notebook = [chain for function, chain in found if function not in at_work]
    of_modules = [t for module in own.values() for t in assignments.targets(module["source"])]
    aliases = [(n, v.__name__) for n, v in list(main.items()) if isinstance(v, types.ModuleType)]
    names = {id(value): name for name, value in list(main.items())}
    for module in filter(None, map(sys.modules.get, own)):
        held = ((place, value) for place, value, is_opened in leaves.of_module(module) if is_opened)
        aliases += [(names[id(value)], place[-1]) for place, value in held if id(value) in names]
    changes = _in_own_modules(
        own,
        Assigned(by_notebook, aliases),
        Assigned(chain for function, chain in [*found, *of_modules] if function in at_work),
        Assigned(chain for function, chain in of_modules if function),
    )
    changes.values.update(_set_in_libraries(by_notebook, main))
    changes.values.update(_patched(own))
    return changes


def holds(own: Mapping[str, FrozenModule], settings: Mapping[Place, Any]) -> bool:
    """Tell whether the modules in this process have just these plain values that their files lack."""
    nobody = Assigned(())
    found = _in_own_modules(own, nobody, nobody, nobody)
    plain = {place: value for place, value in found.values.items() if leaves.is_plain(value)}
    return not found.stale and plain == settings


def _in_own_modules(
    own: Mapping[str, FrozenModule],
    by_notebook: Assigned,
    by_trials: Assigned,
    by_setters: Assigned,
) -> Changes:
    """Compare each module with a fresh import of its file."""
    changes = Changes({}, {})
    names = [name for name in list(sys.modules) if name in own and own[name]["path"]]
    live = {p: rest for name in names for p, *rest in leaves.of_module(sys.modules[name])}
    if not any(not callable(value) and not inspect.ismodule(value) for value, _ in live.values()):
        return changes
    before = fresh.imported(own, names)
    began, sources = _process_began(), {name: own[name]["source"] for name in names}
    may_be_edited = any(
        _changed_at(own[name]["path"]) > began and _matched.get(name) != sources[name]
        for name in names
    )
    for place in [*live, *(p for p in before.digests if p not in live and p[:-1] in live)]:
        value, is_opened = live.get(place, (rebuild.Deleted, False))
        if any(place[:n] in changes.values for n in range(2, len(place))):
            continue
        now, then = leaves.digest(value, is_opened), before.digests.get(place, "")
        is_known = place[0] in before.modules and leaves.OPAQUE not in (now[:1], then[:1])
        is_data = not isinstance(value, types.ModuleType | types.FunctionType | type)
        if (is_known and now == then) or (not is_known and (is_opened or not is_data)):
            continue
        if by_notebook.has(place, value):
            changes.values[place] = value
        elif not is_known or by_trials.has(place, value, by_any_key=not isinstance(value, Scalar)):
            continue  # a history or a best score, from a training that was run by hand
        elif by_setters.has(place, value):
            changes.values[place] = value
        elif (
            leaves.is_plain(value) or is_opened or (value is rebuild.Deleted and not may_be_edited)
        ):
            if not may_be_edited:
                changes.values[place] = value
            elif (then or len(place) > 2) and not is_opened:
                said = (
                    f"{leaves.label(place[1:])}, which is {leaves.shown(place, value)[:200]} here"
                )
                changes.stale.setdefault(place[0], []).append(said)
    if not changes.stale and before.modules >= {*names}:
        _matched.update(sources)
    return changes


def _process_began() -> float:
    """psutil counts from the time of the boot, which Linux gives only in whole seconds."""
    began: float = psutil.Process().create_time()
    if hasattr(time, "CLOCK_BOOTTIME"):
        began += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return began + _TICK_S


def _changed_at(path: str) -> float:
    with suppress(OSError):
        return os.stat(path).st_ctime
    return 0


def _is_library(module: Any) -> bool:
    name = vars(module).get("__name__") if isinstance(module, types.ModuleType) else None
    if not isinstance(name, str) or name.partition(".")[0] in _OF_THE_KERNEL:
        return False
    return sys.modules.get(name) is module and not modules.is_users(vars(module))


def _set_in_libraries(chains: Iterable[Place], main: dict[str, Any]) -> Iterator[tuple[Place, Any]]:
    """Yield what the notebook assigns, as in `Image.MAX_IMAGE_PIXELS = None`, with its present value."""
    for first, *names in dict.fromkeys(chains):
        root, place = main.get(first), None
        if isinstance(root, type) and _is_library(sys.modules.get(root.__module__)):
            place = root.__module__, *root.__qualname__.split("."), *names
        elif _is_library(root):
            place = vars(root)["__name__"], *names
        if not place or ... in place or place[:2] == ("os", "environ"):
            continue
        with suppress(Exception):  # the cell may have failed
            owner = rebuild.at(place[:-1])
            value = vars(owner)[place[-1]] if isinstance(owner, type) else rebuild.at(place)
            # A key for a service is not stored, and a backend belongs to the kernel's screen.
            if not secrets.is_secret(str(place[-1]), value) and place[-1] != "backend":
                yield place, value


def _patched(own: Mapping[str, FrozenModule]) -> Iterator[tuple[Place, Any]]:
    """Yield the user's functions and classes that have been put into a module, by whatever means."""
    homes = {id(vars(sys.modules[name])) for name in own if name in sys.modules}

    def is_put_there(value: Any, *, in_library: bool) -> bool:
        if type(value) is types.FunctionType and in_library and id(value.__globals__) in homes:
            return value.__globals__.get(value.__name__) is value
        return pickling.is_notebooks(value)

    for name, module in list(sys.modules.items()):
        if not ((in_library := _is_library(module)) or name in own):
            continue
        for key, value in _foreign_code(home := vars(module), home):
            if is_put_there(value, in_library=in_library):
                yield (name, key), value
            elif issubclass(type(value), type) and vars(value).get("__module__") == name:
                for attribute, member in _foreign_code(vars(value), home):
                    if is_put_there(member, in_library=in_library):
                        yield (name, key, attribute), member


def _foreign_code(namespace: Mapping[str, Any], home: dict[str, Any]) -> list[tuple[str, Any]]:
    """Leave out data, and a module's own functions. With torch, that is 100,000 values."""
    return [
        (key, value)
        for key, value in list(namespace.items())
        if (
            value.__globals__ is not home
            if type(value) is types.FunctionType
            else issubclass(type(value), pickling.HOLDERS_OF_CODE)
        )
    ]
