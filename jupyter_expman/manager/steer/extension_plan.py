"""What a call of `extend` asks for: its values as the run stores them, and the trials that they make."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ... import files
from ...clusters import preflight
from ...freezing.capture.capture import Capture
from ...freezing.capture.fingerprint import Fingerprint
from ...model import events as ev
from ...model.errors import ExpmanError, suggest
from ...model.manifest import Manifest
from ...model.settings import SEED
from ...model.spec import NOTES, Drawn, Objective, Param, RunSpec, original, value_key
from ...model.standings import Standings
from ...model.state import RunState
from ...model.status import Status
from ...parameters import grid, labels
from ...parameters.only_if import OnlyIf
from ...parameters.tables.sheet import Callee
from ...search import children, extensions
from ...store import rows
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from .. import guards
from ..launch import variables
from . import parents, requests


class Plan:
    def __init__(
        self,
        run: RunFolder,
        snapshot: Snapshot,
        params: Any,
        top: int | None,
        from_checkpoint: bool,
    ) -> None:
        self._from_checkpoint, self.remark = from_checkpoint, ""
        self._run, self._spec, self._top = run, snapshot.spec, top
        self._manifest = run.manifest(guards.launch_of(run, snapshot.state).version)
        # Only its trials have seen a script's defaults.
        seen = snapshot.state.seen_defaults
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
            repr([named, top and (top, self._objective), *["continued"] * from_checkpoint]).encode()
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
            given = ({n: v for n, v in trial.items() if n != NOTES} for trial in trials)
            with variables.of_run(self._run, launch):
                preflight.try_values(self._run.path, launch, preflight.covering(given))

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
                from_checkpoint=self._from_checkpoint,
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
        if self._from_checkpoint and any(SEED in row for row in self._rows):
            raise ExpmanError(
                "A continued trial keeps its parent's seed. Leave `seed` out, or extend the run without from_checkpoint."
            )
        return ev.Deferred(
            request=request,
            key=self.key,
            rows=self._rows,
            top=top,
            objective=asdict(self._objective),
            where=self._where,
            defaults=self._defaults(),
            from_checkpoint=self._from_checkpoint,
        )

    def children_so_far(self, snapshot: Snapshot) -> list[Drawn]:
        """Of a deferred extension. A parent from before a cleanup is among the best already."""
        with suppress(ExpmanError):  # none can be continued yet
            if self._from_checkpoint and snapshot.state.attempts_cleaned:
                return self._trials(snapshot)
        return []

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
        if self._from_checkpoint:
            return self._children(snapshot)
        if self._top:
            best = extensions.best_settings(run.submitted, self._standings(snapshot), self._top)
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

    def _standings(self, snapshot: Snapshot) -> Standings:
        return rows.standings(snapshot.spec, snapshot.state, rows.rows(self._run, snapshot))

    def _children(self, snapshot: Snapshot) -> list[Drawn]:
        run, state = self._run, snapshot.state
        if self._top:
            chosen = extensions.best_trials(self._standings(snapshot), self._top)
        elif state.unfinished:
            raise ExpmanError(
                f"{run.id} has trials that have not ended, and so cannot be continued yet. "
                "Wait for them. Or give `top`, and the run continues its best settings once they have."
            )
        else:
            chosen = [
                number
                for number, trial in enumerate(state.trials)
                if trial.status is not Status.DISCARDED and original(trial.drawn) is None
            ]
        found = children.family(
            run.submitted,
            state,
            self._rows,
            chosen,
            self._defaults(),
            only_nearest=not self._top,
            why_not=parents.why_missing(run, state),
        )
        self.remark = found.remark
        return found.children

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
