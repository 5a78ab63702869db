"""`%expman`: the commands, in a notebook."""

from __future__ import annotations

import inspect
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.magic import needs_local_scope, no_var_expand
from IPython.display import display

from ..commands.console import Console, event_files_note
from ..commands.json_output import options_with_values
from ..commands.main import execute, expman
from ..parameters import words
from ..store.run_folder import RunFolder
from . import completion, live
from .tracked_cells import TrackedCell

_PARAMETER = re.compile(r"[^-'\"][^=]*=")


class _Cell:
    """The text of the cell that is running."""

    text = ""

    def note(self, info: Any) -> None:
        self.text = info.raw_cell or ""


class _Notebook(Console):
    def __init__(self, namespace: Mapping[str, Any], cell: _Cell, line: str) -> None:
        self.namespace, self._cell, self._line = namespace, cell, line

    def show_report(self, report: object) -> None:
        display(report)  # type: ignore[no-untyped-call]

    def show_figure(self, figure: object) -> None:
        display(figure)  # type: ignore[no-untyped-call]

    def open_tensorboard(self, run: RunFolder, folder: Path) -> None:
        from .widget import open_tensorboard

        open_tensorboard(run, event_files_note(run, folder))

    def offer_code(self, code: str) -> None:
        """The code runs, and takes the command's place. Or each Run All would add another cell."""
        shell: Any = get_ipython()
        shell.ex(code)
        command = re.compile(rf"^%expman[ \t]+{re.escape(self._line.strip())}[ \t]*$", re.MULTILINE)
        self._cell.text, found = command.subn(lambda m: f"# {m[0]}\n{code}", self._cell.text, 1)
        text = self._cell.text if found else code
        shell.set_next_input(text, replace=bool(found))

    def show(self, runs: list[RunFolder], *, sidebar: bool, browse: bool = False) -> None:
        if not live.has_front_end():
            return super().show(runs, sidebar=sidebar)
        from .widget import show

        show(runs, docked=sidebar, browse=browse)


def arguments_of(line: str) -> list[str]:
    """Split a line as a shell would, except that a parameter keeps its quotes: '1' is text."""
    split = words.split_line(line)
    with_values = options_with_values(expman.commands.values())
    return [
        word if _PARAMETER.match(word) and before not in with_values else words.unquoted(word)
        for before, word in zip(["", *split], split, strict=False)
    ]


def install(shell: Any) -> None:
    running = _Cell()
    shell.events.register("pre_run_cell", running.note)

    def magic(line: str, cell: str = "", *, local_ns: dict[str, Any]) -> Any:
        if cell and line.split()[:1] == ["track"]:
            return execute(arguments_of(line), TrackedCell(shell, cell), "%%expman")
        console = _Notebook(ChainMap(local_ns, shell.user_ns), running, line)
        (line, tail), (cell, cells_tail) = (
            words.split_off_command(line),
            words.split_off_command(cell),
        )
        arguments = [
            *arguments_of(line),
            *arguments_of(words.cell_as_line(cell)),
            *tail,
            *cells_tail,
        ]
        return execute(arguments, console, "%expman")

    commands = "\n".join(
        f"  {name:<12} {c.get_short_help_str(80)}" for name, c in expman.commands.items()
    )
    magic.__doc__ = (
        inspect.cleandoc(expman.help or "").replace("\b\n", "") + f"\n\nCommands:\n{commands}"
    )
    # IPython would turn $name into text, and an array into its printed form.
    shell.register_magic_function(no_var_expand(needs_local_scope(magic)), "line_cell", "expman")
    completion.install(shell)
    live.install()
