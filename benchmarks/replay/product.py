"""The product's own search: the driver's sampling and pruning, told what a worker would tell it."""

from __future__ import annotations

from jupyter_expman.control.pruning import Judge
from jupyter_expman.control.search import question
from jupyter_expman.model import events as ev
from jupyter_expman.model.spec import Objective, RunSpec
from jupyter_expman.model.state import RunState
from jupyter_expman.model.status import Cause, Status
from jupyter_expman.parameters.distributions import Distribution
from jupyter_expman.search.pruning import next_rung
from jupyter_expman.search.sampling import suggest

from .tasks import Params, Point, Range, Task


def _distribution(within: Range) -> Distribution:
    kind = "loguniform" if within.log else "randint" if isinstance(within.low, int) else "uniform"
    return Distribution(kind, within.low, within.high)


class Expman:
    def __init__(self, task: Task, seed: int, prune: str = "auto") -> None:
        self._spec = RunSpec(
            uid="replay",
            created=0,
            function=task.name,
            grid={name: [_distribution(within).stored()] for name, within in task.space.items()},
            seed=seed,
            objective=Objective("loss", maximize=False),
            strategy="bayes",
            prune=prune,
        )
        self._state, self._judge = RunState(0), Judge(self._spec)

    def _record(self, event: ev.Event) -> None:
        self._state.apply(event)
        self._judge.learn(event)

    def ask(self) -> Params:
        asked = question(self._spec, self._state, self._judge.rungs)
        (drawn,), number = suggest(asked.spec, asked.tried, 1), len(self._state.trials)
        self._record(ev.Suggested(first=number, trials=[drawn]))
        self._record(ev.AttemptStarted(trial=number, attempt=1, version=1, job_id="1", host=""))
        return drawn

    def prunes(self, trial: int, points: int, point: Point) -> bool:
        if next_rung(self._spec.prune, points - 1) != points:
            return False
        self._record(
            judged := ev.Judged(trial=trial, points=points, score=point.loss, step=point.step)
        )
        return bool(self._judge.why_pruned(judged))

    def tell(self, trial: int, points: int, last: Point, is_pruned: bool) -> None:
        self._record(
            ev.AttemptEnded(
                trial=trial,
                attempt=1,
                status=Status.STOPPED if is_pruned else Status.COMPLETE,
                cause=Cause.PRUNED if is_pruned else "",
                metrics={"loss": [last.loss] * 3},  # only the last counts for this objective
                judged_points=points,
                judged_step=last.step,
            )
        )
