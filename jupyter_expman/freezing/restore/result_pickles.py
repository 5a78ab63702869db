"""Pickles what a trial makes, so that it loads anywhere and changes nothing there."""

from __future__ import annotations

import ast
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from ...model.errors import ExpmanError
from ...model.events import AttemptEnded
from ...model.manifest import Manifest, minor
from ..capture import modules, pickling, stale_modules
from ..capture.state import changes
from . import importer, rebuild


def dump_output(
    value: Any, file: BinaryIO, base: type[pickling.Pickler] = pickling.Pickler
) -> bool:
    """Write an output, with the notebook's classes inside. Return whether it holds any code."""
    definitions = []

    def note(definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        definitions.append(definition)
        return reduced

    pickling.dump(value, file, pickling.watching(note, base))
    return bool(definitions)


def load_output(path: Path, manifest: Manifest, end: AttemptEnded) -> Any:
    made_by = minor(end.python_version or manifest.python_version)
    if end.output_has_code and made_by != minor(platform.python_version()):
        raise ExpmanError(
            f"it holds classes or functions compiled by Python {made_by}, and this is Python "
            f"{platform.python_version()}. Load it in a Python {made_by} kernel."
        )
    # While today's modules are the frozen ones, they serve: then the output can be saved again.
    today, _ = modules.collect(manifest.modules)
    unchanged = all(
        today.get(name) == frozen and not stale_modules.difference(name, frozen)
        for name, frozen in manifest.modules.items()
    )
    settings = _literal_settings(manifest)
    unchanged = unchanged and changes.holds(manifest.modules, settings)
    with importer.Borrowed({} if unchanged else manifest.modules):
        rebuild.changed(None, [] if unchanged else list(settings.items()))
        return pickling.load(path, to_cpu=True)


def _literal_settings(manifest: Manifest) -> dict[tuple[Any, ...], Any]:
    """Return the plain values that the notebook had changed in its own modules. A model may read them."""
    found: dict[tuple[Any, ...], Any] = {}
    for place, text in manifest.settings:
        with suppress(ValueError, SyntaxError):
            found |= {tuple(place): ast.literal_eval(text)} if place[0] in manifest.modules else {}
    return found


def dump_checkpoint(value: Any, file: BinaryIO) -> None:
    """Write a checkpoint. It names the notebook's classes, so a corrected function gets its own."""

    def by_name(definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        if pickling.is_current(definition):
            return rebuild.from_notebook, (definition.__qualname__,)
        return reduced

    pickling.dump(value, file, pickling.watching(by_name))
