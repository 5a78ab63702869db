"""A job's workers. A trial is so many seconds of work, which its checkpoint carries along."""

import math
from dataclasses import dataclass, replace

from jupyter_expman.link import messages
from jupyter_expman.model import events as ev
from jupyter_expman.model.status import Status
from jupyter_expman.trial.stop_flags import Stop
from jupyter_expman.worker import exit_status


@dataclass(eq=False)
class Attempt:
    order: messages.Start
    home: int
    began: float
    saved_s: float  # of work, when it began


class Worker:
    def __init__(self, world, job, name):
        self._world, self.job, self.name = world, job, name
        self.attempt = self._ended = None
        self.is_alive, self.is_leaving, self.free_since = True, False, None
        world.after(world.rng.uniform(0.5, 3) * job.launch.ranks, self._become_ready)

    def _become_ready(self):
        if self.is_alive:
            self._report()

    def _report(self):
        self.free_since = self._world.now
        ended = self._ended and ev.to_dict(self._ended)
        report = messages.Report(
            self.name, 0, self.job.host.name, "", None, ended, self.is_leaving, ""
        )
        self.job.give(report)

    def obey(self, message):
        attempt = self.attempt
        if isinstance(message, messages.Start) and not attempt and not self.is_leaving:
            self._start(message)
        elif isinstance(message, messages.End) and attempt:
            if (message.trial, message.attempt) == (attempt.order.trial, attempt.order.attempt):
                self.end(attempt, exit_status.canceled())
        elif isinstance(message, messages.TimeLeft):
            self._watch_budget(attempt)
        elif isinstance(message, messages.Leave):
            fields = exit_status.preempted() if message.is_preempted else exit_status.canceled()
            self._leave(0, fields)

    def _watch_budget(self, attempt):
        launch, world = self.job.launch, self._world
        left_s = self.job.paid_until - world.now - launch.grace_s - launch.report_margin_s
        if attempt and attempt is self.attempt and left_s < math.inf:
            if left_s > 0:
                world.after(left_s + 0.01, self._watch_budget, attempt)
            else:
                world.after(0.5, self.end, attempt, exit_status.out_of_budget())

    def terminate(self):
        self._leave(self._world.rng.uniform(0.1, 8), exit_status.preempted())

    def lose_a_rank(self):
        """The leader ends the other ranks, reports, and leaves."""
        lost = exit_status.worker_lost(self.job.job.id, self.job.host.name, "was lost")
        self._leave(self._world.rng.uniform(0.1, 3), lost)

    def _leave(self, after_s, fields):
        self.is_leaving = True
        if self.attempt:
            self._world.after(after_s, self.end, self.attempt, fields)
        else:
            self._world.after(0.05, self.die)

    def _start(self, order):
        world, disk, key = self._world, self._world.disk, (order.trial, order.attempt)
        if key in disk.logs:  # a driver that was replaced has given it out too
            end = disk.traces(*key, self.job.host).end
            if not end or end.status is Status.CANCELED:
                fields = exit_status.not_started(FileExistsError(17, "File exists"))
                end = self._record(order, {**fields, "may_still_run": end is None})
            self._ended = end
            return self._report()
        if order.drawn and not world.followed:  # a rerun
            world.work_s += [0] * (order.trial + 1 - len(world.work_s))
            world.work_s[order.trial] = world.work_s[order.drawn["n"]]
        disk.logs[key] = disk.written(None, self.job.host)
        home = disk.homes[order.trial] = max(disk.homes.get(order.trial, 0), order.home)
        self.attempt = attempt = Attempt(order, home, world.now, disk.saved_s.get(order.trial, 0))
        self.free_since = None
        world.referee.note_start(attempt, self.job.job.size)
        self._watch_budget(attempt)
        work_s = world.work_s[order.trial] - attempt.saved_s
        launch, scores = self.job.launch, {"returned": {"loss": world.work_s[order.trial]}}
        scores |= {"output": "file"} if "keep_best" in launch.options else {}
        left_s = self.job.ends - world.now - launch.grace_s
        if world.needs_bytes and world.needs_bytes[order.trial] > launch.memory_bytes:
            full_s = max(0.5, min(work_s, left_s) / 2)
            world.after(full_s, self.end, attempt, exit_status.out_of_memory(launch))
        elif work_s <= left_s:
            world.after(work_s, self.end, attempt, exit_status.of_return(0, launch) | scores)
        else:
            fields = exit_status.of_return(Stop.WALLTIME, launch)
            world.after(max(1, left_s), self.end, attempt, fields)
        return None

    def _record(self, order, fields):
        time = self.job.host.clock().recorded
        return ev.AttemptEnded(time=time, trial=order.trial, attempt=order.attempt, **fields)

    def _stop(self, attempt):
        """It saves a checkpoint every five seconds."""
        world, trial = self._world, attempt.order.trial
        self.attempt = None
        world.referee.note_stop(attempt)
        if world.disk.homes[trial] == attempt.home:
            saved_s = attempt.saved_s + (world.now - attempt.began) // 5 * 5
            world.disk.saved_s[trial] = min(saved_s, world.work_s[trial] - 1)

    def end(self, attempt, fields):
        if self.attempt is not attempt:
            return
        world, order = self._world, attempt.order
        self._stop(attempt)
        self._ended = summarized(world, self._record(order, fields))
        world.disk.exits[order.trial, order.attempt] = world.disk.written(
            self._ended, self.job.host
        )
        if self._ended.status is Status.COMPLETE:
            world.referee.note_result(attempt)
        self._report()
        if self.is_leaving:
            world.after(0.05, self.die)

    def die(self):
        if self.is_alive:
            self.is_alive = False
            if self.attempt:
                self._stop(self.attempt)
            self.job.bury(self)


def summarized(world, end):
    saved_s = int(world.disk.saved_s.get(end.trial, 0))
    return replace(end, checkpoint=saved_s, points=saved_s)
