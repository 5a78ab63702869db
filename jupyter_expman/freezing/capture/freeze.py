"""Freezes a function or a script with all that it uses, so that later edits cannot reach a run."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
import platform
import reprlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...files import checksum
from ...log import logged
from ...model.errors import ExpmanError
from ...model.manifest import SCRIPT_MODULE, FrozenModule, Manifest
from ...model.secrets import is_secret_variable
from ...model.signatures import Signature
from ...model.units import format_size
from ...store.frozen_code import Code
from ..programs import placeholders
from ..programs.commands import Command
from ..programs.config_files.config_file import ConfigFile, check_is_given
from ..programs.script_reading import ScriptReading, reading_of
from ..restore import included, rebuild
from . import (
    bytecode,
    checks,
    modules,
    named_files,
    notebook_imports,
    process_settings,
    provenance,
    requirements,
    stale_modules,
    unpicklable,
)
from .capture import Capture
from .fingerprint import Fingerprint
from .state import changes, leaves

_MOST_DIGESTS = 1000
_MOST_VALUES = 1000


@dataclass(frozen=True)
class Frozen:
    manifest: Manifest
    function: bytes
    objects: bytes  # the parameters that JSON cannot hold; empty if there are none
    copied_from: Code | None = None  # which has the included files, if they are not today's


def name_of(function: Callable[..., Any]) -> str:
    named = _by_name(function)
    return (
        named.name
        if named
        else str(getattr(_innermost(function), "__name__", type(function).__name__)).strip("<>")
    )


def words_in(params: Mapping[str, Sequence[Any]]) -> list[str]:
    return [value for values in params.values() for value in values if isinstance(value, str)]


def freeze(
    function: Callable[..., Any],
    params: Mapping[str, Sequence[Any]],
    objects: list[tuple[str, Any]],
    include: Iterable[str] = (),
    libraries: Iterable[str] = (),
    suggests: bool = False,
    config_file: str | None = None,
) -> Frozen:
    """Check and capture a function. `objects` pairs each pickled value with its parameter's name."""
    if not callable(function):
        raise ExpmanError(
            f"A {type(function).__name__} cannot be run. Pass the function itself, as in "
            "expman.run(train, {'lr': [0.1, 0.01]}), or expman.script('train.py')."
        )
    name = name_of(function)
    warnings: list[str] = []
    config = ConfigFile(config_file) if config_file else None
    given = include = [*include, *([str(config.path)] if config else [])]
    script, all_params, of_config = reading_of(function), params, dict[str, str]()
    if config:
        only_there = config.only_here(function, params)
        params = {name: values for name, values in params.items() if name not in only_there}
        words = [*config.words(), *words_in(all_params)]
        placeholders.check_values([*all_params.values()])
        of_config = named_files.find(words, config.path.parent, named_files.CONFIGURATION)
    with on_path(*script.import_path()) if script else nullcontext():
        if script:
            function, configs, wanted = script.prepare(params)
            include, libraries = [*configs, *include], [*wanted, *libraries]
        if config:
            include = [*include, *of_config]
            libraries = [
                *libraries,
                *named_files.imports(of_config.values()),
                *named_files.own_modules(words),
            ]
        calling = checks.check_call(function, name, params, suggests)
        capture, object_bytes, function_bytes = _captured(function, params, objects)
        changed = changes.Changes({}, {})
        if not script:
            roots = [_innermost(function), *capture.definitions.values()]
            own = modules.collect([*capture.imported, *libraries], lambda _: None)[0]
            if (changed := changes.find(roots, own)).values:
                capture, object_bytes, function_bytes = _captured(
                    function, params, objects, changed
                )
        files, surely = _included_files(include), _included_files(given)
        named_only = script.guessed if script else set()
        libraries = [*capture.imported, *libraries, *_module_names(surely)]
        if not script:
            named_code = _named_code(words_in(params), capture)
            files += [path for path in named_code if path not in files]
            named_only = set(named_code)
            libraries += named_files.imports(named_code.values())
            libraries += named_files.own_modules(words_in(params))
        named_only = named_only | of_config.keys()
        local, installed = modules.collect(libraries, warnings.append)
        if script:
            sources = (
                Path(path).read_text(errors="replace") for path in files if path.endswith(".py")
            )
            texts = itertools.chain([script.source], (m["source"] for m in local.values()), sources)
            warnings += check_is_given(config, function, all_params, texts)
        reached = modules.collect(libraries, lambda _: None, whole=False)[1]
        imported = [] if script else notebook_imports.find(_innermost(function))
        only_imported = {n: m for n, m in modules.collect(imported)[0].items() if n not in local}
        sys_path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    top, definitions = _innermost(function), list(capture.definitions.values())
    checks.check_names([top, *definitions], local)
    variables = process_settings.variables(warnings.append)
    manifest = Manifest(
        name=name,
        source=script.source if script else _source(function),
        signature="" if script else _signature(function),
        **calling._asdict(),
        python_version=platform.python_version(),
        python=sys.executable,
        parameters=_parameters(function, calling) | ({"**": ""} if config else {}),
        workdir=os.getcwd(),
        sys_path=sys_path,
        own_path=[entry for entry in sys_path if os.path.isdir(entry) and modules.is_local(entry)],
        has_code=bool(definitions),
        cells=capture.cells,
        modules={
            **local,
            **only_imported,
            **({SCRIPT_MODULE: script.module} if isinstance(script, ScriptReading) else {}),
        },
        notebook_imports=imported,
        only_imported=list(only_imported),
        is_command=isinstance(function, Command),
        packages=provenance.packages(),
        fingerprint=_fingerprint(function, script.source if script else "", local, files, changed),
        values=dict(itertools.islice(_values(definitions), _MOST_VALUES)),
        settings=[
            ([*place], leaves.shown(place, value)) for place, value in changed.values.items()
        ],
        libraries=installed,
        unreached=sorted({*installed} - {*reached}),
        included=files,
        config_file=files.index(str(config.path)) if config else None,
        guessed=[n for n, path in enumerate(files) if path in named_only and path not in surely],
        object_digests=[Fingerprint().of(value) for _, value in objects[:_MOST_DIGESTS]],
        versions=provenance.versions(installed),
        git=provenance.git_state(),
        modes={} if script else process_settings.modes(),
        variables={k: v for k, v in variables.items() if not is_secret_variable(k, v)},
        secrets=[k for k, v in variables.items() if is_secret_variable(k, v)],
        imports=script.imports() if script else requirements.imports(top, definitions),
        devices=requirements.devices(top, definitions, params),
        warnings=warnings + (script.warnings if script else _stale(local, changed)),
    )
    return Frozen(manifest, function_bytes, object_bytes)


def _captured(
    function: Callable[..., Any],
    params: Mapping[str, Sequence[Any]],
    objects: list[tuple[str, Any]],
    changed: changes.Changes | None = None,
) -> tuple[Capture, bytes, bytes]:
    """Return what went in, the pickle of the objects, and that of the function."""
    capture = Capture(words_in(params))
    if named := _by_name(function):
        capture.imported.add(named.module)
    labeled = {f"The parameter {key!r} (value {i})": v for i, (key, v) in enumerate(objects)}
    object_bytes = capture.dump([value for _, value in objects], labeled) if objects else b""
    roots, called = {f"The function {name_of(function)}": function}, named or function
    if changed:
        called = changed.around(called)
        for place, value in changed.values.items():
            roots[f"{leaves.label(place)}, which the notebook has changed"] = value
            capture.imported.add(place[0])
    return capture, object_bytes, capture.dump((called, capture), roots)


def _values(definitions: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """Yield the data that the notebook's functions and classes hold, apart from their defaults."""
    seen = set()
    for definition in definitions:
        is_class = isinstance(definition, type)
        if is_class or modules.is_users(definition.__globals__):
            for held in bytecode.variables(definition):
                start = (definition.__name__, held.name) if is_class else (held.name,)
                if held.name and not (held.is_default or held.name[:2] == "__" or start in seen):
                    seen.add(start)
                    for place, value, is_opened in leaves.walk(start, held.value):
                        if not (
                            is_opened
                            or inspect.isroutine(value)
                            or inspect.isclass(value)
                            or inspect.ismodule(value)
                        ):
                            yield leaves.label(place), leaves.shown(place, value)


def _named_code(words: list[str], capture: Capture) -> dict[str, str]:
    """Return the Python files that a function's code or its parameters name, with their source."""
    codes = (d.__code__ for d in capture.definitions.values() if inspect.isfunction(d))
    texts = [text for code in codes for part in bytecode.nested(code) for text in part.co_consts]
    return named_files.find([*words, *texts], Path.cwd(), named_files.CODE)


def _fingerprint(
    function: Any,
    source: str,
    local: Mapping[str, FrozenModule],
    files: list[str],
    changed: changes.Changes,
) -> str:
    if not (of_function := Fingerprint().of(changed.around(function))):
        return ""
    sources = {name: module["source"] for name, module in local.items()}
    return Fingerprint().of(
        [of_function, source, sources, [checksum(Path(path)) for path in files]]
    )


def _stale(local: Mapping[str, FrozenModule], changed: changes.Changes) -> list[str]:
    return [
        f"{os.path.relpath(module['path'])} differs from the module {key} that is imported here. "
        f"The difference: {what}. The trials use the file. "
        "Reload the module."
        for key, module in local.items()
        if (what := stale_modules.difference(key, module) or "; ".join(changed.stale.get(key, ())))
    ]


@contextmanager
def on_path(before: list[str], after: list[str]) -> Iterator[None]:
    own = list(sys.path)
    sys.path[:] = [*before, *own, *after]
    try:
        yield
    finally:
        sys.path[:] = own


class _ByName(NamedTuple):
    module: str
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild.imported, tuple(self)


def _by_name(function: Callable[..., Any]) -> _ByName | None:
    """Find a module's function whose decorator hides its name. By name it runs under any Python."""
    if inspect.isfunction(function) and "<locals>" in function.__qualname__:
        for cell in function.__closure__ or ():
            with suppress(ValueError, AttributeError, KeyError, TypeError):
                home, name = cell.cell_contents.__module__, cell.cell_contents.__name__
                if home != "__main__" and getattr(sys.modules[home], name) is function:
                    return _ByName(home, name)
    return None


def _innermost(function: Callable[..., Any]) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(getattr(function, "__func__", function))


def _source(function: Callable[..., Any]) -> str:
    # A built-in, or an object that can be called, has none.
    with suppress(TypeError), logged(f"find the source of {name_of(function)}", OSError):
        return inspect.getsource(_innermost(function))
    return ""


def _signature(function: Callable[..., Any]) -> str:
    try:
        return str(inspect.signature(function))
    except ValueError:
        return ""


def _parameters(function: Callable[..., Any], calling: checks.Calling) -> dict[str, str | None]:
    signature = Signature.of(function)
    named = (
        p
        for p in signature.offered
        if p.kind is not p.POSITIONAL_ONLY and p.name != calling.trial_name
    )
    found = {p.name: None if p.default is p.empty else reprlib.repr(p.default) for p in named}
    return {**found, **({"**": ""} if signature.takes_any or calling.passed is not None else {})}


def _included_files(patterns: Iterable[str]) -> list[str]:
    sizes = {path: os.path.getsize(path) for path in included.find(patterns)}
    if sum(sizes.values()) > unpicklable.limit_bytes():
        largest = max(sizes, key=sizes.__getitem__)
        raise ExpmanError(
            f"The included files take {format_size(sum(sizes.values()))}, but a run can include at most {format_size(unpicklable.limit_bytes())}. "
            f"The largest is {largest} ({format_size(sizes[largest])}). "
            f"Do not include data: trials can read it where it is. {unpicklable.RAISE_LIMIT}"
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
