"""What a state machine is told, and the step in which it answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..link.messages import Message, Report
from ..model import events as ev
from .effects import Effect, Question, Value


class Now(NamedTuple):
    steady: float  # by this host's monotonic clock, which times every wait
    recorded: float  # by the file server's clock, which goes into the journal


class Answer(NamedTuple):
    question: Question[Any]
    value: Any


class Heard(NamedTuple):
    line: object
    message: Message | None  # None if the line has closed


class Terminated:
    """The process got the scheduler's TERM."""


class Failed(NamedTuple):
    """A driver's shell cannot go on, and the run ends so."""

    end: ev.RunEnded


class Greeted:
    """The driver has answered a job's line."""


class DriverExited(NamedTuple):
    could_start: bool = True


class Crew(NamedTuple):
    """A job's workers, whenever that changes."""

    names: tuple[str, ...] = ()  # of those that are alive
    trouble: str = ""  # why some cannot run
    are_useless: bool = False


DriverInput = Answer | Heard | Terminated | Failed
NodeInput = Answer | Heard | Terminated | Greeted | DriverExited | Crew | Report


class Step:
    """The present step's time and effects, which the parts of one machine share."""

    def __init__(self, now: Now) -> None:
        self.now, self.recorded = now
        self._effects: list[Effect] = []
        self._open: dict[Question[Any], Callable[[Any], None]] = {}

    def begin(self, now: Now) -> None:
        self.now, self.recorded = now

    def do(self, effect: Effect) -> None:
        self._effects.append(effect)

    def ask(self, question: Question[Value], take: Callable[[Value], None]) -> None:
        self._open[question] = take
        self.do(question)

    def take(self, answer: Answer) -> None:
        if take := self._open.pop(answer.question, None):
            take(answer.value)

    def end(self) -> list[Effect]:
        effects, self._effects = self._effects, []
        return effects
