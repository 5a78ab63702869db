"""Runs the command line, and writes the files that it is to run."""

import json
import shlex
from pathlib import Path

from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute


def shell(line):
    return execute(shlex.split(line), Console(), "expman")


def write(texts):
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        if text.startswith("#!"):
            Path(name).chmod(0o755)


def curve(trial, name):
    return list(trial.history()[name].dropna().items())


def notebook_text(*sources):
    """A source may come in a tuple, with its cell's tags."""
    given = (own if isinstance(own, tuple) else (own,) for own in sources)
    empty = {"cell_type": "code", "outputs": [], "execution_count": None}
    cells = [{**empty, "source": source, "metadata": {"tags": tags}} for source, *tags in given]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def write_notebook(name, *sources):
    write({name: notebook_text(*sources)})


def shown(trial):
    """Return, by name and step, each text and each image's first pixel."""
    from PIL import Image

    found = {}
    for name, step, path in trial.figures().itertuples(index=False):
        is_text = path.suffix == ".txt"
        content = path.read_text() if is_text else Image.open(path).convert("L").getpixel((0, 0))
        found.setdefault(name, {})[None if str(step) == "<NA>" else step] = content
    return found
