"""Runs a sweep's first trial in this very process, where breakpoints and `%debug` reach it."""

from __future__ import annotations

import os
import sys
import tempfile
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...freezing.capture import checks, freeze
from ...freezing.programs.config_files.config_file import ConfigFile
from ...freezing.programs.script_reading import ScriptReading, reading_of
from ...freezing.programs.scripts import Notebook, Script
from ...freezing.restore import restore
from ...freezing.restore.importer import FrozenImporter
from ...integrations import trackers
from ...link.messages import Start
from ...metrics.reader import read_history
from ...metrics.writer import MetricsWriter
from ...model.errors import ExpmanError
from ...model.manifest import SCRIPT_MODULE
from ...model.spec import Param, Scalar, shown, with_notes
from ...options.declarations import RunOptions
from ...search import sampling
from ...store.job_folder import JobFolder
from ...store.project import Project
from ...trial import current, output, random_states
from ...trial.stop_flags import Flags
from ...trial.trial import Trial
from ...worker import calling, config_copy
from . import submit


class Debugged(NamedTuple):
    params: dict[str, Scalar]
    metrics: dict[str, Scalar]
    remarks: list[str]


def debug(
    project: Project, function: Callable[..., Any], params: Any, options: RunOptions
) -> Debugged:
    """Nothing is frozen or kept, and an exception passes through as it is."""
    if isinstance(function, Notebook):
        raise ExpmanError(
            "debug is not for a notebook. Open the notebook in Jupyter, and run it there."
        )
    options = submit.for_optuna(function, options)
    name, sweep = freeze.name_of(function), submit.sweep_of(project, function, params, options)
    spec = submit.new_spec(project, name, name, sweep, options.seed_or_new(), options)
    script = reading_of(function)
    config = ConfigFile(options.config_file) if options.config_file else None
    only_there = config.only_here(function, spec.examples()) if config else []
    grid = {key: values for key, values in spec.examples().items() if key not in only_there}
    how = checks.check_call(function, name, grid, spec.suggests)
    drawn = sampling.suggest(spec, [], 1)[0] if spec.is_search else None
    stored, objects = spec.arguments(0, drawn), [value for _, value in sweep.objects]
    given = spec.assembled({key: restore.value_of(param, objects) for key, param in stored.items()})
    remarks: list[str] = []
    with tempfile.TemporaryDirectory(prefix="expman-debug-") as scratch, _left_as_it_was():
        if isinstance(script, ScriptReading):
            function = _as_main(script, grid)
        elif script:
            function = script.prepare(grid)[0]
        if spec.capture:
            trackers.watch()
        if config:
            remarks.append(
                f"With `debug`, only {{trial.config}} has the parameters. Code that opens {config.path.name} itself gets that file."
            )
        if spec.parse:
            remarks.append(
                "`parse` has no effect with `debug`, because only a worker reads printed lines."
            )
        folder, flags = JobFolder(Path(scratch)), Flags()
        order = Start(0, 1, 0, None, spec.trial_seed(0, drawn))
        folder.trial_dir(0).mkdir(parents=True)
        os.environ.update(options.env or {})
        random_states.seed(spec.seed, only_imported=True)
        data = options.setup() if options.setup else None
        writer = MetricsWriter(folder.attempt_file(0, 1, "metrics"), continues=False)
        run = current.context_of(spec)._replace(data=(lambda: data) if options.setup else None)
        trial = Trial(folder, order, given, flags, writer, remarks, run)
        random_states.seed(trial.seed, only_imported=True)
        try:
            if config:
                config_copy.ConfigCopy(config, given, trial)
            with current.standing_in(trial):
                outcome = calling.outcome_of(
                    calling.bound(function, trial, how, only_there)(), trial
                )
        finally:
            writer.close()
            if config:
                config_copy.remove_passing_copies(str(config.path), folder, run.uid, order)
        history = read_history(folder, 0, 1)
    logged = {key: values[0] for key, values in history.summary().items()}
    returned = output.columns(outcome.output, spec.suggests)
    return Debugged(
        {
            key: shown(param)
            for key, param in spec.params(0, with_notes(drawn, suggested=trial._suggested)).items()
        },
        {**logged, **history.overridden_by(returned, output.averaged(outcome.output, returned))},
        [*filter(None, [outcome.reason]), *remarks],
    )


def _as_main(script: ScriptReading, grid: dict[str, list[Param]]) -> Script:
    before, after = script.import_path()
    sys.path[:] = [*before, *sys.path, *after]
    sys.meta_path.insert(0, FrozenImporter({SCRIPT_MODULE: script.module}))
    sys.modules["__main__"] = types.ModuleType("__main__")
    return script.prepare(grid)[0]


@contextmanager
def _left_as_it_was() -> Iterator[None]:
    """The notebook's random numbers go on as if nothing had happened. A script replaces the rest."""
    random, variables = random_states.take(), dict(os.environ)
    main, argv, path = sys.modules["__main__"], sys.argv, list(sys.path)
    finders = list(sys.meta_path)
    try:
        yield
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:] = main, argv, path
        sys.meta_path[:] = [
            f for f in sys.meta_path if f in finders or not isinstance(f, FrozenImporter)
        ]
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)
        random_states.put_back(random)
