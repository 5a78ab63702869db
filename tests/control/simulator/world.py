"""Simulated time, the hosts, and the processes that run a state machine."""

import heapq
import itertools
import random
from dataclasses import dataclass

from jupyter_expman.control.steps import Answer, Now

TICK_S = 2.0  # between the steps of a process that hears nothing


class Violation(AssertionError):
    pass


@dataclass
class Site:
    """What differs from run to run, besides the faults."""

    lag_s: float  # of a host's cache
    hides_names: bool  # it also hides that a trial's file exists
    answers_s: float  # how long the scheduler may take
    remembers_s: float  # how long the scheduler knows how a job ended
    notices_s: float  # how long it takes to give a silent node up
    requeues: bool  # the jobs of such a node
    slots: int  # running jobs
    submit_limit: int
    queue_wait_s: float


class World:
    def __init__(self, seed, verbose):
        self.rng, self.now, self._verbose = random.Random(seed), 0.0, verbose
        self._events, self._order = [], itertools.count()

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action, arguments))

    def advance(self):
        self.now, _, action, arguments = heapq.heappop(self._events)
        action(*arguments)

    def say(self, who, what):
        if self._verbose:
            print(f"{self.now:8.2f} {who}: {what!r:.330}")

    def require(self, holds, rule):
        if not holds:
            raise Violation(f"at {self.now:.1f} s: {rule}")


class Host:
    def __init__(self, world, name):
        self._world, self.name = world, name
        self.lag_s = world.site.lag_s * world.rng.random()
        self.booted = world.rng.uniform(-1e6, 0)
        self.skew_s = 0.0
        self.cut_until = -1e9  # from all but the disk

    @property
    def is_cut(self):
        return self._world.now < self.cut_until

    def clock(self):
        return Now(self._world.now - self.booted, self._world.now + self.skew_s)


class Process:
    """It steps its machine after each input, and now and then without one."""

    def __init__(self, world, host, name):
        self.world, self.host, self.name = world, host, name
        self.machine, self.is_alive, self.is_frozen = None, True, False
        self._inputs, self._stepped_at = [], world.now

    def begin(self, machine):
        self.machine = machine
        self._step()
        self._tick()

    def _tick(self):
        if self.is_alive:
            if self.world.now >= self._stepped_at + TICK_S / 2:
                self._step()
            self.world.after(TICK_S, self._tick)

    def give(self, given):
        self._inputs.append(given)
        if len(self._inputs) == 1:
            self.world.after(0.01, self._step)

    def answer(self, question, value):
        self.give(Answer(question, value))

    def _step(self):
        if not self.is_alive or self.is_frozen or not self.machine:
            return
        inputs, self._inputs, self._stepped_at = self._inputs, [], self.world.now
        for effect in self.machine.step(self.host.clock(), inputs):
            if self.is_alive:
                self.do(effect)

    def do(self, effect):
        raise NotImplementedError
