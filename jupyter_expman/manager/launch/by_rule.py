"""Checks the conditions of `resources` against a run's trials, before any is queued."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ...model import events as ev
from ...model.manifest import Manifest
from ...model.scored import ruled_by
from ...model.spec import MAX_TRIALS, Drawn, Param, RunSpec, of_literal
from ...model.state import RunState
from ...parameters import rules
from ...search import sampling
from ...store.run_folder import RunFolder

_SAMPLE = 500  # of a search's trials


class Sorted(NamedTuple):
    rules: list[rules.Stored]
    trials: list[int]  # at most, that meet no rule, and then each
    warnings: list[str]


def _names(
    spec: RunSpec, state: RunState, manifest: Manifest
) -> tuple[dict[str, list[Param]], dict[str, Param]]:
    """Return the values and the defaults of the parameters that a condition can name."""
    values = {name: spec.values(name) for name in spec.names if spec.values(name)}
    texts = {**state.seen_defaults, **manifest.parameters}
    return values, {name: of_literal(text) for name, text in texts.items() if text}


def sort(
    conditions: Iterable[str],
    spec: RunSpec,
    state: RunState,
    manifest: Manifest,
    trials: int,
    scored: RunFolder | None = None,
) -> Sorted:
    """`state` has the trials that are to run as its queue. The rest of `trials` are yet to come.

    The conditions of an evaluation name the parameters of the run that is `scored`.
    """
    if not conditions:
        return Sorted([], [trials], [])
    spec = state.spec_now(spec)
    values, defaults = _names(spec, state, manifest)
    if scored:
        now = scored.snapshot()
        theirs, defaults = _names(now.spec, now.state, scored.manifest(now.state.versions or 1))
        values = theirs | values
    stored = [rules.stored(text, values, defaults) for text in conditions]
    judge, counts = rules.Rules(stored), [0] * (len(stored) + 1)
    for number in state.queued:
        counts[judge.met_by(ruled_by(spec, number, state.trials[number].drawn))] += 1
    if scored:
        return Sorted(stored, [count + trials - len(state.queued) for count in counts], [])
    if spec.is_search and (to_draw := trials - len(state.queued)) > 0:
        plain = replace(spec, strategy="random", suggests=False)
        is_drawn_now = spec.strategy == "random" and trials < MAX_TRIALS
        count = max(_SAMPLE, (len(state.trials) + to_draw) * is_drawn_now)
        met = {judge.met_by(plain.params(0, d)) for d in sampling.suggest(plain, [], count)}
        counts = [count + to_draw * (rule in met) for rule, count in enumerate(counts)]
    warnings = [
        f"No trial meets the condition {rule['where']!r} of resources."
        for rule, count in zip(stored, counts[1:], strict=True)
        if not count and not state.launch
    ]
    return Sorted(stored, counts, warnings)


def check_added(launch: ev.Launched, trials: Iterable[Drawn]) -> None:
    judge = rules.Rules(launch.rules)
    for params in trials:
        judge.met_by(params)
