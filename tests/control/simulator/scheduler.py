"""A batch scheduler: a queue with dependencies and limits, which is slow to notice a lost node."""

from dataclasses import dataclass

from jupyter_expman.clusters.schedulers.base import Job, JobState, SchedulerError
from jupyter_expman.model import events as ev

KILL_WAIT_S = 30.0
_NO_ANSWER = "squeue did not answer within 60 s."


@dataclass(eq=False)
class Entry:
    id: str
    name: str
    after: str
    ready_at: float
    state: JobState = JobState.PENDING
    copy: object = None  # the latest that it has started
    fate: JobState | None = None  # while it is ending; PENDING if it is requeued
    ended_at: float = 0.0

    @property
    def is_live(self):
        return self.state in (JobState.PENDING, JobState.RUNNING, JobState.ENDING)


class Scheduler:
    def __init__(self, world, start_copy):
        self._world, self._site, self._start_copy = world, world.site, start_copy
        self.entries = {}
        self.down_until = self.full_until = self.mute_until = -1e9

    def having(self, *states):
        return [entry for entry in self.entries.values() if entry.state in states]

    @property
    def live(self):
        return [entry for entry in self.entries.values() if entry.is_live]

    @property
    def is_down(self):
        return self._world.now < self.down_until

    # What its users do.

    def call(self, host, then, action, *arguments):
        """The answer is that of a moment between the call and its return."""
        world = self._world

        def serve():
            if self.is_down or host.is_cut:
                world.after(world.rng.choice([1, 10, 60]), then, SchedulerError(_NO_ANSWER))
                return
            answer = action(*arguments)
            if world.now < self.mute_until:  # it has acted all the same
                world.after(60, then, SchedulerError(_NO_ANSWER))
            else:
                world.after(world.rng.uniform(0.02, 0.5), then, answer)

        world.after(world.rng.uniform(0.02, self._site.answers_s), serve)

    def submit(self, role, count=1, after="", size=""):
        world, room = self._world, self._site.submit_limit - len(self.live)
        if room <= 0 or world.now < self.full_until:
            world.referee.note_refusal()
            return SchedulerError("sbatch failed: QOSMaxSubmitJobPerUserLimit")
        ids = [str(100 + len(self.entries) + n) for n in range(min(count, room))]
        for id in ids:
            wait_s = self._site.queue_wait_s * world.rng.random()
            name = world.launch.sized(size).job_name(role, after=after)
            self.entries[id] = Entry(id, name, after, world.now + wait_s)
            world.after(wait_s + 0.1, self._schedule)
        world.referee.check_queue()
        world.say("scheduler", f"queues {ids} of size {size!r} after {after!r}")
        return ids

    def listing(self, names=()):
        """With `names`, also the jobs that it has forgotten."""
        now, found = self._world.now, {}
        for entry in self.entries.values():
            if entry.is_live or now < entry.ended_at + self._site.remembers_s:
                left_s = entry.copy.ends - now if entry.state is JobState.RUNNING else None
                found[entry.id] = Job(entry.id, entry.name, entry.state, "", left_s)
        gone = [Job(id, names[id], JobState.GONE) for id in names if id not in found]
        return [*found.values(), *gone]

    def cancel(self, ids):
        for entry in (self.entries[id] for id in ids):
            if entry.state is JobState.PENDING:
                self._end(entry, JobState.CANCELED)
            elif entry.is_live:
                self.terminate(entry, JobState.CANCELED)

    # What it does by itself.

    def reconsider(self):
        self._world.after(0.1, self._schedule)

    def _is_live(self, id):
        return self.entries[id].is_live if id in self.entries else id in self._world.followed.jobs

    def _schedule(self):
        world = self._world
        if self.is_down:
            return world.after(self.down_until - world.now + 0.1, self._schedule)
        for entry in self.having(JobState.PENDING):
            is_free = not any(map(self._is_live, ev.awaited(entry.after)))
            has_room = len(self.having(JobState.RUNNING, JobState.ENDING)) < self._site.slots
            if is_free and has_room and world.now >= entry.ready_at:
                entry.state, entry.copy = JobState.RUNNING, self._start_copy(entry)
                world.say("scheduler", f"starts {entry.copy.name}")
                late_s = entry.copy.ends - world.now + world.rng.uniform(0, 30)
                world.after(late_s, self._time_out, entry, entry.copy)
        return None

    def _time_out(self, entry, copy):
        if entry.copy is copy and entry.state is JobState.RUNNING:
            self.terminate(entry, JobState.TIMEOUT)

    def terminate(self, entry, fate):
        self._world.say("scheduler", f"ends {entry.id}: {fate.name}")
        entry.state, entry.fate, copy = JobState.ENDING, fate, entry.copy
        if not copy.host.is_cut:
            copy.terminate()
        self._world.after(KILL_WAIT_S, self._kill, copy)

    def _kill(self, copy):
        if copy.is_alive and copy.host.is_cut:
            self._world.after(copy.host.cut_until - self._world.now + 1, self._kill, copy)
        elif copy.is_alive:
            copy.die(JobState.FAILED)

    def exited(self, entry, copy, state):
        """Its node tells of a copy's end as soon as it can."""
        world = self._world
        if entry.copy is not copy or entry.state not in (JobState.RUNNING, JobState.ENDING):
            return
        if copy.host.is_cut or self.is_down:
            wait_s = max(copy.host.cut_until, self.down_until) - world.now
            world.after(wait_s + 0.1, self.exited, entry, copy, state)
        else:
            self._end(entry, entry.fate or state)

    def miss(self, entry):
        """The job's node has gone silent."""
        self._world.after(self._site.notices_s, self._give_up, entry, entry.copy)

    def _give_up(self, entry, copy):
        is_its = entry.copy is copy and entry.state in (JobState.RUNNING, JobState.ENDING)
        if is_its and copy.host.is_cut and self.is_down:
            self._world.after(5, self._give_up, entry, copy)
        elif is_its and copy.host.is_cut:
            is_requeued = self._site.requeues and entry.fate in (None, JobState.PENDING)
            lost = JobState.PENDING if is_requeued else JobState.NODE_FAILED
            self._end(entry, entry.fate or lost)
            self._kill(copy) if not copy.is_alive else self._world.after(20, self._kill, copy)

    def _end(self, entry, state):
        world = self._world
        world.say("scheduler", f"{entry.id} is {state.name}")
        if entry.state is not JobState.PENDING:
            world.referee.note_loss()
        entry.state, entry.fate, entry.ended_at = state, None, world.now
        entry.ready_at = world.now + 5
        world.after(world.rng.uniform(0.1, 2), self._schedule)
        world.after(5.1, self._schedule)
