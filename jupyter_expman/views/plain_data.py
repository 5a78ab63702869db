"""Runs and trials as plain data for programs, with their secrets masked. The docs promise these keys."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from enum import Enum
from functools import cached_property
from typing import Any

from ..manager.masks import Masks
from ..model import costs, leads
from ..model.settings import SEED, Spread
from ..model.spec import Scalar, parent_of, readable, shown
from ..model.standings import Setting
from ..store import rows, usage
from ..store.run_folder import RunFolder
from .analysis import time_left
from .text import problems, summary

Data = dict[str, Any]


def plain(value: object, clean: Callable[[str], str] = str) -> Any:
    """Return a value as JSON can hold it. `clean` gets every text."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat(timespec="seconds")
    if isinstance(value, Mapping):
        return {str(key): plain(item, clean) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, clean) for item in value]
    return clean(str(value))


def of_run(run: RunFolder, *, with_trials: bool) -> Data:
    if not run.exists:
        return {"id": run.id, "status": "deleted", "reason": None}
    try:
        return Described(run).run(with_trials=with_trials)
    except Exception as error:  # whatever is wrong with one run, the others are listed
        return {"id": run.id, "status": "unreadable", "reason": summary.why_unreadable(run, error)}


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, timezone.utc) if seconds else None


class Described:
    def __init__(self, run: RunFolder) -> None:
        self._run, self._snapshot = run, run.snapshot()
        self._masks, self._notes = Masks([run]), run.notes()
        self._spec, self._state = self._snapshot.spec, self._snapshot.state
        self._known = rows.rows(run, self._snapshot)
        self._standings = rows.standings(self._spec, self._state, self._known)

    def run(self, *, with_trials: bool) -> Data:
        snapshot, state, standings = self._snapshot, self._state, self._standings
        lead, launch, said = leads.lead(standings), state.launch, self._masks.message
        best = None if self._spec.second_objective else standings.best
        found: Data = plain(
            {
                "id": self._run.id,
                "status": state.status,
                "reason": said(summary.reason(snapshot)) or None,
                "live": state.live,
                "counts": {status.value: n for status, n in summary.counts(state).items()},
                "cluster": launch.cluster if launch else None,
                "note": self._masks.text(self._spec.note),
                "created": _moment(self._spec.created),
                "refreshed_at": _moment(snapshot.refreshed.time),
                "time_left_s": time_left.seconds(state, snapshot.refreshed.time),
                "cleaned": state.cleaned,
                "problems": [*map(said, problems.of_run(self._run, snapshot, self._known))],
                "usage": usage.total(self._run),
                "budget": costs.ceilings(launch.options) if launch else {},
                "objectives": [
                    {"name": objective.label, "maximize": objective.maximize}
                    for objective in self._spec.objectives
                ],
                "lead": self._masks.text(lead.text) if lead else None,
                "best": None if best is None else self.trial(best),
            }
        )
        if with_trials:
            found["trials"] = [self.trial(row.number) for row in self._known]
            found["settings"] = [self._setting(setting) for setting in standings.settings]
        return found

    @cached_property
    def _ranks(self) -> dict[int, int]:
        ranked = (n for n in self._standings.trials if n in self._with_a_result)
        return {number: rank for rank, number in enumerate(ranked, 1)}

    @cached_property
    def _with_a_result(self) -> set[int]:
        """The trials that have a result, and a score for every objective."""
        scores, trials = self._standings.scores.items(), self._state.trials
        return {n for n, own in scores if trials[n].result and own and None not in own}

    @cached_property
    def _starred(self) -> set[int]:
        return {number for setting in self._standings.starred for number in setting.counted}

    def trial(self, number: int) -> Data:
        row, masks = self._known[number], self._masks
        found: Data = plain(
            {
                "id": f"{self._run.id}:{number}",
                "number": number,
                "status": row.status,
                "reason": masks.message(row.reason) or None,
                "params": self._params(number),
                "metrics": self._cells(row.metrics),
                "info": self._cells(row.info),
                "scores": {
                    o.label: row.score(o) if self._state.trials[number].result else None
                    for o in self._spec.objectives
                },
                "rank": self._ranks.get(number),
                "starred": number in self._starred,
                "version": row.version,
                "parent": parent.trial if (parent := parent_of(row.drawn)) else None,
                "thinned": self._state.was_thinned(number),
                "elapsed_s": row.elapsed_s,
                "warnings": [*map(masks.message, row.warnings)],
                "note": masks.text(self._notes.get(number, "")),
            }
        )
        return found

    def _cells(self, values: Mapping[str, Scalar]) -> Data:
        return {name: self._masks.cell(name, value) for name, value in values.items()}

    def _params(self, number: int) -> Data:
        """A list or a dict stays one, unless its text holds a secret."""
        params = self._spec.params(number, self._known[number].drawn)
        texts = {name: shown(param) for name, param in params.items()}
        return {
            name: readable(params[name]) if text == texts[name] else text
            for name, text in self._cells(texts).items()
        }

    def _setting(self, setting: Setting) -> Data:
        counted = [self._known[number] for number in setting.counted]
        values = [
            {**self._cells(row.metrics), **{o.label: row.score(o) for o in self._spec.objectives}}
            for row in counted
        ]
        names = dict.fromkeys(name for own in values for name in own)
        spreads = {name: Spread.of(own.get(name) for own in values) for name in names}
        found: Data = plain(
            {
                "params": {k: v for k, v in self._params(setting.trials[0]).items() if k != SEED},
                "trials": setting.trials,
                "starred": not self._starred.isdisjoint(setting.counted),
                "metrics": {
                    name: {"mean": mean, "std": deviation if count > 1 else None, "count": count}
                    for name, (mean, deviation, count) in spreads.items()
                    if count
                },
            }
        )
        return found
