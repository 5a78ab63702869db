"""The simulated shells: a job around `control.node`, and a driver around `control.driver`."""

import copy
import math
from functools import partial

from jupyter_expman.clusters.schedulers.base import Job, JobState, SchedulerError
from jupyter_expman.control import effects as fx
from jupyter_expman.control.driver import Driver, Seat
from jupyter_expman.control.node import Node, Post
from jupyter_expman.control.steps import Crew, DriverExited, Heard, Terminated
from jupyter_expman.link import messages
from jupyter_expman.model import events as ev
from jupyter_expman.store.usage import RECORD_EVERY_S, Held

from . import budgets
from .network import Line
from .workers import Worker, summarized
from .world import Host, Process


class JobCopy(Process):
    def __init__(self, world, entry):
        incarnation = f"{world.rng.getrandbits(24):06x}"
        name = f"{entry.id}/{incarnation}"
        super().__init__(world, Host(world, f"node-{name}"), name)
        self.entry, self.incarnation, self.began = entry, incarnation, world.now
        self.job = Job(entry.id, entry.name, JobState.RUNNING)
        self.launch = launch = world.launch.sized(self.job.size)
        drives_only = self.job.role == "driver"
        self.ends = world.now + (launch.driver_walltime_s if drives_only else launch.walltime_s)
        self.capacity = 0 if drives_only else launch.per_job
        self.workers, self.line, self.driver = [], None, None
        self.freed_at = 0  # the last of its dead workers
        self.is_ending, self._exit_code, self._generation = False, None, 0
        self.rate, self.left_at = budgets.rate_of(world, launch, self.job.role), None
        self.paid_until = math.inf  # as its workers know it
        world.copies.append(self)
        world.every_copy.append(self)
        world.after(world.rng.uniform(0.5, 3), self._boot)

    def _boot(self):
        if self.is_alive:
            began, ends = (moment - self.host.booted for moment in (self.began, self.ends))
            post = Post(self.job, self.incarnation, 0, self.capacity, began, ends, "", self.rate)
            self.begin(Node(self.launch, post, self.host.clock()))
            self._bill()
            for _ in range(self.capacity):
                self.world.after(0.05, self._add_worker)

    def _bill(self):
        world = self.world
        if self.is_alive and world.launch.budget:
            held = Held((self.left_at or world.now) - self.began, *self.rate, 0, bool(self.left_at))
            part = messages.part_of_job(0, self.incarnation)
            world.disk.bills.append(world.disk.written((self.job.id, part, held), self.host))
            if not self.left_at:
                world.after(RECORD_EVERY_S, self._bill)

    def _add_worker(self):
        if self.is_alive and not self.is_ending:
            name = (
                f"{messages.worker_prefix(0, self.incarnation)}{self.world.rng.getrandbits(24):x}"
            )
            self.workers.append(Worker(self.world, self, name))
            self.give(Crew(tuple(worker.name for worker in self.workers)))

    def bury(self, worker):
        self.workers.remove(worker)
        self.freed_at = max(self.freed_at, worker.free_since or 0)
        self.give(Crew(tuple(worker.name for worker in self.workers)))
        self.world.after(0.3, self._add_worker)

    def hear(self, given):
        self.give(given)

    def terminate(self):
        """The scheduler's TERM."""
        if self.is_alive and not self.machine:
            self.die(JobState.FAILED)
        elif self.is_alive:
            self.give(Terminated())

    def do(self, effect):
        world, disk, then = self.world, self.world.disk, partial(self.answer, effect)
        match effect:
            case fx.TellDriver():
                if self.line:
                    self.line.send(self, effect.message)
                return
            case fx.FindDriver():
                return then(disk.sighting(self.host))
            case fx.TellWorkers(message):
                self.is_ending |= isinstance(message, messages.Leave)
                if isinstance(message, messages.TimeLeft):
                    paid_s = message.seconds if message.is_of_budget else math.inf
                    self.paid_until = world.now + paid_s
                for worker in list(self.workers):
                    if getattr(message, "worker", worker.name) == worker.name:
                        worker.obey(message)
                return
            case fx.TerminateWorkers():
                self.is_ending = True
                for worker in self.workers:
                    worker.terminate()
            case fx.Claim():
                then(disk.claim(effect.generation, self.job.id, self.host))
            case fx.StartDriver():
                self._generation = effect.generation
                self.driver = DriverProcess(world, self, effect.generation)
                self.line = self.driver.own_line
            case fx.EndDriver():
                if self.driver:
                    self.driver.die() if effect.kill else self.driver.terminate()
            case fx.Announce():
                contacts = disk.generations[self._generation - 1].contacts
                contacts.append(disk.written(effect.contact, self.host))
            case fx.Dial():
                self._dial(world.drivers[effect.address])
            case fx.HangUp():
                self._hang_up()
            case fx.ListJobs():
                world.scheduler.call(self.host, then, world.scheduler.listing)
            case fx.Submit(role, slots, after, size):
                submit = world.scheduler.submit
                world.scheduler.call(self.host, then, submit, role, len(slots), after, size)
            case fx.Complain():
                # The first is for drivers that keep dying.
                if not effect.with_driver_log and world.now < self.paid_until - 0.1:
                    world.referee.note_complaint(self)
                elif world.launch.budget and budgets.is_too_short_for_an_election(self):
                    world.referee.note_refusal()
            case fx.Exit():
                self._exit_code, self.left_at = effect.code, world.now
                self._bill()
                for worker in list(self.workers):
                    worker.die()
                self._hang_up()
                self._exit_if_free()
                world.after(effect.patience_s, lambda: self.driver and self.driver.die())
            case _:
                raise TypeError(effect)
        world.say(self.name, effect)

    def _dial(self, driver):
        self.line = line = Line(self.world, self, driver)
        if driver.is_alive and not (self.host.is_cut or driver.host.is_cut):
            driver.lines.append(line)
            if not driver.is_frozen:
                line.greet()
        else:
            line.is_open = False
            wait_s = 30 if self.host.is_cut or driver.host.is_cut else 0.1
            self.world.after(wait_s, lambda: self.line is line and self.give(Heard(line, None)))

    def _hang_up(self):
        line, self.line = self.line, None
        if line:
            line.close()

    def driver_exited(self):
        self.driver = None
        self.give(DriverExited())
        self._exit_if_free()

    def _exit_if_free(self):
        if self._exit_code is not None and not self.driver:
            self.die(JobState.FAILED if self._exit_code else JobState.COMPLETED)

    def die(self, state):
        if self.is_alive:
            self.is_alive, self.left_at = False, self.left_at or self.world.now
            for process in [*self.workers, *filter(None, [self.driver])]:
                process.die()
            self._hang_up()
            self.world.copies.remove(self)
            self.world.after(0.2, self.world.scheduler.exited, self.entry, self, state)


class DriverProcess(Process):
    def __init__(self, world, job, generation):
        super().__init__(world, job.host, f"driver {generation} in {job.name}")
        self.job, self.generation, self.beat_at = job, generation, world.now
        self.own_line = Line(world, job, self)
        self.lines = [self.own_line]
        world.drivers[self.name] = self
        world.after(world.rng.uniform(0.3, 2), self._boot)

    def _boot(self):
        world, job = self.world, self.job
        if self.is_alive:
            events, follows = world.disk.journal()
            may_lag = bool(world.site.lag_s)
            seat = Seat(
                job.job.id, job.incarnation, self.generation, self.host.name, follows, 1000, may_lag
            )
            self.own_line.greet()
            self.begin(Driver(world.spec, world.launch, events, seat, self.host.clock()))

    def hear(self, given):
        self.world.referee.note_heard(self, given.message)
        self.give(given)

    def terminate(self):
        self.give(Terminated()) if self.machine else self.die()

    def _read(self, question, read):
        world = self.world
        slow_s = world.rng.uniform(0, 30) if world.now < world.disk.slow_until else 0
        if slow_s:
            world.after(slow_s, lambda: self.answer(question, read()))
        else:
            self.answer(question, read())

    def do(self, effect):
        world, disk, scheduler = self.world, self.world.disk, self.world.scheduler
        own, then = disk.generations[self.generation - 1], partial(self.answer, effect)
        match effect:
            case fx.ReadNews():
                return self._read(effect, partial(self._news, effect))
            case fx.Send():
                return effect.line.send(self, effect.message)
            case fx.Announce():
                self.beat_at = world.now
                own.contacts.append(disk.written(effect.contact, self.host))
                return world.say(self.name, effect.contact)
            case fx.Write():
                for event in effect.events:
                    world.say(self.name, event)
                    own.events.append(disk.written(copy.copy(event), self.host))
                    world.referee.note_record(self, event)
                return None
            case fx.LookAtRun():
                return self._read(effect, partial(world.followed.look, effect, self.host))
            case fx.TellProgress():
                then(world.followed.tell(effect.progress, self.host))
            case fx.Listen():
                world.after(1, then, self.name)
            case fx.ReadTraces():
                self._read(effect, partial(disk.traces, effect.trial, effect.attempt, self.host))
            case fx.ReadBills():
                self._read(effect, partial(disk.read_bills, effect.job_ids, self.host))
            case fx.Summarize():  # which may wait for an earlier attempt's curve
                wait_s = 90 if world.site.lag_s and world.rng.random() < 0.1 else 0.1
                world.after(wait_s, lambda: then(summarized(world, effect.end)))
            case fx.ReadNeeds():
                then([])
            case fx.Thin():
                self._read(effect, partial(self._thin, effect))
            case fx.ReadDriverLog() | fx.WindUp():
                then("")
            case fx.FindFates():
                scheduler.call(self.host, then, self._fates, effect)
            case fx.ListJobs():
                scheduler.call(self.host, then, scheduler.listing)
            case fx.Submit(role, slots, after, size):
                scheduler.call(self.host, then, scheduler.submit, role, len(slots), after, size)
            case fx.Cancel():
                scheduler.call(self.host, then, scheduler.cancel, effect.job_ids)
            case fx.IsPreempted():
                is_preempted = self.job.entry.fate is JobState.PREEMPTED
                scheduler.call(self.host, lambda said: then(said is True), lambda: is_preempted)
            case fx.Exit():
                self.die()
            case _:
                raise TypeError(effect)
        return world.say(self.name, effect)

    def _thin(self, question):
        world, disk = self.world, self.world.disk
        if len(disk.generations) > self.generation or disk.last_chapter:
            return set(question.trials)
        recorded = [e for e in disk.journal()[0] if isinstance(e, ev.Thinned)]
        given_up = {number for event in recorded for number, _ in event.trials}
        world.require(question.trials.keys() <= given_up, "files go before the journal says so")
        world.deleted |= question.trials.keys()
        return set()

    def _news(self, question):
        disk = self.world.disk
        is_superseded = len(disk.generations) > self.generation or bool(disk.last_chapter)
        return fx.News(is_superseded, disk.unread_requests(question.known, self.host), False)

    def _fates(self, question):
        scheduler = self.world.scheduler
        jobs = scheduler.listing(question.known)
        if not any(job.id == self.job.job.id and job.state is not JobState.GONE for job in jobs):
            return SchedulerError("The driver's own job is missing.")
        has_log = (job for job in jobs if not job.live and scheduler.entries[job.id].copy)
        return fx.Fates(jobs, {job.id: "" for job in has_log})

    def die(self):
        if self.is_alive:
            self.is_alive = False
            for line in self.lines:
                line.close()
            self.world.after(0.1, self.job.driver_exited)
