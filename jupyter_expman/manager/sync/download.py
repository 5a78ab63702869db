"""Copies trials' outputs, files, checkpoints and figures into the project, verified."""

from __future__ import annotations

import fnmatch
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...files import DamagedError
from ...model import thinned
from ...model.errors import ExpmanError, describe_os_error, explaining
from ...model.state import RunState
from ...model.status import LIVE
from ...model.units import first_lines, format_size, plural
from ...store import copying, leases, leftovers, transfer
from ...store.checkpoint_index import Shelf
from ...store.job_folder import JobFolder
from ...store.run_folder import RunFolder
from ...store.transport import UnreachableError
from .. import guards, kinds
from . import figures
from .refresh import refresh

Progress = Callable[[int, int], None]  # bytes copied, and bytes to copy


class GoneError(ExpmanError):
    """All that could not be downloaded went with a cleanup."""


class Downloaded(NamedTuple):
    files: int
    size: int
    remark: str = ""


def download(
    run: RunFolder,
    trials: Iterable[object] | None = None,
    patterns: list[str] | None = None,
    progress: Progress | None = None,
    kind: str | None = None,
    *,
    passes_over_thinned: bool = False,
) -> Downloaded:
    """Copy what is missing; by default all, of every trial that has ended.

    A file that cannot be had does not hold up the others. They are all named at the end.
    """
    numbers = None if trials is None else [guards.check_trial(run, number) for number in trials]
    state = run.snapshot().state
    of_run = kinds.of(run, state)
    is_thinning = bool(state.live and state.launch and state.launch.options.get("keep_best"))
    is_live = state.live and (
        numbers is None or any(state.trials[n].status in LIVE for n in numbers)
    )
    if is_live or is_thinning or not of_run.owns_jobs(state):  # then its owner may have resumed it
        refresh(run)
    with explaining(f"download from {run.id}"), safe_from_cleanup(run):
        state = run.snapshot().state
        chosen = (
            [n for n, t in enumerate(state.trials) if t.attempts and t.status not in LIVE]
            if numbers is None
            else numbers
        )
        held = of_run.downloads(state, chosen)
        found = [(n, item) for n, items in held.items() for item in items]
        wanted = [(n, item) for n, item in found if _is_wanted(item, patterns, kind)]
        is_named_wrongly = patterns is not None and found and not wanted
        if (
            is_named_wrongly
            and not state.cleaned
            and not any(map(state.was_thinned, numbers or ()))
        ):
            names = ", ".join(list(dict.fromkeys(item.name for _, item in found))[:10])
            raise ExpmanError(
                f"Nothing in {run.id} matches {', '.join(patterns or ())}. It has: {names}."
            )
        missing = [(n, item) for n, item in wanted if not transfer.is_copied(item, run)]
        if missing:
            claim_output_folder(run)
        problems = _copy(run, state, missing, progress)
        listed = state
        if is_thinning:  # its driver may have been deleting some of these meanwhile
            state = refresh(run, ask_scheduler=False).state
        taken = {number for number in chosen if state.was_thinned(number)}
        problems = {
            n: lines for n, lines in problems.items() if n not in taken or listed.was_thinned(n)
        }
        for folder in {item.target.parent for _, item in missing}:
            leftovers.remove_in(folder)
        for number in {n for n, item in missing if item.kind == "checkpoint"} - set(problems):
            Shelf(run.kept, number, listed.trials[number].restarts).drop_earlier_ones()
        shown = chosen if patterns is None and kind is None else []
        copied, unseen = figures.copy_all(run, state, shown)
        for number, count in unseen.items():
            problems.setdefault(number, []).append(figures.why_lacking(run, number, count))
        in_part = {n for n, item in found if not _is_wanted(item, patterns, kind)}
        for number in {n for n, _ in wanted} - in_part - set(problems) - taken:
            if (trial := listed.trials[number]).status not in LIVE and trial.current:
                run.mark_downloaded(number, trial.current.start.attempt)
    if problems:
        lines = [line for group in problems.values() for line in group]
        rest = ["The rest was downloaded."] if len(missing) > len(lines) else []
        is_gone = all(of_run.is_given_up(state, number) for number in problems)
        raise (GoneError if is_gone else ExpmanError)("\n".join([*first_lines(lines, 10), *rest]))
    done = Downloaded(
        len(sizes := [*(item.size for _, item in missing), *copied.values()]), sum(sizes)
    )
    lacking = sorted(taken & thinned_away(run, state)) if kind != "log" else []
    if lacking and numbers is not None and not passes_over_thinned:
        raise thinned.gone(state, lacking[0], run.id)
    remark = f"keep_best has deleted the outputs and files of {plural(len(lacking), 'trial')}."
    return done._replace(remark=remark * bool(lacking))


def thinned_away(run: RunFolder, state: RunState) -> set[int]:
    """Return the thinned trials, less those that had been downloaded whole by then."""
    whole = run.downloaded() if state.thinned else ()
    return {
        number
        for number, (attempt, _) in state.thinned.items()
        if state.was_thinned(number) and (number, attempt) not in whole
    }


def claim_output_folder(run: RunFolder) -> None:
    """Nothing is deleted without a marker, so the folder gets one before anything else."""
    if isinstance(run.kept, JobFolder) and not run.kept.marker():
        run.kept.mark(run.submitted.uid, run.path)
    elif isinstance(run.kept, JobFolder) and not run.owns(run.kept):
        run.kept.disown()  # two copies of the project have their downloads there


def _is_wanted(item: transfer.Item, patterns: list[str] | None, kind: str | None) -> bool:
    matches = patterns is None or any(
        fnmatch.fnmatchcase(item.name, pattern) for pattern in patterns
    )
    return matches and kind in (None, item.kind)


def describe(run: RunFolder, done: Downloaded) -> str:
    where = run.shown(run.kept.trials_dir)
    if not done.files:
        said = f"Nothing new to download from {run.id}. Earlier downloads are in {where}."
    else:
        said = f"Downloaded {plural(done.files, 'file')} ({format_size(done.size)}) into {where}."
    return f"{said} {done.remark}".strip()


def _copy(
    run: RunFolder,
    state: RunState,
    missing: list[tuple[int, transfer.Item]],
    progress: Progress | None,
) -> dict[int, list[str]]:
    problems: dict[int, list[str]] = {}
    total, done = sum(item.size for _, item in missing), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    for number, item in missing:
        try:
            if item.source is None:
                raise FileNotFoundError
            copying.copy(item.source, item.origin, run.kept, item.sha256, advance)
        except UnreachableError as error:
            raise UnreachableError(
                f"{error}\nThe files copied so far are kept. Download again to continue."
            ) from None
        except (DamagedError, OSError) as error:
            what = item.kind if item.kind == item.name else f"{item.kind} {item.name!r}"
            problem = f"The {what} of {run.id}:{number} {_why(error, item, run, state.was_cleaned(number))}"
            problems.setdefault(number, []).append(problem)
    return problems


def _why(
    error: DamagedError | OSError, item: transfer.Item, run: RunFolder, was_cleaned: bool
) -> str:
    again = "Restart the trial to make it again."
    if isinstance(error, copying.ChangingError):
        return "is being written. Try again in a moment, or when the trial has ended."
    if isinstance(error, DamagedError):
        return f"is damaged: it does not match its checksum. {again}"
    if not isinstance(error, FileNotFoundError):
        return f"could not be copied: {describe_os_error(error)}"
    if item.target.exists():
        return f"is damaged in the project, and the job folder no longer has it. {again}"
    if run.origin and run.origin.archive and was_cleaned:
        return (
            "is not in this project. "
            f"If {run.origin.archive} left it out, ask its sender for an export that includes it. "
            f"Otherwise, {again.lower()}"
        )
    if was_cleaned:
        return f"was not downloaded before the run was cleaned up. {again}"
    if isinstance(item.origin, JobFolder) and (copied := guards.left_behind(run, item.origin)):
        return f"is not in this project. {copied}"
    return (
        "is not in the job folder. If the trial has only just ended, try again in a minute. "
        f"Otherwise it was purged or cleaned up. {again}"
    )


@contextmanager
def safe_from_cleanup(run: RunFolder) -> Iterator[None]:
    with leases.holding(run.store, run.submitted.uid, "download"):
        # A cleanup that began first either gives way on seeing this lease, or is past that point.
        while leases.held(run.store, run.submitted.uid, "cleanup"):
            time.sleep(0.05)
        yield
