"""An existing program as the function of a run."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..model.errors import ExpmanError, suggest
from ..model.manifest import SCRIPT_MODULE, FrozenModule
from . import bytecode, command_lines, modules, needs

STYLES = ("argparse", "hydra")
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin")
_LARGEST_CONFIG_BYTES = 1 << 20  # a larger JSON file is data
_NOT_CONFIGS = {"outputs", "multirun", "expman_runs", "node_modules", "site-packages", "wandb"}


class ScriptFailedError(Exception):
    pass


@dataclass(frozen=True)
class Script:
    """Pickles name this class, so it is part of the storage format."""

    path: str
    style: str | None
    args: tuple[str, ...]
    arguments: list[command_lines.Argument] = field(default_factory=list)
    is_whole: bool = False

    @property
    def __name__(self) -> str:
        return Path(self.path).stem

    def __call__(self, trial: Any, **params: Any) -> None:
        """Run the frozen script in this process, as `python script.py` would."""
        spec: Any = importlib.util.find_spec(SCRIPT_MODULE)
        if self.style == "hydra":
            # Or trials that start in the same second would share Hydra's output folder.
            folder = str(trial.dir).replace("${", "\\${")
            words = command_lines.for_hydra({"hydra.run.dir": folder, **params})
            os.environ.setdefault("HYDRA_FULL_ERROR", "1")
        else:
            words = command_lines.for_argparse(params, self.arguments, self.is_whole)
        sys.argv = [spec.origin, *self.args, *words]
        namespace = vars(sys.modules["__main__"])
        namespace["__file__"] = spec.origin
        try:
            exec(spec.loader.get_code(SCRIPT_MODULE), namespace)
        except SystemExit as end:
            if isinstance(end.code, int) and end.code:
                raise ScriptFailedError(f"The script exited with code {end.code}.") from None
            if end.code:
                raise ScriptFailedError(f"The script exited with: {end.code}") from None


def script(
    path: str | os.PathLike[str], style: str | None = None, args: Sequence[str] = ()
) -> Script:
    """Stand for an existing argparse or Hydra program, which `run` then sweeps unchanged.

    `style` is "argparse" or "hydra"; by default the script's imports decide. Every trial's command
    line starts with `args`.

    >>> expman.run(expman.script("train.py"), {"optim.lr": [0.1, 0.01]})
    """
    if style not in (None, *STYLES):
        raise ExpmanError(f"There is no style {style!r}. Choose from: {', '.join(STYLES)}.")
    if isinstance(args, str):
        raise ExpmanError("Give args as a list of words, as in args=['fit', '--quiet'].")
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        hint = suggest(file.name, (other.name for other in file.parent.glob("*.py")))
        raise ExpmanError(f"There is no file {path}.{hint}")
    return Script(os.path.normpath(file), style, tuple(map(str, args)))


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

    def imports(self) -> dict[str, bool]:
        return dict.fromkeys(needs.unconditional_imports(self._tree.body), True)

    def prepare(self, params: Mapping[str, Sequence[Any]]) -> tuple[Script, list[str], list[str]]:
        """Return the script ready to run, its configuration files, and the modules that it may import."""
        name, wanted = os.path.basename(self.path), list(bytecode.imports(self._code))
        uses_hydra = any(module.partition(".")[0] == "hydra" for module in wanted)
        ready = replace(self._given, style=self._given.style or STYLES[uses_hydra])
        sources = [self.source, *(m["source"] for m in modules.collect(wanted)[0].values())]
        texts = [c for part in bytecode.nested(self._code) for c in part.co_consts]
        texts += [*ready.args, *(value for values in params.values() for value in values)]
        configs = {*self._named_configs({text for text in texts if isinstance(text, str)})}
        if ready.style == "hydra":
            configs.update(self._hydra_configs())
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
            ready = replace(ready, arguments=arguments, is_whole=is_whole)
        return ready, [self.path, *sorted(map(str, configs))], wanted

    def _named_configs(self, texts: set[str]) -> Iterator[Path]:
        for text in (text for text in texts if text.endswith(_CONFIG_SUFFIXES)):
            for path in (Path(text), Path(self.path).parent / text):
                if os.path.isfile(path) and path.stat().st_size <= _LARGEST_CONFIG_BYTES:
                    yield path

    def _hydra_configs(self) -> Iterator[Path]:
        calls = (n for n in ast.walk(self._tree) if isinstance(n, ast.Call))
        mains = (call for call in calls if ast.unparse(call.func) == "hydra.main")
        given = [
            v
            for c in mains
            for v in (*c.args[:1], *(k.value for k in c.keywords if k.arg == "config_path"))
        ]
        names = [
            node.value
            for node in given
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        # Where the source does not spell the folder out, it is most likely below the script's.
        for folder, children, files in os.walk(
            Path(self.path).parent / (names[0] if names else "")
        ):
            children[:] = [c for c in children if c[0] != "." and c not in _NOT_CONFIGS]
            if len(files) > 1000:  # data
                children.clear()
            yield from (Path(folder, file) for file in files if file.endswith((".yaml", ".yml")))


def _reads_arguments(sources: list[str]) -> bool:
    signs = r"argv|[aA]rg(ument)?_?[pP]arse|optparse|click|typer|fire|tyro|absl|docopt|CLI|from_cli|parse_args|current_trial"
    return any(re.search(signs, source) for source in sources)
