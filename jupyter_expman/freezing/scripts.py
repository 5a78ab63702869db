"""An existing program as the function of a run."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..model.errors import ExpmanError, ScriptFailedError, no_such_file
from ..model.manifest import SCRIPT_MODULE
from ..model.spec import Param, readable
from . import argument_checks, command_lines, placeholders

STYLES = ("argparse", "hydra")


@dataclass(frozen=True)
class Script:
    """Pickles name this class, so it is part of the storage format."""

    path: str
    style: str | None
    args: tuple[str, ...]
    arguments: list[command_lines.Argument] = field(default_factory=list)
    is_whole: bool = False
    takes_seed: bool = True
    hydra_config: tuple[str, str] | None = None  # its folder, from the script's, and its name

    @property
    def __name__(self) -> str:
        return Path(self.path).stem

    def __call__(self, trial: Any, **params: Any) -> None:
        """Run the frozen script in this process, as `python script.py` would."""
        spec: Any = importlib.util.find_spec(SCRIPT_MODULE)
        params = placeholders.in_params(params, trial)
        fixed = [str(placeholders.in_value(word, trial)) for word in self.args]
        if self.style == "hydra":
            # Or trials that start in the same second would share Hydra's output folder.
            folder = str(trial.dir).replace("${", "\\${")
            words = [*fixed, *command_lines.for_hydra({"hydra.run.dir": folder, **params})]
            os.environ.setdefault("HYDRA_FULL_ERROR", "1")
        else:
            words = command_lines.for_argparse(params, self.arguments, self.takes_seed, fixed)
        sys.argv = [spec.origin, *words]
        sys.orig_argv = [sys.executable, *sys.argv]
        namespace = vars(sys.modules["__main__"])
        namespace["__file__"] = spec.origin
        try:
            with argument_checks.watching_switches(params, self.arguments):
                exec(spec.loader.get_code(SCRIPT_MODULE), namespace)
        except SystemExit as end:
            if isinstance(end.code, int) and end.code:
                raise ScriptFailedError(f"The script exited with code {end.code}.") from None
            if end.code:
                raise ScriptFailedError(f"The script exited with: {end.code}") from None

    def rehearse(self, grid: Mapping[str, Sequence[Param]]) -> None:
        """Let Hydra read the parameters, which it refuses if its configuration lacks them."""
        if not self.hydra_config:
            return
        from hydra import compose, initialize_config_dir

        spec: Any = importlib.util.find_spec(SCRIPT_MODULE)
        folder, name = self.hydra_config
        first = {key: readable(values[0]) for key, values in grid.items()}
        # A word may name a file of a group. Numbers are all alike to Hydra.
        words = [
            {key: v}
            for key, values in grid.items()
            for v in dict.fromkeys(v for v in values if isinstance(v, str))
        ]
        with initialize_config_dir(
            os.path.join(os.path.dirname(spec.origin), folder), version_base=None
        ):
            for change in [{}, *words[:20]]:
                try:
                    given = placeholders.in_params({**first, **change}, placeholders.Example)
                    fixed = placeholders.in_value(self.args, placeholders.Example)
                    compose(name, [*fixed, *command_lines.for_hydra(given)])
                except Exception as error:
                    raise ExpmanError(f"Hydra refuses these parameters: {error}") from None


def script(
    path: str | os.PathLike[str], style: str | None = None, args: Sequence[str] = ()
) -> Script:
    """Describe an existing Python script, so that `run` can sweep it unchanged.

    Args:
        path: The script's file.
        style: How the script takes parameters: "argparse" (`--name=value`) or "hydra". The default
            is "hydra" if the script imports Hydra.
        args: Fixed arguments for every trial's command line, such as a subcommand.

    >>> expman.run(expman.script("train.py"), {"optim.lr": [0.1, 0.01]})
    """
    if style not in (None, *STYLES):
        raise ExpmanError(f"There is no style {style!r}. Choose from: {', '.join(STYLES)}.")
    if isinstance(args, str):
        raise ExpmanError("Give args as a list of words, as in args=['fit', '--quiet'].")
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise ExpmanError(no_such_file(path, file, "*.py"))
    return Script(os.path.normpath(file), style, tuple(map(str, args)))
