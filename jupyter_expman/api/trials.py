"""What `Run.trials` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import overload

from ..manager import guards
from ..model.errors import NotFoundError
from ..store.run_folder import RunFolder
from ..views.text import summary
from .trial_result import TrialResult


class _NoSuchTrialError(NotFoundError, IndexError):
    pass


class Trials(Sequence[TrialResult]):
    def __init__(self, run: RunFolder) -> None:
        self._run = run

    def __len__(self) -> int:
        return len(self._run.snapshot().state.trials)

    def __iter__(self) -> Iterator[TrialResult]:
        return (TrialResult(self._run, number) for number in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> TrialResult: ...
    @overload
    def __getitem__(self, index: slice) -> list[TrialResult]: ...
    def __getitem__(self, index: int | slice) -> TrialResult | list[TrialResult]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        from_the_end = isinstance(index, int) and -len(self) <= index < 0
        try:
            return TrialResult(
                self._run,
                guards.check_trial(self._run, index + len(self) if from_the_end else index),
            )
        except NotFoundError as error:
            raise _NoSuchTrialError(str(error)) from None

    def __repr__(self) -> str:
        return f"<Trials of {self._run.id}: {summary.tally(self._run.snapshot().state)}>"
