"""Adds trials to a run that has ended or is live."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

from ... import files
from ...clusters import preflight
from ...freezing.capture.capture import Capture
from ...freezing.capture.fingerprint import Fingerprint
from ...model import events as ev
from ...model.errors import ExpmanError, explaining, suggest
from ...model.manifest import Manifest
from ...model.settings import SEED
from ...model.spec import MAX_TRIALS, Drawn, Objective, Param, RunSpec, original, value_key
from ...model.state import RunState
from ...model.status import Status
from ...model.units import plural
from ...options.declarations import LaunchOptions, check
from ...parameters import grid, labels, values
from ...parameters.only_if import OnlyIf
from ...parameters.tables.sheet import Callee
from ...search import extensions
from ...store import changes as stored_changes
from ...store import rows, transfer
from ...store.job_folder import STALE_HEARTBEAT_S
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from .. import guards, kinds
from ..launch import by_rule, changed_data, variables
from ..launch.resume import relaunch
from ..sync.refresh import refresh
from ..sync.wait import wait_until
from . import requests


class Extended(NamedTuple):
    added: range  # the new trials' numbers
    asked: int = 0  # how many trials the call names, new or not
    left_out: int = 0  # by `where`
    is_launched: bool = False  # the run had ended
    is_waiting: bool = False  # for a driver to read it; `added` then has only the right length
    is_repeat: bool = False
    deferred_top: int = 0  # so many settings are extended once the run's trials have ended


def extend_typed(
    run: RunFolder, typed: Mapping[str, str], top: int | None, again: bool = False
) -> Extended:
    """For a form. Nothing is pickled, and the caller does not wait for the trials."""
    settings = [f"{name}={text}" for name, text in typed.items() if text.strip()]
    return extend(run, values.parse_params(settings, None), top, {}, again)


def extend(
    run: RunFolder, params: Any, top: int | None, given: Mapping[str, Any], again: bool = False
) -> Extended:
    changes = check(LaunchOptions, given, "extend")
    if changes.include:
        raise ExpmanError(
            "include is frozen with the function, so extend cannot change it. Leave it out, or submit a new run."
        )
    if top is not None and (isinstance(top, bool) or not isinstance(top, int) or top < 1):
        raise ExpmanError(
            f"top={top!r} is wrong. Give how many of the best settings to extend, such as 3."
        )
    with explaining(f"extend {run.id}"):
        snapshot = refresh(run, verify=not run.snapshot().state.live)
        kinds.of(run, snapshot.state).check("extend", snapshot.state)
        plan = _Plan(run, snapshot, params, top)
        name = requests.new_name()
        while top and snapshot.state.live:  # which settings are best is not known yet
            if plan.key in snapshot.state.extensions:
                return Extended(range(0), is_repeat=True)
            if plan.key not in snapshot.state.deferred:
                _check_live(run, snapshot.state, changes)
                deferred = plan.deferred(name, snapshot, top)
                marks = changed_data.check(run, snapshot.state, "extend", again=again)
                plan.store_objects()
                snapshot = _ask_driver(run, snapshot, deferred, marks)
            if snapshot.state.live or plan.key in snapshot.state.extensions:
                return Extended(range(0), deferred_top=top)
        return _add(run, snapshot, plan, changes, again)


def _add(
    run: RunFolder, snapshot: Snapshot, plan: _Plan, changes: LaunchOptions, again: bool
) -> Extended:
    is_repeat = plan.key in snapshot.state.extensions
    if is_repeat and all(trial.status is not Status.DISCARDED for trial in snapshot.state.trials):
        return Extended(range(0), is_repeat=True)
    request, left_out = plan.request(snapshot)
    told = Extended(range(0), len(request.trials), left_out)
    while request.request not in (state := snapshot.state).requests:
        if not (new := state.only_new(run.submitted, request)).trials:
            return told._replace(is_repeat=is_repeat)
        if (size := len(state.trials) + len(new.trials)) > MAX_TRIALS:
            raise extensions.too_many(size)
        numbers = range(len(state.trials), size)
        marks = changed_data.check(run, state, "extend", again=again)
        plan.try_values(state, new.trials)
        if state.live:
            _check_live(run, state, changes)
            by_rule.check_added(guards.launch_of(run, state), new.trials)
            plan.store_objects()
            snapshot = _ask_driver(run, snapshot, request, marks)
            if snapshot.state.live and request.request not in snapshot.state.requests:
                return told._replace(added=numbers, is_waiting=True)
            continue
        plan.store_objects()
        if relaunch(run, snapshot, new, changes, marks=marks):
            return told._replace(added=numbers, is_launched=True)
        snapshot = refresh(run)  # someone else acted first
    done = next(
        e for e in run.read_events() if isinstance(e, ev.Extended) and e.request == request.request
    )
    return told._replace(added=range(done.first or 0, (done.first or 0) + len(done.trials)))


def _check_live(run: RunFolder, state: RunState, changes: LaunchOptions) -> None:
    if state.asked or state.is_in_epilogue:
        why = "is just ending"
    elif names := changes.given(LaunchOptions):
        why = f"has not ended, so you cannot change its {', '.join(names)} now"
    else:
        return
    raise ExpmanError(f"{run.id} {why}. Wait for it to end, then extend it.")


def _ask_driver(
    run: RunFolder,
    snapshot: Snapshot,
    request: ev.Extended | ev.Deferred,
    marks: list[ev.DataChanged],
) -> Snapshot:
    launch, folder = guards.launch_of(run, snapshot.state), guards.own_folder(run, snapshot.state)
    transfer.upload_added_objects(run, folder)
    is_settled = partial(requests.is_settled, request)
    snapshot = requests.send(run, snapshot, *marks, request)
    # A driver that is closing the run reads no more requests, and may wait for `notify`.
    if (
        not is_settled(snapshot)
        and (contact := folder.contact(launch.chapter)[1])
        and contact.address == ""
    ):
        snapshot = wait_until(run, is_settled, STALE_HEARTBEAT_S)
    if not is_settled(snapshot):
        stored_changes.write_unread(run.path, request.request, request.key)
    return snapshot


class _Plan:
    """What a call asks for, with its values as the run stores them."""

    def __init__(self, run: RunFolder, snapshot: Snapshot, params: Any, top: int | None) -> None:
        self._run, self._spec, self._top = run, snapshot.spec, top
        self._manifest = run.manifest(guards.launch_of(run, snapshot.state).version)
        # Only its trials have seen a script's defaults.
        seen = snapshot.state.conditions.defaults.get(snapshot.state.versions, {})
        self._callee = Callee.frozen(self._manifest.name, {**seen, **self._manifest.parameters})
        is_table = not isinstance(params, Mapping)
        sweep = grid.build(params, None, "", self._callee, Project(run.store.parent).runs)
        if sweep.strategy not in ("grid", "table") or not sweep.grid:
            raise ExpmanError(
                "Give the values to add, as in lr=0.03,0.1. To let a search sample more trials, resume it with a higher max_trials."
            )
        _check_values(self._manifest, self._spec, sweep.grid)
        self._known: dict[str, dict[Hashable, Param]] = {}
        self._alike: dict[tuple[str, str], list[dict[str, Any]]] = {}
        self._objects_name, self._objects = f"{files.random_name()}.pkl", list[Any]()
        stored = {
            name: [self._stored(name, v, sweep) for v in given]
            for name, given in sweep.grid.items()
        }
        own = RunSpec("", 0, "", stored, 0, strategy=sweep.strategy, rows=sweep.rows)
        self._rows = [own.params(number, None) for number in range(own.size)]
        self._pickled = (
            Capture([]).dump(self._objects, {"A new value": self._objects})
            if self._objects
            else b""
        )
        named = sorted(
            sorted((n, repr(value_key(v))) for n, v in row.items()) for row in self._rows
        )
        self.key = hashlib.sha256(
            repr([named, top and (top, self._objective)]).encode()
        ).hexdigest()[:16]
        self._where = self._spec.where if not is_table else ""

    def _stored(self, name: str, param: Param, sweep: grid.Sweep) -> Param:
        """A value that the run has already is stored as the run has it."""
        if isinstance(param, dict) and "object" in param:
            value = sweep.objects[param["object"]][1]
            if getattr(value, "ndim", None) == 0:
                param = labels.encode(name, [value.item()], [])[0]
            elif not param.get("literal"):
                return self._stored_object(name, str(param["show"]), value)
            else:
                param = {"show": param["show"], "literal": True}
        if name not in self._known:
            self._known[name] = {
                value_key(known): known for known in reversed(self._spec.values(name))
            }
        return self._known[name].get(value_key(param), param)

    def _stored_object(self, name: str, label: str, value: Any) -> Param:
        """Where the run has no digest of an object, as in format 1, only its label can tell."""
        stem, digest = re.sub(r" #\d+$", "", label), Fingerprint().of(value)
        digests = dict(enumerate(self._run.manifest(1).object_digests))
        alike = self._alike.setdefault(
            (name, stem),
            [
                v
                for v in self._spec.values(name)
                if isinstance(v, dict) and re.sub(r" #\d+$", "", str(v["show"])) == stem
            ],
        )
        for known in alike:
            theirs = (
                known.get("digest") if "file" in known else digests.get(known.get("object", -1))
            )
            if theirs == digest if theirs and digest else known["show"] == label:
                return known
        self._objects.append(value)
        shown = f"{stem} #{len(alike) + 1}" if alike else stem
        alike.append(
            {
                "show": shown,
                "object": len(self._objects) - 1,
                "file": self._objects_name,
                "digest": digest,
            }
        )
        return alike[-1]

    def store_objects(self) -> None:
        if self._pickled:
            files.write(
                self._run.added_objects_dir / self._objects_name, self._pickled, durable=True
            )

    def try_values(self, state: RunState, trials: list[Drawn]) -> None:
        """Behind SSH, or with values that are still to be stored, a trial finds out as it starts."""
        launch = guards.launch_of(self._run, state)
        is_here = (
            "ssh" not in launch.profile
            and os.path.isdir(launch.workdir)
            and os.path.exists(launch.python)
        )
        if self._manifest.is_tried_first and is_here and not self._objects and not self._run.origin:
            with variables.of_run(self._run, launch):
                preflight.try_values(self._run.path, launch, preflight.covering(trials))

    def request(self, snapshot: Snapshot) -> tuple[ev.Extended, int]:
        """Also return how many trials `where` leaves out."""
        named, defaults = self._trials(snapshot), self._defaults()
        trials = extensions.allowed(named, self._where, self._spec, defaults)
        return (
            ev.Extended(
                request=requests.new_name(),
                key=self.key,
                trials=trials,
                defaults=defaults,
                defaults_of=self._defaults_of(snapshot.state),
            ),
            max(0, len(named) - len(trials)) * bool(self._where),
        )

    def deferred(self, request: str, snapshot: Snapshot, top: int) -> ev.Deferred:
        metric, cells = self._objective.metric, snapshot.changes.cells.values()
        if any(metric in cell.values for own in cells for cell in own.values()):
            raise ExpmanError(
                f"{self._run.id} has not ended, and its trials get {metric} only from `evaluate`. "
                "Wait for the run, evaluate it, then extend it."
            )
        return ev.Deferred(
            request=request,
            key=self.key,
            rows=self._rows,
            top=top,
            objective=asdict(self._objective),
            where=self._where,
            defaults=self._defaults(),
        )

    @property
    def _objective(self) -> Objective:
        if not (objective := self._spec.objective) or self._spec.second_objective:
            raise ExpmanError(
                f"`top` needs one objective, but {self._run.id} has {'two' if objective else 'none'}. "
                "Set one with `rank` first, or give the settings as rows."
            )
        return objective

    def _defaults_of(self, state: RunState) -> dict[str, dict[str, str]]:
        """A fix may have changed a default. The trials of formats 1 and 2 have not said which they had."""
        names = {name.replace("-", "_") for row in self._rows for name in row}
        return {
            str(version): {
                n: t for n, t in self._run.manifest(version).parameters.items() if t and n in names
            }
            for version in range(1, state.versions)
        }

    def _defaults(self) -> dict[str, Param]:
        found: dict[str, Param] = {}
        for name in {name for row in self._rows for name in row}:
            if (own := name.replace("-", "_")) in self._callee.defaults:
                param = labels.encode(name, [self._callee.defaults[own]], [])[0]
                found[name] = (
                    {"show": param["show"], "literal": True} if isinstance(param, dict) else param
                )
        # With a default such as None, the trial had a seed of its own.
        return {n: value for n, value in found.items() if n != SEED or isinstance(value, int)}

    def _trials(self, snapshot: Snapshot) -> list[Drawn]:
        run, trials = self._run, snapshot.state.trials
        if self._top:
            standings = rows.standings(snapshot.spec, snapshot.state, rows.rows(run, snapshot))
            best = extensions.best_settings(run.submitted, standings, self._top)
            return list(extensions.combined(self._rows, best, self._spec))
        swept = [n for n, trial in enumerate(trials) if original(trial.drawn) is None]
        kept = [n for n in swept if trials[n].status is not Status.DISCARDED]
        settings = [run.submitted.params(n, trials[n].drawn) for n in kept or swept]
        if not run.submitted.is_search:
            return list(extensions.combined(self._rows, settings, self._spec))
        varied = {*run.submitted.swept} - {SEED}
        others = [row for row in self._rows if varied.isdisjoint(row)]
        points = [self._point(row) for row in self._rows if not varied.isdisjoint(row)]
        return [*points, *extensions.combined(others, settings, self._spec)]

    def _point(self, row: Drawn) -> Drawn:
        """A search gets just these values. An Optuna objective asks for what they leave open."""
        spec = self._run.submitted
        whole = {**{name: given[0] for name, given in spec.grid.items() if name not in row}, **row}
        lacking = [name for name in spec.swept if name not in row]
        if lacking and spec.only_if.keys() >= {*lacking}:
            whole = OnlyIf(spec.only_if, spec.grid).kept(whole)
        if lacking := [name for name in lacking if name in whole]:
            raise ExpmanError(
                f"{self._run.id} is a search, so a new trial needs {', '.join(lacking)} too. "
                "Or give `top`, to take the missing values from the best trials."
            )
        return whole


def _check_values(manifest: Manifest, spec: RunSpec, given: Mapping[str, list[Param]]) -> None:
    known = [*spec.names, *(name for name in manifest.parameters if name != "**")]
    # What a command or an Optuna objective does not name, it would not read.
    takes_any = "**" in manifest.parameters and not manifest.is_command and not spec.suggests
    takes_any |= bool(manifest.config_path)
    for name in given:
        if name == "trial" or not (takes_any or {name, name.replace("-", "_")} & {*known, "seed"}):
            raise ExpmanError(
                f"{manifest.name} has no parameter {name!r}.{suggest(name, known)} It takes: {', '.join(dict.fromkeys(known)) or 'none'}."
            )
        if twin := next(
            (n for n in spec.names if n != name and n.replace("-", "_") == name.replace("-", "_")),
            None,
        ):
            raise ExpmanError(f"This run spells {name} as {twin}. Use that spelling.")


def describe(run: RunFolder, done: Extended) -> str:
    if done.is_repeat:
        return f"{run.id} was already extended in the same way. Nothing was added."
    if done.deferred_top:
        best = f"{done.deferred_top:,} best settings" if done.deferred_top > 1 else "best setting"
        return f"{run.id} has not ended. Once all its trials have, it extends its {best}."
    where = f" `where` leaves out {done.left_out:,}." * bool(done.left_out)
    if not done.added:
        return f"{run.id} has {'all of these trials already' if done.asked else 'no new trial'}. Nothing was added.{where}"
    had = f" It had {done.asked - len(done.added):,} of them already." * (
        done.asked > len(done.added)
    )
    if done.is_waiting:
        return f"{plural(len(done.added), 'trial')} will join {run.id} as soon as one of its jobs reads the request.{had}{where}"
    first, last = done.added[0], done.added[-1]
    return f"Extended {run.id} by {plural(len(done.added), 'trial')}: {first}{f' to {last}' * (last > first)}.{had}{where}"
