"""Works out how a script or a command takes parameters, and what must be frozen with it."""

from __future__ import annotations

import ast
import importlib.util
import itertools
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import files
from ..model.errors import ExpmanError
from ..model.manifest import FrozenModule
from ..model.spec import readable
from . import (
    argument_checks,
    argument_reading,
    bytecode,
    commands,
    modules,
    named_files,
    placeholders,
    requirements,
)
from .command_lines import Argument
from .commands import Command
from .scripts import STYLES, Script

_HYDRA_KEYS = ("config_path", "config_name")
_SCRIPTS = (".sh", ".R", ".jl", ".m", ".pl", ".js")
# It decides only whether there is a warning.
_SIGNS_OF_READING = re.compile(
    r"argv|[aA]rg(ument)?_?[pP]arse|optparse|click|typer|fire|tyro|absl|docopt|CLI|from_cli|parse_args|current_trial|wandb"
)


class ScriptReading:
    """What can be told of a script without running it."""

    def __init__(self, given: Script) -> None:
        self._given, self.path = given, given.path
        try:
            self.source = importlib.util.decode_source(Path(self.path).read_bytes())
            self._tree = ast.parse(self.source, self.path)
            self._code = compile(self._tree, self.path, "exec", dont_inherit=True)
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

    def _sources(self, given: list[Any]) -> tuple[list[str], dict[str, str], list[str]]:
        """Return all its code, the files that this or the `given` values name, and what it may import."""
        wanted = [*bytecode.imports(self._code), *named_files.own_modules(given)]
        sources = [self.source, *(m["source"] for m in modules.collect(wanted)[0].values())]
        texts = [*given, *(text for source in sources for text in named_files.strings(source))]
        named = named_files.find(texts, Path(self.path).parent, named_files.CONFIGURATION)
        return sources, named, [*wanted, *named_files.imports(named.values())]

    def arguments(self) -> list[Argument]:
        sources, _, wanted = self._sources([])
        return _arguments(sources, wanted)[0]

    def prepare(self, params: Mapping[str, Sequence[Any]]) -> tuple[Script, list[str], list[str]]:
        """Return the script ready to run, its configuration files, and the modules that it may import."""
        given = [*self._given.args, *(value for values in params.values() for value in values)]
        placeholders.check_values(given)
        sources, named, wanted = self._sources(given)
        ready = replace(self._given, style=self._given.style or STYLES[self.uses_hydra])
        configs, self.guessed = set(map(Path, named)), named.keys() - {self.path}
        if ready.style == "hydra":
            ready = self._for_hydra(ready, sources, configs, wanted)
        else:
            ready = self._for_argparse(ready, params, sources, [*named.values()], wanted)
        return ready, [self.path, *sorted(map(str, configs))], wanted

    def _for_hydra(
        self, ready: Script, sources: list[str], configs: set[Path], wanted: list[str]
    ) -> Script:
        """Add to `configs` and `wanted`."""
        given = self._hydra_arguments()
        if sweeping := {"-m", "--multirun"} & {*ready.args}:
            raise ExpmanError(
                f"Leave out Hydra's {sweeping.pop()}. Values with commas are always swept, as in lr=0.1,0.01."
            )
        configs.update(
            named_files.under(
                Path(self.path).parent / given.get("config_path", ""), (".yaml", ".yml")
            )
        )
        for config in configs:  # which name classes that Hydra imports for the script
            for target in re.findall(
                r"_target_:\s*[\"']?([\w.]+)", config.read_text(errors="replace")
            ):
                wanted += [target.rsplit(".", cut)[0] for cut in range(1, target.count(".") + 1)]
        # A configuration that the script builds itself exists only once it runs.
        is_built = any("ConfigStore" in source or "add_config" in source for source in sources)
        if len(given) < 2 or is_built or any(word.startswith("-") for word in ready.args):
            return ready
        return replace(ready, hydra_config=(given["config_path"], given["config_name"]))

    def _for_argparse(
        self,
        ready: Script,
        params: Mapping[str, Sequence[Any]],
        sources: list[str],
        also_run: list[str],
        wanted: list[str],
    ) -> Script:
        name = os.path.basename(self.path)
        arguments, is_whole = _arguments(sources, wanted)
        # Code that it runs from a file may add arguments, or be another program.
        is_whole &= not argument_reading.declared(also_run)[0]
        if is_whole:
            argument_checks.check_names(name, params, arguments, ready.args)
        elif set(params) - {"seed"} and not _SIGNS_OF_READING.search(
            "".join([*sources, *also_run])
        ):
            self.warnings.append(
                f"{name} does not seem to read its command line, so its trials may all be alike. "
                f"To sweep one of its functions, name the function, as in {name}:train."
            )
        elif arguments and (names := argument_checks.unknown(params, arguments)):
            self.warnings.append(
                f"The source of {name} shows no argument {', '.join(names)}. "
                f"It is passed as --{names[0]}=…, so make sure that the script reads it."
            )
        argument_checks.check_values(name, _plain_values(params), arguments)
        takes_seed = any("seed" in a.names for a in arguments) or (
            not arguments and argument_reading.has_a_seed([self.source, *also_run])
        )
        return replace(ready, arguments=arguments, is_whole=is_whole, takes_seed=takes_seed)

    def _hydra_arguments(self) -> dict[str, str]:
        """Return `config_path` and `config_name`, where the source spells them out."""
        found: dict[Any, ast.expr] = {}
        for call in ast.walk(self._tree):
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "hydra.main":
                found = dict(zip(_HYDRA_KEYS, call.args, strict=False)) | {
                    k.arg: k.value for k in call.keywords
                }
        return {
            key: node.value
            for key, node in found.items()
            if key in _HYDRA_KEYS and isinstance(node, ast.Constant) and isinstance(node.value, str)
        }


def _arguments(sources: list[str], wanted: list[str]) -> tuple[list[Argument], bool]:
    if "tyro" in {*wanted, *named_files.imports(sources[1:])} or "tyro.cli" in wanted:
        return argument_reading.fields(sources), False
    return argument_reading.declared(sources)


def _plain_values(params: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """Leave out the objects, of which only a label is known."""
    return {
        name: [readable(v) for v in values if not isinstance(v, dict) or v.get("literal")]
        for name, values in params.items()
    }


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
        self._check_all_are_used(
            params, {name.partition(".")[0] for name in modules.collect(wanted)[1]} | {*wanted}
        )
        stamps = {path: found for path in programs if (found := commands.stamp(path))}
        return replace(self._given, stamps=stamps), list(named), wanted

    def _check_all_are_used(self, params: Collection[str], imported: set[str]) -> None:
        words = self._given.words
        used = {"seed", *(name for word in words for name in placeholders.names_in(word))}
        reads_them = (
            imported & {"wandb", __name__.partition(".")[0]}
            or commands.ALL_PARAMETERS.keys() & words
        )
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
    return ScriptReading(function) if isinstance(function, Script) else None
