"""The user, on a login node: submits the run, and refreshes it as `control.dead_runs` decides."""

from jupyter_expman.clusters.schedulers.base import SchedulerError
from jupyter_expman.control import dead_runs, following
from jupyter_expman.manager.launch import first_jobs
from jupyter_expman.model import events as ev
from jupyter_expman.model.state import RunState

from .world import Host


class User:
    """It is also the `Scene` of its refreshes."""

    place = "the job folder"

    def __init__(self, world):
        self._world, self.host = world, Host(world, "login")
        self.shown = self._sight = None
        self._seen_at, self._verdicts = 0.0, {}

    def submit(self):
        world, launch = self._world, self._world.launch
        world.disk.chapter.append(launch)

        def add(role, count=1, after="", size=""):
            ids = world.scheduler.submit(role, count, after, size)
            ids = [] if isinstance(ids, SchedulerError) else ids
            world.disk.chapter += [
                ev.JobSubmitted(job_id=id, role=role, after=after, size=size) for id in ids
            ]
            return ids

        state = RunState(world.spec.size).after([launch])
        orders = first_jobs.missing(world.spec, state, launch, {}, launch.pool)
        if world.followed:
            orders = [first_jobs.sleepers(launch, world.followed.jobs, 1)]
            world.followed.tell(following.progress(state, launch, 0, 0), self.host)
        before = [id for o in orders for id in add("worker", len(o.slots), o.after, o.size)]
        if launch.has_driver_job and not world.followed:
            add("driver")
        for _ in range(first_jobs.successors(launch)):
            before = before and add("worker", after=before[0], size=orders[0].size)

    def scale(self, pool):
        disk = self._world.disk
        request = ev.Scaled(pool=pool, request=f"scale {len(disk.requests)}")
        disk.requests.append(disk.written(request, self.host))

    def refresh(self):
        world = self._world
        if world.scheduler.is_down:
            return
        jobs, events = world.scheduler.listing(), world.disk.journal(self.host)[0]
        state = RunState(world.spec.size).after(events)
        if world.disk.last_chapter:
            state = state.after(world.disk.last_chapter)
            state = state.after(dead_runs.unreported_ends(self, state, range(len(state.trials))))
        elif state.live:
            contact = None if any(job.live for job in jobs) else world.disk.sighting(self.host)
            if (sight := ([(j.id, j.state) for j in jobs if j.live], contact)) != self._sight:
                self._sight, self._seen_at = sight, world.now
            before = self._verdicts.get(len(events), [])
            unchanged_s = world.now - self._seen_at
            verdict = dead_runs.judge(self, state, world.launch, jobs, unchanged_s, before)
            self._verdicts = {len(events): verdict.events}
            world.scheduler.cancel(verdict.leftovers)
            state = state.after(verdict.events)
            if verdict.is_final:
                world.disk.last_chapter = verdict.events
        world.say("refresh", (state.status, state.reason))
        self.shown = state
        world.referee.note_shown(state)

    def may_lag(self):
        return bool(self._world.site.lag_s)

    def is_elsewhere(self):
        return False

    def exit_record(self, trial, attempt):
        return self._world.disk.traces(trial, attempt, self.host).end

    def requests(self, known):
        return self._world.disk.unread_requests(known, self.host)

    def fates(self, listed, names):
        return [job for job in self._world.scheduler.listing(names) if job.id in names]

    def log(self, role, job_id, lines=None):
        return "" if self._world.scheduler.entries[job_id].copy else None

    def folder_fault(self):
        return None
