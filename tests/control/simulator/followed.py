"""Makes the run an evaluation. The run that it follows is a script of results, with a real `Waker`."""

from dataclasses import replace
from types import SimpleNamespace

from jupyter_expman.clusters.schedulers.base import JobState
from jupyter_expman.control import effects as fx
from jupyter_expman.control import following
from jupyter_expman.control.steps import Answer, Now, Step
from jupyter_expman.model import events as ev
from jupyter_expman.model import scored
from jupyter_expman.model.spec import with_notes
from jupyter_expman.model.state import RunState
from jupyter_expman.model.status import Status

from .world import Host

_IDLE_S = 130  # which has room for a dead run's last results to show
_LATE_S = 1200  # the longest sleep, and a wait in the queue


class Followed:
    def __init__(self, world):
        self._world, rng, self._host = world, world.rng, Host(world, "followed")
        world.launch = replace(
            world.launch, follows={"run": "train/1", "skips": {}}, time=0, confirm=0
        )
        world.spec = replace(world.spec, grid={scored.SCORED: [0]}, rows=[])
        self.results, self.end, self.jobs, self.progress = [], None, ["1"], None
        self._step, self._is_dead = Step(Now(0, 0)), False
        self._state, self._news = RunState(0), SimpleNamespace(evaluations=[])
        queue = SimpleNamespace(state=self._state, launch=world.launch)
        self._waker = following.Waker(self._step, queue, self._news)
        self._busy_at, self._unscored_since = {}, 0
        at = 0
        for _ in range(rng.randint(0, len(world.work_s))):
            world.after(at := at + rng.choice([0, 5, 60, 2000]) * rng.random(), self._finish)
        world.after(at := at + rng.choice([1, 3000]), self._end, rng.random() < 0.3)
        world.after(at * rng.random(), self._change_jobs)
        self.ends_at = at
        self._drive()

    def _finish(self):
        self._state.results += 1
        self.results.append(self._world.disk.written(len(self.results), self._host))

    def _change_jobs(self):
        self.jobs = ["2"] * bool(self.jobs)
        self._world.scheduler.reconsider()

    def _end(self, dies):
        self.jobs, self._is_dead = [], dies
        self.end = self._world.disk.written(None, self._host)
        self._world.scheduler.reconsider()

    def _drive(self):
        world, step = self._world, self._step
        if self.end:
            return
        step.begin(Now(world.now, world.now))
        if self.progress and world.disk.shows(self.progress, self._host):
            self._news.evaluations = [self.progress.value]
        self._waker.tend()
        for question in step.end():
            world.scheduler.call(
                self._host, lambda said, q=question: step.take(Answer(q, said)), self._release
            )
        world.after(10, self._drive)

    def _release(self):
        waiting = self._world.scheduler.having(JobState.PENDING)
        for entry in (sleepers := [e for e in waiting if f"-after{ev.AFTER_RUN}-" in e.name]):
            entry.after = ""
        self._world.scheduler.reconsider()
        return bool(sleepers)

    def tell(self, progress, host):
        self.progress = self._world.disk.written(progress, host)

    def look(self, question, host):
        world = self._world
        seen = [one.value for one in self.results if world.disk.shows(one, host)]
        trials = [
            with_notes({scored.SCORED: n}, source={"params": {"n": n}, "end": {"attempt": 1}})
            for n in seen
            if str(n) not in question.taken
        ]
        is_over = self.end and not self._is_dead and world.disk.shows(self.end, host)
        is_answered = question.with_jobs and not (world.scheduler.is_down or host.is_cut)
        jobs = list(self.jobs) if is_answered else None
        may_lag = bool(world.site.lag_s)
        return fx.RunSight(trials, len(seen), not is_over, bool(is_over), jobs, 20, may_lag)

    def check(self):
        world, referee = self._world, self._world.referee
        state, calm_at = referee.state, referee.calm_at
        for copy in world.copies:
            if state.queued or state.running or copy not in self._busy_at:
                self._busy_at[copy] = world.now
            is_idle = world.now > max(self._busy_at[copy], referee.troubled_until) + _IDLE_S
            world.require(not is_idle, f"the job {copy.name} idles while the run trains")
        if state.is_following and not (state.queued or state.running):
            for result in self.results[len(state.trials) :][:1]:
                since = max(result.time, calm_at, self._unscored_since)
                world.require(world.now < since + _LATE_S, "a result is not taken")
        else:
            self._unscored_since = world.now

    def check_end(self, shown):
        if shown.status is Status.COMPLETE and not (shown.search_end and shown.search_end.is_spent):
            taken = [trial.drawn[scored.SCORED] for trial in shown.trials]
            is_whole = self.end and taken == list(range(len(self.results)))
            self._world.require(is_whole, "a result is not scored once")
