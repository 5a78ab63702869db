"""How a function is called, in an attempt and under `debug` alike."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..training.plan import Outcome, Training
from ..trial.trial import Trial


def bound(
    function: Callable[..., Any], trial: Trial, takes_trial: bool, takes_seed: bool
) -> Callable[[], Any]:
    """The caller makes the call, so that a traceback has no frame of ours above the function's."""
    arguments = {name: v for name, v in trial.params.items() if name != "seed" or takes_seed}
    return functools.partial(function, **arguments, **({"trial": trial} if takes_trial else {}))


def outcome_of(returned: Any, trial: Trial) -> Outcome:
    if not isinstance(returned, Training):
        return Outcome(returned)
    from ..training.loop import Loop  # which imports torch

    return Loop(returned, trial).run()
