"""The files that a new run can start from: the project's own, and the examples of this package."""

from __future__ import annotations

import itertools
import os
from collections import deque
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from ...freezing.programs.scripts import NOTEBOOK
from ...log import logged
from ...model.errors import ExpmanError, NotFoundError, no_such_file
from ...store.layout import STORE_NAME

SUFFIXES = (".py", NOTEBOOK)
MOST_FILES = 1000
_MOST_IN_A_FOLDER = 3000  # one with more holds data
_MOST_FOLDERS = 500
_MOST_ENTRIES = 30_000
_NOT_THE_USERS = {STORE_NAME, "__pycache__", "node_modules", "site-packages", "wandb", "mlruns"}
_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}


class Example(NamedTuple):
    title: str
    params: dict[str, str]
    options: dict[str, str]


EXAMPLES = {
    "spirals.py": Example(
        "A function: a classifier in NumPy",
        {"lr": "0.03,0.3", "hidden": "8,32"},
        {"experiment": "spirals", "maximize": "val_accuracy"},
    ),
    "spirals_torch.py": Example(
        "A function: built-in training (needs torch)",
        {"lr": "0.003,0.03", "hidden": "8,32"},
        {"experiment": "spirals", "maximize": "val_accuracy"},
    ),
    "oscillator.py": Example(
        "A script: a simulation that prints",
        {"damping": "0.2,0.7,1.5"},
        {"minimize": "error", "parse": "step {step}: position {position}, error {error}"},
    ),
    "polynomial.ipynb": Example(
        "A notebook: fitting a polynomial",
        {"degree": "1,3,9"},
        {"minimize": "val_error", "parse": "val_error {val_error}"},
    ),
}


def listed(root: Path, here: Path) -> tuple[list[str], bool]:
    """Return the paths from `here`, the nearest first, and whether the search had to stop early."""
    found: list[str] = []
    waiting, seen, looked_at, is_cut = deque([here, root]), set[Path](), 0, False
    while waiting:
        if len(found) >= MOST_FILES or len(seen) >= _MOST_FOLDERS or looked_at >= _MOST_ENTRIES:
            return found[:MOST_FILES], True
        if (folder := waiting.popleft()) in seen:
            continue
        seen.add(folder)
        with logged(f"list {folder}", OSError), os.scandir(folder) as all_entries:
            entries = sorted(itertools.islice(all_entries, _MOST_IN_A_FOLDER), key=lambda e: e.name)
            looked_at += len(entries)
            is_cut |= len(entries) == _MOST_IN_A_FOLDER
            if folder not in (here, root) and any(e.name in _OF_AN_ENVIRONMENT for e in entries):
                continue
            for entry in entries:
                if entry.name.startswith(".") or entry.name in (*_NOT_THE_USERS, "__init__.py"):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry))
                elif entry.name.endswith(SUFFIXES) and entry.is_file():
                    found.append(Path(os.path.relpath(entry, here)).as_posix())
    return found, is_cut


def inside(root: Path, start: Path, path: str) -> Path:
    """As with Jupyter's own files, the path may follow links from there."""
    found = Path(os.path.normpath(start / path))
    if "\0" in path or not found.is_relative_to(root):
        raise NotFoundError(f"{path!r} is not in the project {root}.")
    return found


def program(root: Path, here: Path, file: str) -> Path:
    if not file.endswith(SUFFIXES):
        raise ExpmanError(f"{file} is not a Python file or a notebook.")
    if not os.path.isfile(path := inside(root, here, file)):
        raise NotFoundError(no_such_file(file, path, f"*{path.suffix}"))
    return path


def original(example: str) -> Path:
    if example not in EXAMPLES:
        raise NotFoundError(f"There is no example {example!r}. Choose from: {', '.join(EXAMPLES)}.")
    return Path(str(resources.files("jupyter_expman") / "examples" / example))


def free_name(here: Path, example: str) -> str:
    stem, suffix = os.path.splitext(example)
    names = itertools.chain([example], (f"{stem}_{n}{suffix}" for n in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(here / name))


def copy(example: str, to: Path) -> None:
    """Never over another file. The copy that a refused submission has left is used as it is."""
    content = original(example).read_bytes()
    if to.suffix != Path(example).suffix:
        raise ExpmanError(f"The name of a copy of {example} must end in {Path(example).suffix}.")
    try:
        with to.open("xb") as file:
            file.write(content)
    except FileExistsError:
        if to.read_bytes() != content:
            raise ExpmanError(
                f"There is a file {to.name} already. Choose that file, or choose the example again."
            ) from None
