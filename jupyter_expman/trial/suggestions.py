"""The `suggest_*` calls, by which an Optuna objective names its search space as it runs."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any, TypeVar

from ..link.messages import Start
from ..metrics.writer import MetricsWriter
from ..model.spec import Suggestions, note_in, shown
from ..parameters import labels, ranges

Choice = TypeVar("Choice")


class Suggesting:
    """A value is the one that the run fixes, or the one that its driver proposes, or else a random one.

    Each of those depends only on the trial, so a later attempt and every rank get the same.
    """

    params: dict[str, Any]
    _suggested: Suggestions
    _order: Start
    _writer: MetricsWriter

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float:
        """Return this trial's value of a float parameter, as in Optuna.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value.
            step: The distance between possible values. By default, any value is possible.
            log: Whether to sample on a logarithmic scale.

        >>> lr = trial.suggest_float("lr", 1e-5, 1e-1, log=True)
        """
        return float(self._suggest(name, ranges.of_floats(name, low, high, step, log)))

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> int:
        """Return this trial's value of an integer parameter, as in Optuna.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value, which is included.
            step: The distance between possible values.
            log: Whether to sample on a logarithmic scale.
        """
        value = self._suggest(name, ranges.of_ints(name, low, high, step, log))
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(
                f"The objective asks for a whole number as {name}, but the run gives it {value}."
            )
        return int(value)

    def suggest_categorical(self, name: str, choices: Sequence[Choice]) -> Choice:
        """Return this trial's choice from a list of values, as in Optuna.

        Args:
            name: The parameter's name.
            choices: The possible values.
        """
        if not (options := list(choices)):
            raise ValueError(f"{name} has no choices. Give it at least one.")
        names = [shown(label) for label in labels.encode(name, options, [])]
        is_fixed = name in self.params and name not in self._suggested
        value = self._suggest(name, {"choices": names})
        if not is_fixed:
            self.params[name] = options[ranges.place_of(value, names)]
        chosen: Choice = self.params[name]
        return chosen

    # Optuna has deprecated these three, and much code still has them.
    def suggest_uniform(self, name: str, low: float, high: float) -> float:
        """Return `suggest_float(name, low, high)`. This is Optuna's older name for it.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value.
        """
        return self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> float:
        """Return `suggest_float(name, low, high, log=True)`. This is Optuna's older name for it.

        Args:
            name: The parameter's name.
            low: The lowest value, above zero.
            high: The highest value.
        """
        return self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> float:
        """Return `suggest_float(name, low, high, step=q)`. This is Optuna's older name for it.

        Args:
            name: The parameter's name.
            low: The lowest value.
            high: The highest value.
            q: The distance between possible values.
        """
        return self.suggest_float(name, low, high, step=q)

    def _suggest(self, name: str, within: ranges.Range) -> Any:
        if name == "trial":
            raise ValueError(
                "A parameter cannot be named 'trial', because the trial itself has that name. Choose another name."
            )
        if name in self._suggested:
            return self._suggested[name]["value"]
        if name not in self.params:
            proposed = note_in(self._order.drawn, "proposed") or {}
            if name in proposed and ranges.holds(within, proposed[name]):
                value = proposed[name]
            else:
                value = ranges.draw(
                    within, random.Random(f"{self._order.seed}:{self._order.trial}:{name}")
                )
            self.params[name], self._suggested[name] = value, {**within, "value": value}
            self._writer.note(suggested={name: self._suggested[name]})
        return self.params[name]
