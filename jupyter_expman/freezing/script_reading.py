"""Works out from a script's source how it takes parameters, and what must be frozen with it."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..model.errors import ExpmanError
from ..model.manifest import FrozenModule
from ..store.layout import STORE_NAME
from . import bytecode, command_lines, modules, requirements
from .scripts import STYLES, Script

_CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin")
_HYDRA_KEYS = ("config_path", "config_name")
_LARGEST_CONFIG_BYTES = 1 << 20  # a larger JSON file is data
_NOT_CONFIGS = {"outputs", "multirun", STORE_NAME, "node_modules", "site-packages", "wandb"}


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

    def import_path(self) -> tuple[list[str], list[str]]:
        """Return what goes before `sys.path`, and after it: the likely places, where the script adds its own."""
        folder = Path(self.path).parent
        added = [*folder.parents[:2], Path.cwd()] if "sys.path" in self.source else []
        named = [
            base / text
            for base in (folder, *added)
            for text in _strings(self.source)
            if added and 0 < len(text) < 100
        ]
        return [str(folder)], [
            os.path.normpath(path) for path in (*added, *named) if os.path.isdir(path)
        ]

    def imports(self) -> dict[str, bool]:
        return dict.fromkeys(requirements.unconditional_imports(self._tree.body), True)

    def prepare(self, params: Mapping[str, Sequence[Any]]) -> tuple[Script, list[str], list[str]]:
        """Return the script ready to run, its configuration files, and the modules that it may import."""
        name, wanted = os.path.basename(self.path), list(bytecode.imports(self._code))
        uses_hydra = any(module.partition(".")[0] == "hydra" for module in wanted)
        ready = replace(self._given, style=self._given.style or STYLES[uses_hydra])
        sources = [self.source, *(m["source"] for m in modules.collect(wanted)[0].values())]
        texts: list[Any] = [text for source in sources for text in _strings(source)]
        texts += [*ready.args, *(value for values in params.values() for value in values)]
        configs = {*self._named_configs({text for text in texts if isinstance(text, str)})}
        if ready.style == "hydra":
            given = self._hydra_arguments()
            configs.update(
                _configs_under(
                    Path(self.path).parent / given.get("config_path", ""), (".yaml", ".yml")
                )
            )
            # A configuration that the script builds itself exists only once it runs.
            if (
                len(given) == 2
                and not ready.args
                and not any("ConfigStore" in s or "add_config" in s for s in sources)
            ):
                ready = replace(ready, hydra_config=(given["config_path"], given["config_name"]))
            for config in configs:  # which name classes that Hydra imports for the script
                for target in re.findall(
                    r"_target_:\s*[\"']?([\w.]+)", config.read_text(errors="replace")
                ):
                    wanted += [
                        target.rsplit(".", cut)[0] for cut in range(1, target.count(".") + 1)
                    ]
        else:
            arguments, is_whole = command_lines.declared(sources)
            if is_whole:
                command_lines.check(name, params, arguments, ready.args)
            elif set(params) - {"seed"} and not _reads_arguments(sources):
                raise ExpmanError(
                    f"{name} reads no command line, so the parameters would not reach it. "
                    f"To sweep one of its functions, name that: {name}:train."
                )
            elif arguments and (names := command_lines.unknown(params, arguments)):
                self.warnings.append(
                    f"The source of {name} shows no argument {', '.join(names)}. It is passed as --{names[0]}=…: make sure that it is read."
                )
            plain = {
                key: [v for v in values if not isinstance(v, dict)]
                for key, values in params.items()
            }
            command_lines.check_values(name, plain, arguments)
            takes_seed = any("seed" in a.names for a in arguments) or (
                not arguments and "seed" in self.source
            )
            ready = replace(ready, arguments=arguments, is_whole=is_whole, takes_seed=takes_seed)
        return ready, [self.path, *sorted(map(str, configs))], wanted

    def _named_configs(self, texts: set[str]) -> Iterator[Path]:
        for text in (text for text in texts if 0 < len(text) < 300 and "\0" not in text):
            for path in (Path(text), Path(self.path).parent / text):
                if text.endswith(_CONFIG_SUFFIXES) and _is_small(path):
                    yield path
                elif re.search("conf|cfg|setting|param", text, re.IGNORECASE) and os.path.isdir(
                    path
                ):
                    yield from _configs_under(path, _CONFIG_SUFFIXES)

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


def _strings(source: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(source))
        yield from (
            n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)
        )


def _is_small(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_size <= _LARGEST_CONFIG_BYTES


def _configs_under(top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for folder, children, names in os.walk(top):
        children[:] = [
            c for c in children if c[0] != "." and c not in _NOT_CONFIGS and len(names) < 1000
        ]
        paths = (
            Path(folder, name) for name in names if name.endswith(suffixes) and len(names) < 1000
        )
        yield from filter(_is_small, paths)


def _reads_arguments(sources: list[str]) -> bool:
    signs = r"argv|[aA]rg(ument)?_?[pP]arse|optparse|click|typer|fire|tyro|absl|docopt|CLI|from_cli|parse_args|current_trial"
    return any(re.search(signs, source) for source in sources)
