"""The sweep that a run has become, by its extensions and its discarded trials."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace

from ...model.errors import ExpmanError
from ...model.spec import MAX_TRIALS, Drawn, Param, RunSpec, original, setting_key, value_key
from ...model.status import Status
from ...parameters import grid, labels
from ...store.run_folder import Snapshot


def as_it_ran(snapshot: Snapshot) -> RunSpec:
    """Return a spec that names the run's trials again. A search stays as it was submitted.

    It is a grid if the trials are one, and else a table. A value goes if all its trials are discarded.
    """
    spec, trials = snapshot.spec, snapshot.state.trials
    first = replace(spec, added={}, varied=[], defaults={}, other_defaults={})
    swept = [n for n, trial in enumerate(trials) if original(trial.drawn) is None]
    counted = [n for n in swept if trials[n].status is not Status.DISCARDED] or swept
    if spec.is_search or counted == [*range(first.size)]:
        return first

    def given(number: int) -> Drawn:
        defaults = {**spec.defaults, **spec.other_defaults.get(number, {})}
        filled = {name: value for name, value in defaults.items() if name not in spec.only_if}
        return filled | spec.arguments(number, trials[number].drawn)

    rows = {number: given(number) for number in swept}
    kept = [rows[number] for number in counted]
    had: dict[str, dict[Hashable, Param]] = {name: {} for name in spec.names}
    for row in kept:
        for name, value in row.items():
            had.setdefault(name, {}).setdefault(value_key(value), value)
    had = {name: own for name, own in had.items() if own}
    if spec.strategy == "grid" and (whole := _as_grid(first, had)):
        named = {setting_key(whole.arguments(n, None), {}) for n in range(whole.size)}
        needed, ran = ({setting_key(row, {}) for row in own} for own in (kept, rows.values()))
        if needed <= named <= ran:
            return whole
    places = {name: {key: n for n, key in enumerate(own)} for name, own in had.items()}
    return replace(
        first,
        strategy="table",
        grid={name: [*own.values()] for name, own in had.items()},
        rows=[[places[n][value_key(row[n])] if n in row else None for n in had] for row in kept],
        where="",
        only_if={},
    )


def _as_grid(first: RunSpec, had: dict[str, dict[Hashable, Param]]) -> RunSpec | None:
    """A value that was submitted twice stays so."""
    values = {}
    for name, own in had.items():
        submitted = [v for v in first.grid.get(name, ()) if value_key(v) in own]
        keys = {*map(value_key, submitted)}
        values[name] = [*submitted, *(value for key, value in own.items() if key not in keys)]
    if math.prod(map(len, values.values())) > MAX_TRIALS and not (first.where or first.only_if):
        return None
    only_if = {name: test for name, test in first.only_if.items() if name in values}
    stored = {name: [*map(labels.Stored, own)] for name, own in values.items()}
    try:
        sweep = grid.build(stored, "grid", first.where, only_if=only_if)
    except ExpmanError:  # such as a condition that none of these values meets
        return None
    return replace(first, grid=values, rows=sweep.rows, only_if=only_if)
