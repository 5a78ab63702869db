"""The `expman` command, which `%expman` also is."""

from __future__ import annotations

import os
import sys
from contextlib import nullcontext
from typing import Any

import click

from ..model.errors import ExpmanError, UsageError, explaining, suggest
from ..model.terminal import forgiving, say
from . import (
    after_a_sweep,
    clusters,
    download_cleanup,
    endings,
    export,
    figures,
    handover,
    json_output,
    run_resume,
    show,
    stop_restart,
)
from .console import Console

_OTHER_NAMES = {"status": "show", "logs": "show", "ls": "list", "submit": "run", "kill": "cancel"}


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order in which one meets them

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            hint = suggest(_OTHER_NAMES.get(cmd_name, cmd_name), self.commands)
            raise UsageError(
                f"There is no command {cmd_name!r}.{hint} The commands are: {', '.join(self.commands)}."
            )
        return self.commands.get(cmd_name)


@click.group(
    cls=_Group,
    commands=[
        run_resume.run,
        run_resume.track,
        show.list_runs,
        show.show,
        show.compare,
        show.refresh,
        show.wait,
        after_a_sweep.extend,
        after_a_sweep.evaluate,
        after_a_sweep.rank,
        after_a_sweep.pareto,
        after_a_sweep.note,
        stop_restart.stop,
        stop_restart.cancel,
        stop_restart.scale,
        run_resume.resume,
        stop_restart.restart,
        stop_restart.discard,
        download_cleanup.download,
        figures.figures,
        export.export,
        handover.import_run,
        handover.attach,
        export.plot,
        export.report,
        export.tensorboard,
        download_cleanup.cleanup,
        download_cleanup.delete,
        clusters.usage,
        clusters.jobs,
        clusters.clusters,
        clusters.check,
    ],
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
@click.version_option(package_name="jupyter-expman")
def expman() -> None:
    """Sweep a training function on this machine or on a cluster, and keep the results.

    Commands take the id of a run (digits/3) or of a trial (digits/3:7). An experiment's name
    (digits) means its latest run. Each command has its own --help, and takes --json.

    \b
    Examples:
      %expman run train lr=1e-3,1e-2 hidden=32,64 --maximize accuracy
      expman run train.py:train lr=1e-3,1e-2 --cluster slurm --pool 2
      expman refresh train
    """


json_output.offer(expman)


def execute(arguments: list[str], console: Console, program: str) -> Any:
    """Run one command, and return its result. Every mistake is an `ExpmanError`."""
    words, as_json = json_output.split(arguments, expman)
    if as_json:
        return json_output.answer(
            _named(words), words, console, lambda own: _invoke(words, own, program)
        )
    return _invoke(words, console, program)


def _named(words: list[str]) -> str | None:
    return words[0] if words and words[0] in expman.commands else None


def _invoke(arguments: list[str], console: Console, program: str) -> Any:
    if arguments[:1] in ([], ["help"]):
        arguments = [*arguments[1:], "--help"]
    try:
        with (
            explaining(f"run `{program} {arguments[0]}`"),
            expman.make_context(program, arguments, obj=console) as context,
        ):
            return expman.invoke(context)
    except click.exceptions.Exit:
        return None
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else program
        raise UsageError(f"{error.format_message()} `{command} --help` has examples.") from None


def _allow_any_text() -> None:
    """Keep a name with accents from failing in an argument, a path or the output."""
    if sys.getfilesystemencoding() == "ascii":
        # Only a new process can open such a path. The jobs inherit the setting, and so read it alike.
        variables = {"PYTHONIOENCODING": "ascii:surrogateescape", **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], variables)
    sys.stdout, sys.stderr = map(forgiving, (sys.stdout, sys.stderr))


def main() -> None:
    _allow_any_text()
    words, as_json = json_output.split(sys.argv[1:], expman)
    try:
        with json_output.only_the_object() if as_json else nullcontext():
            result = execute(sys.argv[1:], Console(), "expman")
    except (ExpmanError, KeyboardInterrupt) as error:
        _, exit_code = endings.of_error(error)
        say(f"Error: {error}" if exit_code == 1 else error, file=sys.stderr)
        sys.exit(exit_code)
    except SystemExit as ending:  # of the user's own code, under --debug
        sys.exit(endings.of_error(ending)[1] if as_json else ending.code)
    sys.exit(endings.of_result(_named(words), result))
