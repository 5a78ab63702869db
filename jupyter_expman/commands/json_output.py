"""`--json`: a command prints one object, whatever happens, and all else goes to standard error.

A command needs no code for this. The runs and the trial that it names or returns are in the object.
It adds further keys with `tell`.
"""

from __future__ import annotations

import io
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

import click

from ..api.run import Run
from ..manager.masks import Masks
from ..model import secrets
from ..model.errors import ExpmanError, UsageError
from ..model.terminal import forgiving
from ..store.project import Project
from ..store.run_folder import RunFolder
from ..views import plain_data
from ..views.text import provenance, summary
from . import endings
from .console import Console

FORMAT = 1
_FLAG = "--json"
_MAX_TEXT = 10_000
_WITH_TRIALS = {
    "run",
    "track",
    "show",
    "compare",
    "refresh",
    "wait",
    "extend",
    "evaluate",
    "resume",
    "rank",
    "pareto",
}


def offer(group: click.Group) -> None:
    """List the option in each command's help. `split` takes it off the line before it is parsed."""
    text = "Print one JSON object, also for an error, and ask no question."
    for command in group.commands.values():
        command.params.append(click.Option([_FLAG], is_flag=True, expose_value=False, help=text))


def options_with_values(commands: Iterable[click.Command]) -> set[str]:
    options = (p for command in commands for p in command.params if isinstance(p, click.Option))
    return {name for option in options if not option.is_flag for name in option.opts}


def split(arguments: list[str], group: click.Group) -> tuple[list[str], bool]:
    """Return the line without the option, and whether it had it. This must work for a wrong line too."""
    rest: list[str] = []
    words, with_values = iter(arguments), set[str]()
    for word in words:
        if word == _FLAG:
            continue
        if not rest and word in group.commands:
            with_values = options_with_values([group.commands[word]])
        rest.append(word)
        if word == "--":
            rest += words
        elif word in with_values:
            rest += itertools.islice(words, 1)
    return rest, len(rest) < len(arguments)


class _Program(Console):
    """Keeps what a person would be shown, and answers no question."""

    def __init__(self, console: Console) -> None:
        self._console, self.namespace = console, console.namespace
        self.fields: dict[str, Any] = {}

    def tell(self, **fields: Any) -> None:
        self.fields |= fields

    def offer_code(self, code: str) -> None:
        self.tell(code=code)

    def open_tensorboard(self, run: RunFolder, folder: Path) -> None:
        self.tell(runs=Project.find().runs(run.experiment), folder=folder)
        super().open_tensorboard(run, folder)

    def show(self, runs: list[RunFolder], *, sidebar: bool, browse: bool = False) -> None:
        if sidebar:
            raise UsageError("Give either --sidebar or --json.")
        if "runs" in self.fields:
            self.tell(differences=_differences(runs))

    def run_tracked(self, experiment: str, params: dict[str, Any], options: dict[str, Any]) -> None:
        self._console.run_tracked(experiment, params, options)

    def confirm(self, question: str) -> None:
        return None


def _differences(runs: list[RunFolder]) -> plain_data.Data:
    found, masks = provenance.difference(runs), Masks(runs)
    params = {
        name: [masks.named(name, value) for value in values]
        for name, *values in found["params"]
        if len(set(values)) > 1
    }
    return {"params": params, "sources": found["sources"]}


class _Kept:
    """A stream that keeps a copy of what it passes on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.parts = stream, list[str]()

    def write(self, text: str) -> int:
        count = self._stream.write(text)
        self.parts.append(text)
        return count

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def answer(
    command: str | None, arguments: list[str], console: Console, act: Callable[[Console], Any]
) -> Any:
    """Act, print the object, and then return or raise as the command did."""
    program, kept = _Program(console), _Kept(sys.stderr)

    def write(exit_code: int, error: dict[str, str] | None) -> None:
        fields = {**program.fields, "error": error, "text": "".join(kept.parts).strip()}
        heading = {"format": FORMAT, "command": command, "exit_code": exit_code}
        print(json.dumps(heading | _as_data(command, arguments, fields)), flush=True)

    try:
        with redirect_stdout(cast(TextIO, kept)):
            result = act(program)
            exit_code = endings.of_result(command, result)
    except BaseException as error:
        code, exit_code = endings.of_error(error)
        is_ours = isinstance(error, ExpmanError | KeyboardInterrupt)
        message = str(error) or "Interrupted." if is_ours else f"{type(error).__name__}: {error}"
        write(exit_code, {"code": code, "message": message})
        raise
    if isinstance(result, Run):
        program.tell(run=result._folder)
    write(exit_code, None)
    return result


def _as_data(command: str | None, arguments: list[str], fields: dict[str, Any]) -> plain_data.Data:
    found: plain_data.Data = {"run": None} if "run" in fields and not fields["run"] else {}
    run, number, runs = (fields.pop(key, None) for key in ("run", "trial", "runs"))
    if runs is not None:
        found["runs"] = [plain_data.of_run(one, with_trials=command == "compare") for one in runs]
    elif run:
        with_trials = command in _WITH_TRIALS and number is None
        found["run"] = plain_data.of_run(run, with_trials=with_trials)
        if number is not None and "live" in found["run"]:
            found["trial"] = plain_data.Described(run).trial(number)
    named = runs or filter(None, [run])
    masks = Masks(one for one in named if one.exists and not summary.unreadable(one))
    # A refused run was never stored, so only the line knows its secrets.
    pairs = (word.removeprefix("--env=").partition("=") for word in arguments)
    typed = secrets.any_of(
        secret
        for name, _, values in pairs
        for value in {values, *values.split(",")}
        for secret in secrets.values_in(name, value.strip("'\""))
        if secrets.is_certain(secret)
    )
    told = plain_data.plain(fields, lambda text: typed.sub(secrets.MASK, masks.message(text)))
    if len(text := told.pop("text")) > _MAX_TEXT:
        text = f"{text[: _MAX_TEXT // 2]}\n…\n{text[-_MAX_TEXT // 2 :]}"
    return {"error": told.pop("error"), **found, **told, "text": text}


@contextmanager
def only_the_object() -> Iterator[None]:
    """For a process of its own: keep compiled code and other programs off standard output and input."""
    with (
        open(os.dup(1), "w", encoding="ascii") as real,
        open(os.devnull, encoding="ascii") as empty,
    ):
        os.dup2(2, 1)
        if os.isatty(0):
            os.dup2(empty.fileno(), 0)
        sys.stdin = io.StringIO()
        with redirect_stdout(forgiving(real)):
            yield
