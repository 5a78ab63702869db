"""How commands meet their user. This one is a terminal; the magic has its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click

from ..model.errors import ExpmanError
from ..store.run_folder import RunFolder
from ..views.still import Still


class Face:
    namespace: Mapping[str, Any] | None = None  # a notebook's variables

    def show(self, run: RunFolder, *, sidebar: bool) -> None:
        if sidebar:
            raise ExpmanError(
                "--sidebar needs JupyterLab. Use it in a notebook, as %expman show --sidebar."
            )
        print(Still.of(run, limit=None).text())

    def confirm(self, question: str) -> bool | None:
        """Return the user's answer, or None if there is nobody to ask."""
        try:
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
        except (EOFError, NotImplementedError):  # the latter from a kernel with no front end
            print()
            return None


pass_face = click.make_pass_decorator(Face, ensure=True)
