"""How commands meet their user. This one is a terminal; the magic has its own."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ..model.errors import ExpmanError
from ..store.run_folder import RunFolder
from ..views.static_table import Still, difference_text


def event_files_note(run: RunFolder, folder: Path) -> str:
    return (
        f"The event files are in {run.shown(folder)}. JupyterLab's Experiments sidebar opens a private TensorBoard on them. "
        "One that you start yourself, with `tensorboard --logdir`, is open to every user of that machine."
    )


class Console:
    namespace: Mapping[str, Any] | None = None  # a notebook's variables

    def show_report(self, report: object) -> None:
        print(report, "For all of it, add --html FILE.", sep="\n")

    def open_tensorboard(self, run: RunFolder, folder: Path) -> None:
        print(event_files_note(run, folder))

    def offer_code(self, code: str) -> None:
        print(code)

    def show(self, runs: list[RunFolder], *, sidebar: bool, browse: bool = False) -> None:
        if sidebar:
            raise ExpmanError(
                "--sidebar needs JupyterLab. Use it in a notebook, as %expman show --sidebar."
            )
        print(*(Still.of(run, limit=None).text() for run in runs), sep="\n\n")
        if len(runs) > 1:
            print(difference_text(runs))

    def confirm(self, question: str) -> bool | None:
        """Return the user's answer, or None if there is nobody to ask."""
        try:
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
        except (EOFError, NotImplementedError):  # the latter from a kernel with no front end
            print()
            return None


pass_console = click.make_pass_decorator(Console, ensure=True)
