"""How a function is called, in an attempt and under `debug` alike."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Collection
from typing import Any

from ..freezing.capture.checks import Calling
from ..model.manifest import Manifest
from ..model.signatures import Signature
from ..receipts import parameters
from ..training.plan import Outcome, Training
from ..trial.trial import Trial


def bound(
    function: Callable[..., Any],
    trial: Trial,
    how: Calling | Manifest,
    without: Collection[str] = (),
) -> Callable[[], Any]:
    """The caller makes the call, so that a traceback has no frame of ours above the function's."""
    arguments = {
        name: value
        for name, value in trial._params.items()
        if (name != "seed" or how.takes_seed) and (how.passed is None or name in how.passed)
        if name not in without
    }
    named = Signature.of(function).offered
    parameters.tell_defaults({p.name: p.default for p in named if p.name not in arguments})
    if how.takes_trial:
        arguments[how.trial_name] = trial
    return functools.partial(function, **arguments)


def outcome_of(returned: Any, trial: Trial) -> Outcome:
    if not isinstance(returned, Training):
        return Outcome(trial._captured.result if returned is None else returned)
    from ..training.loop import Loop  # which imports torch

    return Loop(returned, trial).run()


def is_optunas_pruning(error: BaseException) -> bool:
    exceptions = sys.modules.get("optuna.exceptions")
    return exceptions is not None and isinstance(error, exceptions.TrialPruned)
