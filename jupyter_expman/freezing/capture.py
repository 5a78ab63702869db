"""Freezes a function with all that it uses, so that later edits cannot reach a run."""

from __future__ import annotations

import functools
import inspect
import linecache
import marshal
import os
import platform
import sys
import types
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..model.errors import ExpmanError
from ..model.manifest import Manifest
from ..model.units import format_size
from . import blame, bytecode, checks, included, modules, pickling, provenance, staleness


@dataclass(frozen=True)
class Frozen:
    manifest: Manifest
    function: bytes
    objects: bytes  # the parameters that JSON cannot hold; empty if there are none


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(_innermost(function), "__name__", type(function).__name__)).strip("<>")


def freeze(
    function: Callable[..., Any],
    params: Collection[str],
    objects: list[tuple[str, Any]],
    include: Iterable[str] = (),
    libraries: Iterable[str] = (),
) -> Frozen:
    """Check and capture a function. `objects` pairs each pickled value with its parameter's name."""
    if not callable(function):
        raise ExpmanError(
            f"A {type(function).__name__} cannot be run. Pass the function itself, "
            "as in expman.run(train, {'lr': [0.1, 0.01]})."
        )
    name = name_of(function)
    takes_trial, takes_seed = checks.check_call(function, name, params)
    files = _included_files(include)
    capture = _Capture()
    labeled = {
        f"The parameter {key!r} (value {i})": value for i, (key, value) in enumerate(objects)
    }
    object_bytes = capture.dump([value for _, value in objects], labeled) if objects else b""
    function_bytes = capture.dump((function, capture), {f"The function {name}": function})
    local, installed = modules.collect([*capture.imported, *libraries, *_module_names(files)])
    checks.check_names([_innermost(function), *capture.definitions.values()], local)
    sys_path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    manifest = Manifest(
        name=name,
        source=_source(function),
        signature=_signature(function),
        takes_trial=takes_trial,
        takes_seed=takes_seed,
        python_version=platform.python_version(),
        workdir=os.getcwd(),
        sys_path=sys_path,
        own_path=[entry for entry in sys_path if os.path.isdir(entry) and modules.is_local(entry)],
        has_code=bool(capture.definitions),
        cells=capture.cells,
        modules=local,
        libraries=installed,
        included=files,
        versions=provenance.versions(installed),
        git=provenance.git_state(),
        warnings=[
            f"{os.path.relpath(module['path'])} differs from the {key} that is imported here, in {what}. "
            "The trials use the file. Reload the module, or make the change in the file."
            for key, module in local.items()
            if (what := staleness.difference(key, module))
        ],
    )
    return Frozen(manifest, function_bytes, object_bytes)


class _Capture:
    """Pickles, and notes on the way which definitions, cells and modules went in."""

    def __init__(self) -> None:
        self.definitions: dict[int, Any] = {}
        self.imported: set[str] = set()
        self.cells: dict[str, str] = {}
        self._room = blame.MAX_FROZEN_BYTES

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled after the function, this becomes the attempt's `__main__`.
        named = [d for d in self.definitions.values() if pickling.is_current(d)]
        return dict, ([(definition.__qualname__, definition) for definition in named],)

    def dump(self, value: Any, roots: dict[str, Any]) -> bytes:
        capture = self

        class Capturing(pickling.Pickler):
            def by_value(self, definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
                capture.definitions[id(definition)] = definition
                if isinstance(definition, type) and pickling.is_current(definition):
                    # The same in every version, so the parameters and the function share classes.
                    return pickling.with_class_id(reduced, f"expman:{definition.__qualname__}")
                return reduced

            def reducer_override(self, obj: Any) -> Any:
                if isinstance(obj, types.CodeType):
                    return marshal.loads, (marshal.dumps(capture.note_code(obj)),)
                reduced = super().reducer_override(obj)
                if reduced is NotImplemented:
                    capture.note_module(obj)
                return reduced

        sink = blame.Sink(self._room)
        try:
            pickling.dump(value, sink, Capturing)
        except Exception as error:
            raise blame.blame(roots, str(error)) from None
        self._room -= sink.size
        if self._room < 0:
            raise blame.blame(roots, "")
        return sink.getvalue()

    def note_module(self, obj: Any) -> None:
        if isinstance(obj, types.ModuleType):
            self.imported.add(obj.__name__)
        else:
            # An instance brings its class along. Cached functions are stored by name too.
            named = isinstance(obj, type | types.FunctionType) or hasattr(type(obj), "cache_info")
            if named and isinstance(obj.__module__, str):
                self.imported.add(obj.__module__)

    def note_code(self, code: types.CodeType) -> types.CodeType:
        """Keep the code's source. Return the code under a name that means something in a traceback."""
        self.imported.update(bytecode.imports(code))
        lines = linecache.getlines(code.co_filename)
        if not lines:
            return code
        label = _cell_label(code.co_filename)
        if self.cells.setdefault(label, "".join(lines)) != "".join(lines):
            label = code.co_filename
            self.cells[label] = "".join(lines)
        return bytecode.renamed(code, label)


def _cell_label(filename: str) -> str:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    label = shell.compile.format_code_name(filename) if shell else None
    return " ".join(label) if label else filename


def _innermost(function: Callable[..., Any]) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(getattr(function, "__func__", function))


def _source(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(_innermost(function))
    except (OSError, TypeError):
        return ""


def _signature(function: Callable[..., Any]) -> str:
    try:
        return str(inspect.signature(function))
    except ValueError:
        return ""


def _included_files(patterns: Iterable[str]) -> list[str]:
    sizes = {path: os.path.getsize(path) for path in included.find(patterns)}
    if sum(sizes.values()) > blame.MAX_FROZEN_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise ExpmanError(
            f"The included files take {format_size(sum(sizes.values()))}, and a run can include "
            f"{format_size(blame.MAX_FROZEN_BYTES)}. The largest is {largest} "
            f"({format_size(sizes[largest])}). Leave data out: trials read it where it is."
        )
    return list(sizes)


def _module_names(files: Iterable[str]) -> list[str]:
    """Name the included Python files as modules, for code that imports them by a computed name."""
    names = []
    for path in (Path(file) for file in files if file.endswith(".py")):
        for entry in map(os.path.abspath, sys.path):
            if path.is_relative_to(entry):
                names.append(".".join(path.relative_to(entry).with_suffix("").parts))
    return [name.removesuffix(".__init__") for name in names]
