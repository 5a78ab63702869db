"""What `keep_best` takes from a run, and what is said of a trial that it has taken."""

from __future__ import annotations

from . import events as ev
from . import lineage
from .errors import ExpmanError
from .spec import RunSpec
from .standings import Standings, out_of_reach
from .state import RunState, TrialState
from .status import Status


def check(spec: RunSpec, keep_best: object) -> None:
    if keep_best is None:
        return
    if isinstance(keep_best, bool) or not isinstance(keep_best, int) or keep_best < 1:
        raise ExpmanError(
            f"keep_best={keep_best!r} is wrong. Give how many of the best settings to keep, such as 3."
        )
    if not spec.objectives:
        raise ExpmanError(
            "keep_best needs an objective to tell which trials are best. "
            "Name a metric, as in --maximize val_acc, when you submit the run or with `rank`."
        )


def due(standings: Standings, keep_best: int) -> list[int]:
    """Return the trials whose outputs, files and checkpoints can go now, unless an evaluation needs them."""
    state = standings.state
    beaten = {number for setting in out_of_reach(standings, keep_best) for number in setting.trials}
    awaited = lineage.awaited(state)
    return [
        number
        for number, trial in enumerate(state.trials)
        if (number in beaten or trial.status is Status.DISCARDED) and number not in awaited
        if has_saved(trial) and not state.was_thinned(number)
    ]


def has_saved(trial: TrialState) -> bool:
    ends = (end for _, end in trial.attempts if end)
    return bool(trial.current) and any(
        end.output == "file" or end.checkpoint or end.wrote or "files" in end.sizes for end in ends
    )


def record(state: RunState, numbers: list[int], keep_best: int) -> ev.Thinned:
    last = [[number, state.trials[number].next_attempt - 1] for number in numbers]
    return ev.Thinned(trials=last, keep_best=keep_best)


def to_delete(state: RunState) -> dict[int, tuple[int, int]]:
    """Return each thinned trial that has not begun again, with its last attempt and its restarts."""
    return {
        number: (attempt, state.trials[number].latest.restarts)
        for number, (attempt, _) in state.thinned.items()
        if state.was_thinned(number) and state.trials[number].next_attempt == attempt + 1
    }


def gone(state: RunState, number: int, run_id: str) -> ExpmanError:
    return ExpmanError(
        f"keep_best={state.thinned[number].keep_best} has deleted the output, files and checkpoints of {run_id}:{number}, "
        "as it was not among the best. Restart the trial to make them again."
    )
