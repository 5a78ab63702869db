"""What is wrong with a run or its trials, and what to do about it."""

from __future__ import annotations

import shlex

from ...manager import kinds
from ...metrics import patterns
from ...model import events as ev
from ...model.secrets import redacted
from ...model.spec import UNSEEN, RunSpec
from ...model.state import RunState
from ...model.status import FAILED, LIVE, WITH_RESULT, Status
from ...model.units import first_few, first_lines
from ...store import evaluations, rows
from ...store.logs import read_log
from ...store.run_folder import RunFolder, Snapshot
from ..analysis import no_effect, ranking, seeds

_READ_FOR_A_PATTERN = 50_000  # characters, from the end of a log


def of_run(run: RunFolder, snapshot: Snapshot, known: list[rows.Row]) -> list[str]:
    """Return what is wrong with the run as a whole, besides its reason."""
    state = snapshot.state
    note = snapshot.refreshed.note if not state.live and not state.cleaned else ""
    return [
        *filter(None, [snapshot.refreshed.error, note, stopping(run, state)]),
        *lasting(run, snapshot, known),
        *filter(None, [how_to_get_metrics(run, snapshot, known)]),
        *(
            f"{one.id} is evaluating this run. Refresh to get its scores."
            for one in evaluations.live(run, snapshot.changes)
        ),
    ]


def stopping(run: RunFolder, state: RunState) -> str:
    """Say so if a tracked training has been asked to stop, and goes on."""
    if not state.live or kinds.of(run, state).has_jobs or not run.stop_file.exists():
        return ""
    return (
        f"{run.id} was asked to stop. It ends when its loop next logs, or checks trial.should_stop "
        "if it does that. To end it at once, interrupt its cell."
    )


def how_to_get_metrics(run: RunFolder, snapshot: Snapshot, known: list[rows.Row]) -> str:
    """Say so if whole trials gave no metric and no output, with a pattern for what they printed."""
    ends = [t.result for t in snapshot.state.trials if t.result and t.status is Status.COMPLETE]
    if (
        not ends
        or not kinds.of(run, snapshot.state).has_jobs
        or run.submitted.parse
        or any(r.logged or r.returned or r.info for r in known)
    ):
        return ""
    printed = read_log(run, ends[0].trial, ends[0].attempt)[-_READ_FOR_A_PATTERN:]
    if offer := patterns.made_from(redacted(printed)):
        return f"The run has no metric. To read lines such as {offer.line!r}, run it with --parse {offer.pattern!r}"
    if ends[0].output != "none":
        return ""
    return (
        "The run has no metric. Return a number or a dict, call trial.log, wandb.log or a SummaryWriter, "
        "or print a line such as 'loss 0.25' and add --parse 'loss {loss}'."
    )


def lasting(run: RunFolder, snapshot: Snapshot, known: list[rows.Row]) -> list[str]:
    """Return those that do not come and go with a refresh."""
    found = list(snapshot.state.warnings)
    if snapshot.damaged:
        found.append(
            "Part of its journal is damaged, so a trial may show an earlier status than it reached. The rest of the run is intact."
        )
    if snapshot.state.versions > 1 or snapshot.state.conditions.sets[1:]:
        found += filter(
            None,
            [
                seeds.mixed_versions(
                    seeds.repeated(snapshot.spec, snapshot.state), snapshot.state, known
                )
            ],
        )
    found += [*no_effect.warnings(snapshot.spec, known), *snapshot.changes.warnings]
    state, unread = snapshot.state, snapshot.changes.unread.items()
    if any(
        request not in state.requests and key not in state.extensions for request, key in unread
    ):
        found.append(
            "An extension is pending. Its trials are added when one of the run's jobs reads it."
            if state.live
            else "The run ended before an extension was read, so those trials were not added. Extend the run again."
        )
    if state.deferred.keys() - state.extensions:
        found.append(
            "The best settings are extended once all trials have ended."
            if state.live
            else "The run ended before its best settings were extended. Resume it, or extend it again."
        )
    found += [
        f"{one.run} could not evaluate this run. {one.refusal}"
        for one in snapshot.changes.evaluations[-1:]
        if one.refusal
    ]
    if any(r.status in WITH_RESULT for r in known):
        # This says the same in more detail, and goes once the run is ranked by a metric that it has.
        found = [text for text in found if text != state.warned.get(UNSEEN)]
        if not all(ranking.has_score(objective, known) for objective in snapshot.spec.objectives):
            found.append(str(ranking.why_no_best(run, snapshot, known)))
    return found


def remarks(known: list[rows.Row], limit: int = 10) -> list[str]:
    """Return the trials' failures, and then their warnings. Trials with the same text share a line."""
    by_text: dict[str, list[int]] = {text: [] for text in failures(known)}
    for r in known:
        reasons = [r.reason] if r.reason and (r.status in FAILED or r.status in LIVE) else []
        for text in (*reasons, *r.warnings):
            by_text.setdefault(text, []).append(r.number)
    lines = [f"{trial_list(numbers)}: {text}" for text, numbers in by_text.items()]
    return first_lines(lines, limit)


def failures(known: list[rows.Row]) -> list[str]:
    """Return each reason for which a trial has failed, once."""
    return list(dict.fromkeys(r.reason for r in known if r.reason and r.status in FAILED))


def trial_list(numbers: list[int]) -> str:
    return f"Trial{'s' if len(numbers) > 1 else ''} {first_few(numbers, 8)}"


def after_errors(run: RunFolder, state: RunState) -> str:
    if state.live or not kinds.of(run, state).has_jobs or not (numbers := state.failed_by_code()):
        return ""
    first = shlex.quote(f"{run.id}:{numbers[0]}")
    return f"`expman show {first}` has the traceback. {how_to_fix(run, state, numbers[0])}"


def how_to_fix(run: RunFolder, state: RunState, number: int) -> str:
    advice = kinds.of(run, state).advice_on_errors()
    end = current.end if (current := state.trials[number].current) else None
    if end and end.code == ev.WRONG_TYPE and (name := _list_given(run.submitted)):
        advice += f" If {name} was meant to be swept, submit a new run without its brackets."
    return advice


def _list_given(spec: RunSpec) -> str | None:
    for name, (value, *others) in spec.grid.items():
        if isinstance(value, dict) and not others and str(value["show"]).startswith("["):
            return name
    return None
