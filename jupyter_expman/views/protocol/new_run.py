"""The requests of the form New run. Only `start` loads the user's code, and in another process."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

from ...clusters import schedulers
from ...manager.launch import in_new_process, submit, typed_values
from ...model.errors import ExpmanError, NotFoundError, suggest
from ...model.names import check_experiment
from ...model.spec import SEED, of_literal
from ...options.declarations import RunOptions, check
from ...parameters import grid, values
from ...store.project import Project
from ..new_run import hints, line, programs, pythons, size
from . import forms
from . import reply_types as rt
from . import requests as rq


def _here(project: Project, request: rq.InFolder) -> Path:
    return programs.inside(project.root, project.root, request.here)


def _source(project: Project, request: rq.AboutProgram | rq.Start) -> Path:
    if request.example:
        return programs.original(request.example)
    return programs.program(project.root, _here(project, request), request.file)


def listing(project: Project, request: rq.InFolder) -> rt.Programs:
    files, is_cut = programs.listed(project.root, here := _here(project, request))
    return {
        "folder": str(here),
        "files": files,
        "is_cut": is_cut,
        "examples": [(name, example.title) for name, example in programs.EXAMPLES.items()],
        "pythons": [(name, python.label) for name, python in pythons.installed().items()],
    }


def program(project: Project, request: rq.AboutProgram) -> rt.Program:
    reading, file = hints.read(_source(project, request)), request.file
    function = next(iter(reading.ways)) if request.function is None else request.function
    if function not in reading.ways:
        raise NotFoundError(
            f"{file} has no function {function!r}.{suggest(function, reading.ways)}"
        )
    way, example = reading.ways[function], programs.Example("", {}, {})
    if request.example:
        file = programs.free_name(_here(project, request), request.example)
        example = programs.EXAMPLES[request.example]
    kernels, remark = pythons.installed(), reading.remark
    python = reading.kernel if reading.kernel in kernels else next(iter(kernels))
    if reading.kernel and python != reading.kernel:
        remark = f"Its kernel {reading.kernel!r} was not found. Choose a Python. {remark}".strip()
    params = [(n, example.params.get(n, ""), default) for n, default in way.parameters.items()]
    return {
        "file": file,
        "functions": [*reading.ways],
        "function": function,
        "python": python,
        "form": {
            **forms.blank(project, example.options, reading.metrics),
            "params": forms.with_seed(params),
            "takes_any": way.takes_any,
            "cluster": schedulers.DEFAULT.name,
            "remark": remark,
        },
    }


def _line(project: Project, request: rq.Start) -> tuple[line.Line, RunOptions]:
    given = {k: v for k, v in forms.options_in(request, {}).items() if v is not None}
    if given["mode"] == "batch-simultaneous":  # which a cluster implies
        del given["mode"]
    given |= {"again": True} if request.again else {}
    options = check(RunOptions, given)
    try:
        tail = shlex.split(request.arguments)
    except ValueError as error:
        raise ExpmanError(f"The fixed arguments cannot be read: {error}.") from None
    target = line.target(_here(project, request), request.file, request.function)
    return line.of(target, request.params, given, tail), options


def plan(project: Project, request: rq.Start) -> rt.Plan:
    unknown = hints.Hints({}, takes_any=True)
    way = hints.read(_source(project, request)).ways.get(request.function, unknown)
    equal, options = _line(project, request)
    if way.suggests and not options.strategy:
        options = options.model_copy(update={"strategy": "bayes"})
    sweep = grid.build(values.parse_params(equal.settings, None), options.strategy, options.where)
    sweep = replace(submit.for_budget(sweep, options), suggests=way.suggests)
    name = request.function or Path(request.file).stem
    experiment = check_experiment(options.experiment or name)
    trials, jobs = size.describe(
        project.root, submit.new_spec(project, experiment, name, sweep, 0, options), options
    )
    defaults = {SEED: "0", **way.parameters}
    doubts = [
        typed_values.doubt(own, text, [of_literal(default)])
        for own, text in request.params.items()
        if (default := defaults.get(own))
    ]
    warnings = [*filter(None, doubts)] or sweep.warnings
    if needed := [n for n, text in way.parameters.items() if text is None and n not in sweep.grid]:
        warnings += [f"{name} seems to need a value for {', '.join(needed)}."] * (not way.suggests)
    return {
        "trials": trials,
        "jobs": jobs,
        "warnings": warnings,
        "line": equal.text,
        "about_line": f"The same run, from a notebook in {_here(project, request).name}:"
        if equal.text
        else line.UNSPELLABLE,
    }


def start(project: Project, request: rq.Start) -> rt.Started:
    here, python = _here(project, request), pythons.named(request.python)
    equal, _ = _line(project, request)
    if request.example:
        programs.copy(request.example, programs.inside(project.root, here, request.file))
    programs.program(project.root, here, request.file)
    before = {*project.numbered()}
    reply = in_new_process.command(python.command, python.variables, here, equal.words)
    run = rq.whole_run(project, reply["run"]["id"])
    is_repeat = (run.experiment, run.number) in before
    return {
        "id": run.id,
        "is_repeat": is_repeat,
        "message": f"{run.id} has the same code, data, parameters and options, so nothing was submitted."
        if is_repeat
        else forms.submitted(run),
    }
