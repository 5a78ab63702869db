"""Gives a program that is not Python the trial's own files, and the frozen ones. Or else it is not started."""

from __future__ import annotations

import functools
import json
import os
import re
import shlex
from typing import Any

from ...freezing.restore import included
from ...freezing.restore.patching import after_import, replace_built_in
from ...model.errors import ExpmanError
from ...store.file_versions import copy
from ..own_files import program_text
from ..own_files.paths import FIX, Paths
from ..own_files.program_text import ProgramText
from ..own_files.view import View
from .deciding import decide


def watch() -> None:
    @functools.wraps(real := os.system)
    def system(command: Any) -> int:
        return real(_checked(command, None))

    replace_built_in("system", system, os)
    after_import("subprocess", _wrap_popen)


def _wrap_popen(subprocess: Any) -> None:
    @functools.wraps(real := subprocess.Popen.__init__)
    def start(self: Any, args: Any, *more: Any, **kwargs: Any) -> None:
        real(self, _checked(args, kwargs.get("cwd")), *more, **kwargs)

    subprocess.Popen.__init__ = start


def _checked(args: Any, cwd: Any) -> Any:
    is_line = isinstance(args, str | bytes | os.PathLike)
    if not (is_line or isinstance(args, list | tuple)) or not args:
        return args
    words = [os.fsdecode(word) for word in ([args] if is_line else args)]
    fitted = decide(lambda view: _fitted(view, words, os.path.realpath(cwd or "."))) or words
    return args if fitted == words else fitted[0] if is_line else fitted


def _fitted(view: View, words: list[str], cwd: str) -> list[str]:
    if len(words) > 1 and program_text.is_python(words[0]):
        return words
    text, paths = ProgramText(words, cwd), view.paths
    bare = words  # less the paths that are replaced
    # The worker sees whether a program reads the configuration file itself.
    swept = [(path, own, "") for path, own in included.swept().items()]
    for path, stand_in, problem in [*swept, *_stand_ins(view, text)]:
        spellings = "|".join(map(re.escape, (path, os.path.relpath(path, cwd))))
        named = re.compile(rf"(?<![\w./-])(\./)?({spellings})(?![\w./-])")
        bare = [named.sub("", word) for word in bare]
        is_in_a_line = any(named.search(word) and " " in word for word in words)
        is_missed = problem and not text.starts_python and _still_names(bare, cwd, path)
        if is_missed or (is_in_a_line and shlex.quote(stand_in) != stand_in):
            if not problem:
                continue
            paths.note("stale", problem)
            raise ExpmanError(problem)
        words = [named.sub(stand_in.replace("\\", r"\\"), word) for word in words]
    view.note("ran", json.dumps([cwd, *bare]))
    return words


def _still_names(words: list[str], cwd: str, path: str) -> bool:
    text = ProgramText(words, cwd)
    return text.spells_out(path) or (included.is_frozen(path) and text.mentions(path))


def _stand_ins(view: View, text: ProgramText) -> list[tuple[str, str, str]]:
    """Return each path that has the wrong contents, the right file, and why the trial fails without that."""
    paths, found = view.paths, []
    for path in filter(text.mentions, view.copies()):
        if included.differ(path, own := paths.copy_of(path)):
            problem = (
                f"Another trial writes {paths.shown(path)} too, so this one has its own copy. "
                f"But it starts a program that would read the other trial's. {FIX}"
            )
            found.append((path, own, problem))
    # Where it starts Python, the worker checks in the end that it was Python which read the file.
    for path, frozen in () if text.starts_python else included.frozen_copies().items():
        if is_read_from_disk(paths, text, path) and included.differ(path, str(frozen)):
            # Where it may be an output, the program writes among the trial's files.
            is_input = program_text.is_settings(path) or not frozen.stat().st_mode & 0o004
            given = paths.frozen_of(path) if is_input else view.new_copy(path)
            copy(str(frozen), given)
            found.append((path, given, edited(paths, path)))
    return found


def is_read_from_disk(paths: Paths, text: ProgramText, path: str) -> bool:
    """Tell whether the program would take a frozen file's original for its input."""
    if path.endswith(".py") or not text.mentions(path) or text.overwrites(path):
        return False
    return not (paths.is_shared(path) or paths.claims.is_written(path))


def edited(paths: Paths, path: str) -> str:
    return (
        f"{paths.shown(path)} changed after the run was submitted. Only Python reads the frozen copy, "
        "so the trial's compiled code or other program would see the change. Undo the change and resume, or submit a new run."
    )


def unswept(paths: Paths, path: str) -> str:
    return (
        f"Compiled code or another program reads {paths.shown(path)} itself, which lacks the trial's values. "
        "Only Python gets the trial's copy under that path. Give the program {trial.config}. "
        "If it takes only its defaults from that file, sweep a copy of the file that has another name."
    )
