"""The driver's looks at the job folder: for requests, for the setup, for evaluations, and for a driver that has replaced it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from ..clusters import schedulers
from ..store.needs import Progress
from .effects import News, ReadNews
from .steps import Step
from .trial_queue import TrialQueue

_EVERY_S = 2.0
_EVALUATIONS_EVERY_S = 10.0


class NewsDesk:
    def __init__(self, step: Step, queue: TrialQueue, tick_s: float) -> None:
        self._step, self._queue, self._tick_s = step, queue, tick_s
        self.is_superseded = self.has_looked = self._is_looking = False
        self._began = self._due = self._evaluations_due = step.now
        self.evaluations: Sequence[Progress] = ()  # of this run
        self._waiting: list[Callable[[], None]] = []

    def after_next_look(self, then: Callable[[], None]) -> None:
        """For a decision that must not rest on an older look."""
        self._waiting.append(then)

    def tend(self) -> None:
        step, queue = self._step, self._queue
        if not self._is_looking and (self._waiting or step.now >= self._due):
            # A short run answers at once, and a long one costs the file server little.
            self._due = step.now + min(max(self._tick_s, (step.now - self._began) / 30), _EVERY_S)
            waiting, self._waiting, self._is_looking = self._waiting, [], True
            question = ReadNews(frozenset(queue.state.requests), queue.awaits_setup)
            if queue.state.results and step.now >= self._evaluations_due:
                self._evaluations_due = step.now + _EVALUATIONS_EVERY_S
                question.with_evaluations = schedulers.of(queue.launch).has_queue
            step.ask(question, partial(self._take, question, waiting))

    def _take(self, question: ReadNews, waiting: list[Callable[[], None]], news: News) -> None:
        self.evaluations = news.evaluations if question.with_evaluations else self.evaluations
        self._is_looking, self.has_looked = False, True
        self.is_superseded |= news.is_superseded
        self._queue.awaits_setup &= not news.is_set_up
        if not self.is_superseded:
            for request in news.requests:
                self._queue.adopt(request)
            for then in waiting:
                then()
