"""What a search starts from: the results of earlier runs, and first guesses."""

from __future__ import annotations

import math
import random
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ...model.errors import ExpmanError, suggest
from ...model.manifest import Manifest
from ...model.names import parse_id
from ...model.spec import Drawn, Param, RunSpec, note_in, of_literal, value_key, with_notes
from ...model.standings import for_search, rungs_of
from ...model.status import WITH_RESULT
from ...model.units import plural
from ...parameters import labels, values
from ...parameters.combinations import Space
from ...search import sampling
from ...store import rows
from ...store.project import Project
from ...store.run_folder import RunFolder
from ..sync.refresh import refresh

_SEED = "seed"
_PROBES = 100  # draws of what a guess leaves open


def applied(
    project: Project, spec: RunSpec, given: Sequence[str | Mapping[str, Any]], manifest: Manifest
) -> tuple[RunSpec, list[str]]:
    """Return the spec with what it starts from, and warnings."""
    if not given:
        return replace(spec, guesses=_usual(spec, manifest)), []
    if not spec.is_search:
        raise ExpmanError(
            f"start_from is for a search, and this is a {spec.strategy}. To add trials to an earlier run, extend that."
        )
    space, texts, guesses, trials, warnings = Space(spec), [], [], [], list[str]()
    for one in given:
        if isinstance(one, str) and "=" not in one:
            if (run := project.run(parse_id(one))).id not in texts:
                texts.append(run.id)
                trials += _results(run, spec, space, _defaults(manifest), warnings)
        else:
            guesses.append(guess := _guess(one, spec, space))
            texts.append(shlex.join(f"{name}={labels.as_typed(v)}" for name, v in guess.items()))
    earlier = {"objectives": [*map(asdict, spec.objectives)], "trials": trials} if trials else {}
    spec = replace(spec, start_from=texts, guesses=guesses, earlier=earlier)
    if not sampling.most_trials(spec):
        raise ExpmanError(
            "The runs in start_from have tried every combination of this search. Give it more values."
        )
    return spec, warnings


def _guess(given: str | Mapping[str, Any], spec: RunSpec, space: Space) -> Drawn:
    if isinstance(given, str):
        typed = values.parse_params(shlex.split(given), None)
        if several := [name for name, own in typed.items() if len(own) != 1]:
            raise ExpmanError(
                f"A first guess has one value of {several[0]}. Give each guess apart."
            )
        given = {name: own[0] for name, own in typed.items()}
    guess: Drawn = {}
    for name, value in given.items():
        (param,) = labels.encode(name, [value], [])
        if name not in spec.grid and not spec.suggests:
            raise ExpmanError(
                f"start_from has {name!r}, which is no parameter of the search.{suggest(name, spec.grid)}"
            )
        if not (own := space.among(name, param) if name in spec.grid else [param]):
            raise ExpmanError(
                f"start_from has {name}={labels.as_typed(param)}, which is outside the search: "
                f"{name}={','.join(map(labels.as_typed, spec.grid[name]))}. Change one of the two."
            )
        guess[name] = own[0]
    if not _is_allowed(guess, space):
        raise ExpmanError(
            f"`where` or `only_if` leaves out the first guess {dict(given)}. Change one of the two."
        )
    return guess


def _is_allowed(guess: Drawn, space: Space) -> bool:
    source, named = random.Random(0), guess.keys() & space.choices.keys()
    draws = (space.draw(source, guess) for _ in range(_PROBES))
    return any(space.allows(drawn) and drawn.keys() >= named for drawn in draws)


def _usual(spec: RunSpec, manifest: Manifest) -> list[Drawn]:
    """A Bayesian search first tries those of the function's defaults that lie inside it."""
    if spec.strategy != "bayes":
        return []
    space, defaults = Space(spec), _defaults(manifest)
    guess = {
        name: own
        for name in space.choices
        if (key := name.replace("-", "_")) in defaults
        for own in space.among(name, defaults[key])
    }
    return [guess] if guess and _is_allowed(guess, space) else []


def _defaults(manifest: Manifest) -> dict[str, Param]:
    return {name: of_literal(text) for name, text in manifest.parameters.items() if text}


def _results(
    run: RunFolder, spec: RunSpec, space: Space, defaults: dict[str, Param], warnings: list[str]
) -> list[list[Any]]:
    snapshot = refresh(run) if run.snapshot().state.live else run.snapshot()
    if (theirs := snapshot.spec.objectives) != spec.objectives:
        raise ExpmanError(
            f"The search cannot start from {run.id}, which has {_goals(snapshot.spec)}, as this one has {_goals(spec)}. "
            f"Give both the same, with `expman rank {shlex.quote(run.id)}`."
        )
    known, states = rows.rows(run, snapshot), snapshot.state.trials
    rungs = rungs_of(run.read_events() if theirs == run.submitted.objectives else ())
    scores = [for_search(o, states, [row.score(o) for row in known], rungs) for o in theirs]
    # A failure may have been the fault of the code, or of the cluster.
    ended = [number for number, trial in enumerate(states) if trial.status in WITH_RESULT]
    found = []
    for number in ended:
        own = [column[number] for column in scores]
        attempt = states[number].current
        had = _defaults(run.manifest(attempt.start.version)) if attempt else {}
        params = snapshot.spec.params(number, drawn := states[number].drawn)
        inside = _inside(params, note_in(drawn, "suggested") or {}, had, spec, space, defaults)
        if inside is not None:
            found.append(
                [inside, *(s if s is not None and math.isfinite(s) else None for s in own)]
            )
    why = "lie outside its space, or have other values of what it keeps constant"
    if not found:
        raise ExpmanError(
            f"The search cannot start from {run.id}: its trials have no result, {why}."
        )
    if left_out := len(ended) - len(found):
        warnings.append(
            f"The search leaves out {plural(left_out, 'trial')} of {run.id}, which {why}."
        )
    return found


def _inside(
    params: dict[str, Param],
    suggested: dict[str, Any],
    had: dict[str, Param],
    spec: RunSpec,
    space: Space,
    defaults: dict[str, Param],
) -> Drawn | None:
    """Return an earlier trial as this search would have drawn it. `had` are its function's defaults."""
    for name in params.keys() - {*spec.grid, *suggested, _SEED}:
        usual = defaults.get(name.replace("-", "_"), {"show": "none"})
        if value_key(params[name]) != value_key(usual):
            return None
    every = {**{n: had[key] for n in spec.grid if (key := n.replace("-", "_")) in had}, **params}
    if _SEED not in spec.swept and _SEED in spec.grid:
        every[_SEED] = spec.grid[_SEED][0]
    named = {name: every[name] for name in spec.grid if name in every}
    if not named.keys() >= spec.grid.keys() - spec.only_if.keys():
        return None
    drawn = space.own(with_notes(space.kept(named), whole=True))
    return with_notes(drawn, suggested=suggested) if drawn is not None and suggested else drawn


def _goals(spec: RunSpec) -> str:
    goals = (f"{'maximize' if o.maximize else 'minimize'} {o.label}" for o in spec.objectives)
    return f"the objective {text}" if (text := " and ".join(goals)) else "no objective"
