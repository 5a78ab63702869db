"""Where a command shows its results and asks its questions."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ..model.errors import ExpmanError
from ..model.terminal import say
from ..store.run_folder import RunFolder
from ..views.text.static_table import Still, difference_text


def event_files_note(run: RunFolder, folder: Path) -> str:
    """Return the message that says where the event files are, and how to view them safely."""
    return (
        f"The event files are in {run.shown(folder)}. "
        "JupyterLab's Experiments sidebar opens a private TensorBoard on them. "
        "If you start `tensorboard --logdir` yourself, every user of that machine can open it."
    )


class Console:
    """A terminal. The magic has a subclass, which uses the notebook's displays."""

    namespace: Mapping[str, Any] | None = None  # a notebook's variables

    def tell(self, **fields: Any) -> None:
        """Take keys for the object of `--json`. A person reads what the command prints instead."""

    def show_report(self, report: object) -> None:
        say(report, "For the full report, add --html FILE.", sep="\n")

    def show_figure(self, figure: object) -> None:
        raise ExpmanError("A figure cannot be shown here. Add a file, as in --to loss.pdf.")

    def open_tensorboard(self, run: RunFolder, folder: Path) -> None:
        say(event_files_note(run, folder))

    def offer_code(self, code: str) -> None:
        """Give the user code to run. In a notebook it is run, and takes the command's place."""
        say(code)

    def show(self, runs: list[RunFolder], *, sidebar: bool, browse: bool = False) -> None:
        """Show runs together. With `browse`, a notebook also lists the project's other runs."""
        if sidebar:
            raise ExpmanError(
                "--sidebar needs JupyterLab. Use it in a notebook, as %expman show --sidebar."
            )
        say(*(Still.of(run, limit=None).text() for run in runs), sep="\n\n")
        if len(runs) > 1:
            say(difference_text(runs))

    def run_tracked(self, experiment: str, params: dict[str, Any], options: dict[str, Any]) -> None:
        raise ExpmanError(
            "Give the command to track after --. In a notebook, start the cell with the line %%expman track NAME."
        )

    def confirm(self, question: str) -> bool | None:
        """Return the user's answer, or None if there is nobody to ask."""
        try:
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
        except (EOFError, NotImplementedError):  # a kernel with no front end raises the second
            say()
            return None


pass_console = click.make_pass_decorator(Console, ensure=True)


def tell(**fields: Any) -> None:
    """Add keys to the running command's `--json` object. They stay there if it then fails.

    `run` and `runs` take runs' folders, and `trial` a number. They are read when the command has ended.
    """
    if (context := click.get_current_context(silent=True)) and (
        console := context.find_object(Console)
    ):
        console.tell(**fields)
