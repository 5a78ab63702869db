"""The search for a function that names its own space, by `trial.suggest_*`.

The driver proposes a value for each parameter that any trial has asked for. A trial takes those
that its own path through the code needs.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from typing import Any

from ..log import logger
from ..model.spec import Drawn, RunSpec, Scalar, note_in, shown, with_notes
from ..parameters import ranges
from ..parameters.combinations import Space
from ..parameters.labels import identity
from . import bayes


def next_trials(
    spec: RunSpec, tried: Sequence[bayes.Tried], count: int, guesses: Sequence[Drawn]
) -> list[Drawn]:
    space, found = Space(spec), []
    has_ended = any(t.score is not None and t.score == t.score for t in tried)
    if has_ended and not space.choices and not any(note_in(t.drawn, "suggested") for t in tried):
        return []  # it suggests nothing after all
    for number in range(len(tried), len(tried) + count):
        source = random.Random(f"{spec.seed}:{number}")
        guess = next(iter(guesses[number - len(tried) :]), {})
        guessed = [space.draw(source, guess)] if guess else []
        drawn = next(filter(space.allows, itertools.chain(guessed, space.candidates(source))))
        proposed = {name: shown(value) for name, value in guess.items() if name not in spec.grid}
        if spec.strategy == "bayes" and not guess:
            proposed = _proposed(spec, tried, source)
        found.append(with_notes(drawn, proposed=proposed) if proposed else drawn)
    return found


def _proposed(
    spec: RunSpec, tried: Sequence[bayes.Tried], source: random.Random
) -> dict[str, Scalar]:
    told = bayes.results(spec, tried, source)
    asked = [note_in(drawn, "suggested") or {} for drawn, losses in told if losses]
    if not (known := _widest(asked)):
        return {}
    distributions = {name: _distribution(within) for name, within in known.items()}
    results = []
    for drawn, losses in told:
        values = {n: record["value"] for n, record in (note_in(drawn, "suggested") or {}).items()}
        # What was fixed by hand counts too. Of a running trial, only the proposal is known.
        values = {**drawn, **(values or (not losses and note_in(drawn, "proposed")) or {})}
        kept = {
            name: ranges.place_of(value, known[name]["choices"])
            if "choices" in known[name]
            else value
            for name, value in values.items()
            if name in known and ranges.holds(known[name], value)
        }
        results.append((kept, {name: distributions[name] for name in kept}, losses))
    is_conditional = any(
        kept.keys() != known.keys() for kept, _, losses in results if losses and kept
    )
    results = [result for result in results if result[0]]
    places = _ask(
        results, distributions, source, bayes.suits_gaussian_process(told) and not is_conditional
    )
    return {n: known[n]["choices"][v] if "choices" in known[n] else v for n, v in places.items()}


def _ask(
    results: list[Any], distributions: dict[str, Any], source: random.Random, with_gp: bool
) -> dict[str, Any]:
    samplers, seed = bayes.optuna_module().samplers, source.getrandbits(32)
    if with_gp:
        try:
            study = bayes.study_of(samplers.GPSampler(seed=seed, n_startup_trials=1), results)
            places = dict(study.ask(distributions).params)
            if all(places != values for values, _, _ in results):
                return places
        except Exception:  # a fit can fail on its numbers, which must not end the search
            logger.exception("Could not fit the Gaussian process, so TPE chooses this trial.")
    # In groups, TPE models the parameters of each branch by the trials that took it.
    sampler = samplers.TPESampler(
        seed=seed, n_startup_trials=1, multivariate=True, group=True, constant_liar=True
    )
    return dict(bayes.study_of(sampler, results).ask(distributions).params)


def _widest(asked: list[dict[str, ranges.Range]]) -> dict[str, ranges.Range]:
    """A range can depend on another parameter. Return for each name one that has room for all."""
    found: dict[str, ranges.Range] = {}
    for name, new in (pair for one in asked for pair in one.items()):
        old = found.get(name, new)
        if "choices" in old and "choices" in new:
            both = {identity(choice): choice for choice in (*old["choices"], *new["choices"])}
            found[name] = {"choices": list(both.values())}
        elif (
            "low" in old
            and "low" in new
            and isinstance(old["low"], int) == isinstance(new["low"], int)
        ):
            is_alike = (old["low"], old["step"]) == (new["low"], new["step"])
            found[name] = {
                "low": min(old["low"], new["low"]),
                "high": max(old["high"], new["high"]),
                "step": old["step"] if is_alike else None,
                "log": old["log"] and new["log"],
            }
    return found


def _distribution(within: ranges.Range) -> Any:
    distributions = bayes.optuna_module().distributions
    if "choices" in within:
        return distributions.CategoricalDistribution(range(len(within["choices"])))
    low, high, step, log = (within[key] for key in ("low", "high", "step", "log"))
    if step:  # Optuna warns of a step that does not lead to the upper end
        last = low + step * int((high - low) / step + 1e-8)
        high = min(high, last if isinstance(last, int) else float(f"{last:.12g}"))
    if isinstance(low, int):
        return distributions.IntDistribution(low, high, log=log, step=step or 1)
    return distributions.FloatDistribution(low, high, log=log, step=step)
