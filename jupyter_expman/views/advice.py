"""What to do about trials that the function's own fault has ended."""

from __future__ import annotations

import shlex

from ..model.spec import RunSpec
from ..model.state import RunState
from ..store.run_folder import RunFolder


def after_errors(run: RunFolder, state: RunState) -> str:
    if state.live or not (numbers := state.failed_by_code()):
        return ""
    first = shlex.quote(f"{run.id}:{numbers[0]}")
    return (
        f"`expman show {first}` has the traceback. {mending(run, state.trials[numbers[0]].reason)}"
    )


def mending(run: RunFolder, reason: str) -> str:
    advice = (
        f"Once the code is mended, name it in `expman resume {shlex.quote(run.id)} FUNCTION`, "
        "which runs the failed trials with it."
    )
    if "'list'" in reason and (name := _list_given(run.spec)):
        advice += f" If {name} was meant to be swept, submit a new run without its brackets."
    return advice


def _list_given(spec: RunSpec) -> str | None:
    for name, (value, *others) in spec.grid.items():
        if isinstance(value, dict) and not others and str(value["show"]).startswith("["):
            return name
    return None
