"""Runs the command line, and writes the files that it is to run."""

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
