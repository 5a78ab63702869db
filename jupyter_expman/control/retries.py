"""Whether a trial runs again after an attempt, and with how much time. All are pure functions."""

from __future__ import annotations

from dataclasses import replace

from ..clusters import schedulers
from ..model import events as ev
from ..model.state import AttemptState, TrialState
from ..model.status import Cause, Status
from ..model.units import format_duration
from . import trial_sizes

MAX_FRUITLESS_INTERRUPTIONS = 5
_MAX_NAMED_FILES = 100  # they travel in an environment variable
_MAX_STALLED = 10
_MAX_STALLED_WITH_NO_CURVE = 100


def decide(trial: TrialState, end: ev.AttemptEnded, launch: ev.Launched) -> ev.AttemptEnded:
    """Say whether a trial whose attempt has just ended runs again, and if not, why not."""
    if end.status is Status.CANCELED and trial.status is Status.RUNNING and not trial.asked:
        reason = "Its job was told to leave while it ran."
        end = replace(end, status=Status.INTERRUPTED, cause=Cause.SIGNAL.value, reason=reason)
    attempts = (*trial.attempts[:-1], trial.attempts[-1]._replace(end=end))
    size = attempts[-1].start.size
    if end.cause == Cause.MEMORY and (had := trial_sizes.outgrown(launch, size, end)):
        more = "a larger share of a GPU" if end.code == ev.GPU_FULL else "more"
        reason = f"It ran out of memory, and runs again with {more}."
        return replace(end, retry=True, outgrew=had, reason=reason)
    if end.status is Status.ERROR:
        errors = sum(
            a.end is not None and a.end.status is Status.ERROR and not a.end.outgrew
            for a in attempts[trial.since_resume :]
        )
        return replace(end, retry=errors <= launch.retries and end.cause != Cause.MISMATCH)
    if end.status is not Status.INTERRUPTED:
        return end
    fruitless = _fruitless(attempts, trial)
    # A job can also reach its walltime on a node that died long before.
    is_proved = attempts[-1].start.whole_walltime and (fruitless > 1 or not end.may_still_run)
    had_its_chance = is_proved or fruitless >= MAX_FRUITLESS_INTERRUPTIONS
    if end.cause == Cause.WALLTIME and fruitless and had_its_chance:
        cause = (
            "it saves files, but did not go on from them in its next job. "
            "Resume with a longer walltime. If a script needs an argument to go on, give that as resume_args."
            if _passed_over_its_files(attempts, len(attempts) - 1, trial)
            else "a whole job passed with no result and no new checkpoint. "
            "Resume with a longer walltime, or save checkpoints, with trial.checkpoint() or as files in trial.dir."
        )
        reason = f"The trial does not fit in the walltime of {format_duration(launch.sized(size).walltime_s or 0)}: {cause}"
        return replace(end, status=Status.ERROR, reason=reason)
    if fruitless >= MAX_FRUITLESS_INTERRUPTIONS:
        advice = f"The trial had {fruitless} interruptions in a row with no progress. Resume to try again."
        return replace(end, reason=f"{end.reason} {advice}")
    if stalled := _stalled(attempts[trial.since_resume :]):
        advice = (
            f"The trial had {stalled} interruptions in a row and logged no new point. "
            "If the trial does make progress, resume the run. Log more often, so that the progress shows."
        )
        return replace(end, reason=f"{end.reason} {advice}")
    return replace(end, retry=True)


def _stalled(attempts: tuple[AttemptState, ...]) -> int:
    """A checkpoint can change for ever and get nowhere. Return the count once that seems so."""
    points = [a.end.points for a in attempts if a.end and a.end.cause != Cause.NEVER_BEGAN]
    furthest = max(points, default=0)
    since = len(points) - 1 - points.index(furthest) if points else 0
    return since if since >= (_MAX_STALLED if furthest > 1 else _MAX_STALLED_WITH_NO_CURVE) else 0


def _made_progress(attempts: tuple[AttemptState, ...], index: int, trial: TrialState) -> bool:
    earlier = [a.end for a in attempts[trial.since_restart : index] if a.end]
    if (end := attempts[index].end) is None or end.ignored_checkpoint:
        return False
    is_new = end.checkpoint not in (0, *(other.checkpoint for other in earlier[-1:]))
    if not end.checkpoint:
        is_new = end.saved_at > max((other.saved_at for other in earlier), default=0)
    return is_new and not _passed_over_its_files(attempts, index, trial)


def _passed_over_its_files(
    attempts: tuple[AttemptState, ...], index: int, trial: TrialState
) -> bool:
    """Tell whether an attempt took up nothing of what a whole job had saved. Those were no checkpoints."""
    own, newest = attempts[index].end, 0.0
    if own is None or own.goes_on_from:
        return False
    is_passed_over = False
    for start, end in attempts[trial.since_resume : index]:
        if end and end.status is Status.ERROR:  # after which a function's reads are not watched
            is_passed_over = False
        elif end and end.saved_at > newest:
            was_whole = start.whole_walltime and end.cause == Cause.WALLTIME
            are_its_checkpoints = end.saved_at >= end.checkpoint / 1e9
            is_passed_over |= was_whole and are_its_checkpoints and own.resumed_from <= newest
            newest = end.saved_at
    return is_passed_over


def _fruitless(attempts: tuple[AttemptState, ...], trial: TrialState) -> int:
    """Count the latest interruptions in a row that left no new checkpoint."""
    count = 0
    for index in range(len(attempts) - 1, trial.since_resume - 1, -1):
        end = attempts[index].end
        if (
            end is None
            or end.status is not Status.INTERRUPTED
            or _made_progress(attempts, index, trial)
        ):
            break
        count += end.cause != Cause.NEVER_BEGAN
    return count


def time_allowed_s(trial: TrialState, launch: ev.Launched) -> float | None:
    """Return what is left of `trial_timeout`. Attempts whose work was lost do not use it up."""
    if launch.trial_timeout_s is None:
        return None
    used_s = 0.0
    for index in range(trial.since_resume, len(trial.attempts)):
        start, end = trial.attempts[index]
        if end and end.status is Status.ERROR and not end.outgrew:
            used_s = 0.0
        elif end and _made_progress(trial.attempts, index, trial):
            # A lost attempt's end is when that was noticed. Its work ends with its checkpoint.
            saved_at = end.checkpoint / 1e9 or end.saved_at
            used_s += max(0.0, min(end.time, saved_at) - start.time - end.setup_s)
    return max(0.0, launch.trial_timeout_s - used_s)


def follows(trial: TrialState) -> str:
    """Return the status of the attempt that the next one may go on from, or nothing."""
    if not (last := trial.current):
        return ""
    return (last.end.status if last.end and not last.end.outgrew else Status.INTERRUPTED).value


def written_before(trial: TrialState) -> list[str]:
    ends = (end for _, end in trial.attempts[trial.since_restart :] if end)
    return list(dict.fromkeys(path for end in ends for path in end.wrote))[-_MAX_NAMED_FILES:]


def least_home(trial: TrialState, launch: ev.Launched) -> int:
    """Return the first attempt after the last one that may still be writing, or 0."""
    spans_hosts = schedulers.of(launch).spans_hosts
    unsure = (start for start, end in trial.attempts if (end.may_still_run if end else spans_hosts))
    return max((start.attempt + 1 for start in unsure), default=0)


def needs_whole_walltime(trial: TrialState) -> bool:
    """Tell whether the trial's last attempt ran into the end of a job with nothing to show."""
    last = len(trial.attempts) - 1
    end = trial.attempts[last].end if last >= trial.since_resume else None
    return bool(
        end and end.cause == Cause.WALLTIME and not _made_progress(trial.attempts, last, trial)
    )
