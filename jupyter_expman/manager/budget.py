"""How far a launch may go, and the trials that can be drawn for it before it starts."""

from __future__ import annotations

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.spec import MAX_TRIALS, RunSpec
from ..model.state import RunState
from ..search import sampling
from ..search.space import Space
from .options import LaunchOptions


def max_trials(spec: RunSpec, options: LaunchOptions) -> int:
    """Return the number of trials up to which a driver draws. It is 0 unless this is a search."""
    if spec.is_search:
        if not options.max_trials and not options.max_time:
            raise ExpmanError(
                f"A {spec.strategy} search needs an end. Give max_trials or max_time, as in --max-trials 20."
            )
        return min(options.max_trials or MAX_TRIALS, Space(spec).size() or MAX_TRIALS)
    if options.max_trials and options.max_trials < spec.size:
        advice = f"To draw {options.max_trials:,} of them, add --strategy random."
        raise ExpmanError(
            f"The {spec.strategy} has {spec.size:,} trials, which is over max_trials. "
            + (advice if spec.strategy == "grid" else "Leave some rows out.")
        )
    return 0


def drawn_ahead(spec: RunSpec, launch: ev.Launched, state: RunState) -> list[ev.Event]:
    """A random search of a known size is drawn at once, so that its table is whole from the start."""
    wanted = launch.max_trials - len(state.trials)
    if spec.strategy != "random" or launch.max_time_s or wanted <= 0:
        return []
    tried = [sampling.Tried(trial.drawn, None, is_open=False) for trial in state.trials]
    drawn = sampling.suggest(spec, tried, wanted)
    return [ev.Suggested(first=len(tried), trials=drawn)] if drawn else []
