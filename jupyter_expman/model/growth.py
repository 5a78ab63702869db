"""How a run grows past the spec that was submitted: the values that it gains, and which trials are new."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace

from . import events as ev
from .conditions import Ledger
from .spec import (
    NOTES,
    SEED,
    Drawn,
    Param,
    RunSpec,
    note_in,
    of_literal,
    original,
    parent_of,
    setting_key,
    value_key,
)
from .status import Status
from .trial_state import TrialState


def grown(
    submitted: RunSpec, trials: Sequence[TrialState], defaults: dict[str, Param], ledger: Ledger
) -> RunSpec:
    """Return the spec with the values and the parameters that these trials have."""
    keys = {name: {value_key(v) for v in values} for name, values in submitted.grid.items()}
    added: dict[str, list[Param]] = {}
    varied: dict[str, None] = {}
    for drawn in (trial.drawn for trial in trials if trial.drawn):
        varied |= dict.fromkeys(note_in(drawn, "suggested") or ())
        if original(drawn) is not None:  # its values are no part of what is swept
            varied[SEED] = None
        elif note_in(drawn, "whole"):
            varied |= dict.fromkeys(submitted.grid.keys() - drawn.keys())
            for name, value in drawn.items():
                if name != NOTES and value_key(value) not in keys.setdefault(name, set()):
                    keys[name].add(value_key(value))
                    added.setdefault(name, []).append(value)
    return replace(
        submitted,
        added=added,
        varied=[*varied, *added],
        defaults=defaults,
        other_defaults=_other_defaults(trials, defaults, ledger),
    )


def only_new(
    submitted: RunSpec,
    trials: Sequence[TrialState],
    defaults: dict[str, Param],
    ledger: Ledger,
    event: ev.Extended,
    *,
    is_repeat: bool,
) -> ev.Extended:
    """An extension that is asked for again adds only the trials that have been discarded."""
    defaults, new = {**defaults, **event.defaults}, []
    known, discarded = set[Hashable](), set[Hashable]()
    (ledger := copy.copy(ledger)).learn_defaults(event.defaults_of)
    others = _other_defaults(trials, defaults, ledger)
    for number, trial in enumerate(trials):
        params = submitted.params(number, trial.drawn)
        key = setting_key(params, defaults | others.get(number, {})), _origin(trial.drawn)
        (discarded if trial.status is Status.DISCARDED else known).add(key)
    for drawn in event.trials:
        key = setting_key(drawn, defaults), _origin(drawn)
        if key not in known and (key in discarded or not is_repeat):
            known.add(key)
            new.append(drawn)
    return replace(event, trials=new, first=len(trials))


def _origin(drawn: Drawn | None) -> Hashable:
    return (parent := parent_of(drawn)) and (parent.trial, parent.attempt)


def _other_defaults(
    trials: Sequence[TrialState], usual: dict[str, Param], ledger: Ledger
) -> dict[int, dict[str, Param]]:
    """Return, by trial, the defaults that it really had where those are not the usual ones."""
    found: dict[int, dict[str, Param]] = {}
    for number, trial in enumerate(trials if usual else ()):
        if attempt := trial.current:
            own = attempt.end.defaults if attempt.end else {}
            for name, value in usual.items():
                key = name.replace("-", "_")
                text = own.get(key) or ledger.defaults.get(attempt.start.version, {}).get(key)
                if text and value_key(had := of_literal(text)) != value_key(value):
                    found.setdefault(number, {})[name] = had
    return found
