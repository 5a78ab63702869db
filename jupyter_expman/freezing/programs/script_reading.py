"""Works out what must be frozen with a script or a command."""

from __future__ import annotations

import ast
import importlib.util
import itertools
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import files
from ...model.errors import ExpmanError
from ...model.manifest import FrozenModule
from ...store import permissions
from ...store.layout import STORE_NAME
from ..capture import bytecode, modules, named_files, requirements
from . import commands, placeholders
from .commands import Command
from .notebooks import reading
from .notebooks.assignments import Assignments
from .parsers import known
from .scripts import Notebook, Script

_SCRIPTS = (".sh", ".R", ".jl", ".m", ".pl", ".js")


class ScriptReading:
    """What can be told of a script without running it."""

    _flags = 0

    def __init__(self, given: Script) -> None:
        self._given, self.path = given, given.path
        try:
            self.source = self._read()
            self._tree = ast.parse(self.source, self.path)
            self._code = compile(self._tree, self.path, "exec", self._flags, dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise ExpmanError(
                f"{os.path.relpath(self.path)} is not valid Python: {error}"
            ) from None
        self.module: FrozenModule = {"path": self.path, "source": self.source, "package_dirs": None}
        self.warnings: list[str] = []
        self.guessed: set[str] = set()  # the files that a text names, which may be outputs
        self.uses_hydra = "hydra" in {
            name.partition(".")[0] for name in bytecode.imports(self._code)
        }

    def _read(self) -> str:
        return importlib.util.decode_source(Path(self.path).read_bytes())

    def import_path(self) -> tuple[list[str], list[str]]:
        """Return what goes before `sys.path`, and after it: the likely places, where the script adds its own."""
        folder = Path(self.path).parent
        added = [*folder.parents[:2], Path.cwd()] if "sys.path" in self.source else []
        named = [
            base / text
            for base in (folder, *added)
            for text in named_files.strings(self.source)
            if added and 0 < len(text) < 100
        ]
        return [str(folder)], [
            os.path.normpath(path) for path in (*added, *named) if os.path.isdir(path)
        ]

    def imports(self) -> dict[str, bool]:
        return dict.fromkeys(requirements.unconditional_imports(self._tree.body), True)

    def prepare(self, params: Mapping[str, Sequence[Any]]) -> tuple[Script, list[str], list[str]]:
        """Return the script ready to run, its configuration files, and the modules that it may import."""
        given = [*self._given.args, *(value for values in params.values() for value in values)]
        placeholders.check_values(given)
        wanted = [*bytecode.imports(self._code), *named_files.own_modules(given)]
        sources = [self.source, *(m["source"] for m in modules.collect(wanted)[0].values())]
        texts = [*given, *(text for source in sources for text in named_files.strings(source))]
        named = named_files.find(texts, Path(self.path).parent, named_files.CONFIGURATION)
        self.guessed = named.keys() - {self.path}
        configs = sorted({*named, *_hydra_configs(self.path, self.source)} - {self.path})
        wanted += [*named_files.imports(named.values()), *_hydra_targets(configs)]
        ready = replace(self._given, has_parser=_imports_a_parser(sources))
        return ready, [self.path, *configs], wanted


class NotebookReading(ScriptReading):
    """Only its cells are frozen, as its file changes with every output."""

    _flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

    def _read(self) -> str:
        self._cells = reading.read(Path(self.path))
        return reading.as_a_script(self._cells)

    def imports(self) -> dict[str, bool]:
        may_install = "get_ipython()" in self.source and "install " in self.source
        return {} if may_install else super().imports()

    def prepare(self, params: Mapping[str, Sequence[Any]]) -> tuple[Script, list[str], list[str]]:
        given, (_, *configs), wanted = super().prepare(params)
        # A name with a dot may be part of a nested parameter. The check before queueing has those whole.
        names = [name for name in params if "." not in name]
        sites = Assignments(Path(self.path).name, self._cells).sites(names)
        self.warnings += [
            f"{Path(self.path).name} does not seem to use {name} after it has assigned it."
            for name, site in sites.items()
            if not site.is_used
        ]
        mode = permissions.mode_for_copy(Path(self.path), Path(STORE_NAME))
        return Notebook(self.path, None, given.args, cells=self._cells, mode=mode), configs, wanted


def _imports_a_parser(sources: Iterable[str]) -> bool:
    return any(name.partition(".")[0] in known.LIBRARIES for name in named_files.imports(sources))


def _hydra_configs(path: str, source: str) -> Iterator[str]:
    """Yield the files under the `config_path` of a `hydra.main`, or else under the program's folder."""
    with suppress(SyntaxError, ValueError):
        for call in ast.walk(ast.parse(source)) if "hydra" in source else ():
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "hydra.main":
                given = [
                    *call.args[:1],
                    *(k.value for k in call.keywords if k.arg == "config_path"),
                ]
                folder = next(
                    (str(n.value or "") for n in given if isinstance(n, ast.Constant)), ""
                )
                found = named_files.under(Path(path).parent / folder, (".yaml", ".yml"))
                yield from map(os.path.abspath, found)


def _hydra_targets(configs: Iterable[str]) -> Iterator[str]:
    """Yield the modules of the classes that Hydra imports for a program."""
    for config in (Path(path) for path in configs if path.endswith((".yaml", ".yml"))):
        for target in re.findall(r"_target_:\s*[\"']?([\w.]+)", config.read_text(errors="replace")):
            yield from (target.rsplit(".", cut)[0] for cut in range(1, target.count(".") + 1))


class CommandReading:
    """A command's own program is not frozen. The Python code and the configuration that it names are."""

    def __init__(self, given: Command) -> None:
        self._given, self.source = given, shlex.join(given.words)
        self.warnings: list[str] = []
        self.guessed: set[str] = set()  # the files that a text names, which may be outputs

    def import_path(self) -> tuple[list[str], list[str]]:
        scripts = [word for word in self._given.words if word.endswith(".py")]
        return [os.path.dirname(os.path.abspath(word)) for word in scripts[:1]], [os.getcwd()]

    def imports(self) -> dict[str, bool]:
        return {}  # its Python may be another

    def prepare(self, params: Mapping[str, Sequence[Any]]) -> tuple[Command, list[str], list[str]]:
        words, values = self._given.words, [v for given in params.values() for v in given]
        placeholders.check(words, params)
        placeholders.check_values(values)
        programs = [w for n, w in enumerate(words) if (not n and "/" in w) or w.endswith(_SCRIPTS)]
        in_scripts = [word for path in programs for word in _words_of_script(path)]
        named = named_files.find(
            [*words, *values, *in_scripts], Path.cwd(), named_files.CONFIGURATION
        )
        wanted = [*named_files.imports(named.values())]
        self.guessed = {path for path in named if not path.endswith(".py")}
        for option, module in itertools.pairwise(words):
            wanted += [module, f"{module}.__main__"] * (
                option == "-m" and modules.is_local_package(module.partition(".")[0])
            )
        local, installed = modules.collect(wanted)
        self._check_all_are_used(params, {name.partition(".")[0] for name in installed} | {*wanted})
        code = {**named, **{module["path"]: module["source"] for module in local.values()}}
        configs = {found for path, text in code.items() for found in _hydra_configs(path, text)}
        stamps = {path: found for path in programs if (found := commands.stamp(path))}
        is_python = re.fullmatch(r"python[\d.]*|.*\.py", os.path.basename(words[0]))
        has_parser = bool(is_python or words[0] == commands.INTERPRETER) and _imports_a_parser(
            code.values()
        )
        ready = replace(self._given, stamps=stamps, has_parser=has_parser)
        return ready, sorted({*named, *configs}), [*wanted, *_hydra_targets(configs)]

    def _check_all_are_used(self, params: Collection[str], imported: set[str]) -> None:
        words = self._given.words
        used = {"seed", *(name for word in words for name in placeholders.names_in(word))}
        reads_them = imported & {"wandb", __name__.partition(".")[0]} or {
            *commands.ALL_PARAMETERS
        } & {*words}
        for name in () if reads_them else (name for name in params if name not in used):
            raise ExpmanError(
                f"The command does not use {name}, so its trials would all be alike. Put {{{name}}} where the value goes."
            )
        if "seed" in params and not reads_them and not any("seed}" in word for word in words):
            self.warnings.append(
                "The command does not use seed. To pass it, put {seed} where the program expects a seed."
            )


def _words_of_script(path: str) -> list[str]:
    """A shell script that starts `python train.py` has that frozen too."""
    text = files.read(Path(path), 0, 1 << 16) if os.path.isfile(path) else b""
    return [] if b"\0" in text else re.findall(r"[\w./-]+\.\w+", text.decode(errors="replace"))


def reading_of(function: Any) -> ScriptReading | CommandReading | None:
    if isinstance(function, Command):
        return CommandReading(function)
    if isinstance(function, Notebook):
        return NotebookReading(function)
    return ScriptReading(function) if isinstance(function, Script) else None
