"""What leads a run, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .settings import Spread, label
from .standings import Ending, Setting, Standings, ending, in_order, noise
from .standings.noise import Finding
from .status import FAILED, LIVE, Status
from .units import first_few, format_value, plural

_CUT_SHORT = {
    Ending.STOPPED: "stopped on request",
    Ending.TIMED_OUT: "timed out",
    Ending.PRUNED: "pruned",
}

_UNCONFIRMED = {
    Finding.UNSTABLE: "the best setting failed or gave no score on a new seed",
    Finding.TOO_FEW_SEEDS: "too few reruns on new seeds have finished",
    Finding.NO_RIVAL: "no other setting was rerun",
}


class Lead(NamedTuple):
    trials: list[int]  # those with a ★
    short: str  # for a list of runs
    text: str
    setting: Setting | None  # by which runs of one objective compare


def winner(leads: Sequence[Lead | None]) -> int | None:
    """Return the place of the best lead, of runs that have the same one objective."""
    rivals = {n: one.setting for n, one in enumerate(leads) if one and one.setting}
    return list(rivals)[in_order(list(rivals.values()))[0]] if rivals else None


def lead(standings: Standings) -> Lead | None:
    if not standings.starred or not (objective := standings.spec.objective):
        return None
    if standings.spec.second_objective:
        return _front(standings)
    (first,) = standings.starred
    if not standings.groups:
        score = format_value(standings.scores[first.trials[0]][0])
        text = f"★ Best: trial {first.trials[0]}, with {objective.label} = {score}."
        return Lead(first.trials, f"{objective.label} {score}", text + _why(standings), first)
    mean, size = Spread.of(_scores(standings, first)), len(first.trials)
    name, doubts = _label(standings, first), _doubts(standings, first)
    text = (
        f"★ {'Best mean' if name else 'Mean'}: {objective.label} = {mean.text()} "
        f"over {plural(mean.n, 'seed')}{name and f', at {name}'}."
    )
    if doubts:
        text += f" Left out of its {plural(size, 'seed')}: {doubts}."
    short = f"{objective.label} {mean.text()}" + f" ({mean.n} of {size} seeds)" * (mean.n < size)
    return Lead(first.trials, short, text + _why(standings), first)


def _front(standings: Standings) -> Lead:
    front, both = standings.starred, " and ".join(o.label for o in standings.spec.objectives)
    numbers = [number for setting in front for number in setting.trials]
    if standings.groups:
        names = "; ".join(_label(standings, setting) or "its seeds" for setting in front[:4])
        more = f"; and {len(front) - 4:,} more" * (len(front) > 4)
        text = f"★ In the means of both {both}, no setting beats {names}{more}."
    else:
        which = f"{'trials' if numbers[1:] else 'trial'} {first_few(numbers, 8)}"
        text = f"★ No trial beats {which} in both {both}."
    return Lead(numbers, f"{len(front):,} on the front of {both}", text, None)


def _label(standings: Standings, setting: Setting) -> str:
    number = setting.trials[0]
    return label(standings.spec, number, standings.state.trials[number].drawn)


def _scores(standings: Standings, setting: Setting) -> list[float | None]:
    return [standings.scores[n][0] if n in standings.scores else None for n in setting.counted]


def _doubts(standings: Standings, setting: Setting) -> str:
    """Word the seeds that a mean leaves out."""
    trials = [standings.state.trials[number] for number in setting.trials]
    endings = Counter(ending(trial) for trial in trials)
    counts = {
        "failed": sum(trial.status in FAILED for trial in trials),
        "gave NaN or no finite score": len(setting.counted) - len(setting.losses),
        **{word: endings[how] for how, word in _CUT_SHORT.items() if how is not setting.ending},
        "canceled": sum(trial.status is Status.CANCELED for trial in trials),
        "not finished yet": sum(trial.status in LIVE for trial in trials),
    }
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count)


def confirmed(standings: Standings) -> str:
    """Say in one sentence what the reruns of `confirm` show, or nothing."""
    if len(standings.spec.objectives) != 1 or not (found := noise.confirmation(standings)):
        return ""
    if not found.rival:
        return f"The lead is not confirmed, as {_UNCONFIRMED[found.finding]}."
    seeds, rival = plural(found.seeds, "new seed"), _label(standings, found.rival)
    if found.finding is Finding.NO_NOISE:
        return (
            f"The noise could not be measured, as {seeds} all gave the best setting the same score."
        )
    if found.lead <= 0:
        return (
            f"On {seeds}, the best setting is no better than {rival}, so its lead is not confirmed."
        )
    verdict = "exceeds" if found.finding is Finding.CLEAR else "is within"
    lead = format_value(float(f"{found.lead:.2g}"))
    return f"On {seeds}, the best setting leads {rival} by {lead}, which {verdict} the noise."


def _why(standings: Standings) -> str:
    """Say what a reader of the table would not expect."""
    first = standings.starred[0]
    said = [f" This result is not final: {_CUT_SHORT[first.ending]}."] if first.ending else []
    ahead = standings.passed_over()
    if any(how.tier == first.ending.tier for how in ahead):
        said.append(" Settings are compared on the seeds that they share.")
    if any(first.ending.tier < how.tier for how in ahead):
        said.append(" Trials that were pruned or timed out rank behind it, whatever their score.")
    return "".join(said) + f" {confirmed(standings)}".rstrip()
