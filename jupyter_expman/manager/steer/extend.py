"""Adds trials to a run that has ended or is live."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ...model import events as ev
from ...model.errors import ExpmanError, explaining
from ...model.spec import MAX_TRIALS, Drawn
from ...model.state import RunState
from ...model.status import Status
from ...model.units import plural
from ...options.declarations import LaunchOptions, check
from ...search import extensions
from ...store import changes as stored_changes
from ...store import transfer
from ...store.job_folder import STALE_HEARTBEAT_S
from ...store.run_folder import RunFolder, Snapshot
from .. import guards, kinds
from ..launch import by_rule, changed_data
from ..launch.resume import relaunch
from ..sync.refresh import refresh
from ..sync.wait import wait_until
from . import requests
from .extension_plan import Plan


class Extended(NamedTuple):
    added: range  # the new trials' numbers
    asked: int = 0  # how many trials the call names, new or not
    left_out: int = 0  # by `where`
    is_launched: bool = False  # the run had ended
    is_waiting: bool = False  # for a driver to read it; `added` then has only the right length
    is_repeat: bool = False
    deferred_top: int = 0  # so many settings are extended once the run's trials have ended
    remark: str = ""  # on the trials that cannot be continued


def extend(
    run: RunFolder,
    params: Any,
    top: int | None,
    given: Mapping[str, Any],
    again: bool = False,
    from_checkpoint: bool = False,
) -> Extended:
    changes = check(LaunchOptions, given, "extend")
    if changes.include:
        raise ExpmanError(
            "include is frozen with the function, so extend cannot change it. Leave it out, or submit a new run."
        )
    if top is not None and (isinstance(top, bool) or not isinstance(top, int) or top < 1):
        raise ExpmanError(
            f"top={top!r} is wrong. Give how many of the best settings to extend, such as 3."
        )
    if not isinstance(from_checkpoint, bool):
        raise ExpmanError(
            f"from_checkpoint={from_checkpoint!r} is wrong. Give True, and choose the trials with `top` or by their values."
        )
    with explaining(f"extend {run.id}"):
        snapshot = refresh(run, verify=not run.snapshot().state.live)
        kinds.of(run, snapshot.state).check("extend", snapshot.state)
        plan = Plan(run, snapshot, params, top, from_checkpoint)
        name = requests.new_name()
        while top and snapshot.state.live:  # which settings are best is not known yet
            if plan.key in snapshot.state.extensions:
                return Extended(range(0), is_repeat=True)
            if plan.key not in snapshot.state.deferred:
                _check_live(run, snapshot.state, changes)
                deferred = plan.deferred(name, snapshot, top)
                marks = changed_data.check(run, snapshot.state, "extend", again=again)
                plan.store_objects()
                snapshot = _ask_driver(
                    run, snapshot, deferred, marks, plan.children_so_far(snapshot)
                )
            if snapshot.state.live or plan.key in snapshot.state.extensions:
                return Extended(range(0), deferred_top=top)
        return _add(run, snapshot, plan, changes, again)


def _add(
    run: RunFolder, snapshot: Snapshot, plan: Plan, changes: LaunchOptions, again: bool
) -> Extended:
    is_repeat = plan.key in snapshot.state.extensions
    if is_repeat and all(trial.status is not Status.DISCARDED for trial in snapshot.state.trials):
        return Extended(range(0), is_repeat=True)
    request, left_out = plan.request(snapshot)
    told = Extended(range(0), len(request.trials), left_out, remark=plan.remark)
    while request.request not in (state := snapshot.state).requests:
        if not (new := state.only_new(run.submitted, request)).trials:
            return told._replace(is_repeat=is_repeat)
        if (size := len(state.trials) + len(new.trials)) > MAX_TRIALS:
            raise extensions.too_many(size)
        numbers = range(len(state.trials), size)
        marks = changed_data.check(run, state, "extend", again=again)
        plan.try_values(state, new.trials)
        if state.live:
            _check_live(run, state, changes)
            by_rule.check_added(guards.launch_of(run, state), new.trials)
            plan.store_objects()
            snapshot = _ask_driver(run, snapshot, request, marks, new.trials)
            if snapshot.state.live and request.request not in snapshot.state.requests:
                return told._replace(added=numbers, is_waiting=True)
            continue
        plan.store_objects()
        if relaunch(run, snapshot, new, changes, marks=marks):
            return told._replace(added=numbers, is_launched=True)
        snapshot = refresh(run)  # someone else acted first
    done = next(
        e for e in run.read_events() if isinstance(e, ev.Extended) and e.request == request.request
    )
    return told._replace(added=range(done.first or 0, (done.first or 0) + len(done.trials)))


def _check_live(run: RunFolder, state: RunState, changes: LaunchOptions) -> None:
    if state.asked or state.is_in_epilogue:
        why = "is just ending"
    elif names := changes.given(LaunchOptions):
        why = f"has not ended, so you cannot change its {', '.join(names)} now"
    else:
        return
    raise ExpmanError(f"{run.id} {why}. Wait for it to end, then extend it.")


def _ask_driver(
    run: RunFolder,
    snapshot: Snapshot,
    request: ev.Extended | ev.Deferred,
    marks: list[ev.DataChanged],
    trials: list[Drawn],
) -> Snapshot:
    launch, folder = guards.launch_of(run, snapshot.state), guards.own_folder(run, snapshot.state)
    transfer.upload_added_objects(run, folder)
    transfer.upload_parents(run, folder, snapshot.state, trials)
    is_settled = partial(requests.is_settled, request)
    snapshot = requests.send(run, snapshot, *marks, request)
    # A driver that is closing the run reads no more requests, and may wait for `notify`.
    if (
        not is_settled(snapshot)
        and (contact := folder.contact(launch.chapter)[1])
        and contact.address == ""
    ):
        snapshot = wait_until(run, is_settled, STALE_HEARTBEAT_S)
    if not is_settled(snapshot):
        stored_changes.write_unread(run.path, request.request, request.key)
    return snapshot


def describe(run: RunFolder, done: Extended) -> str:
    if done.is_repeat:
        return f"{run.id} was already extended in the same way. Nothing was added."
    if done.deferred_top:
        best = f"{done.deferred_top:,} best settings" if done.deferred_top > 1 else "best setting"
        return f"{run.id} has not ended. Once all its trials have, it extends its {best}."
    where = f" `where` leaves out {done.left_out:,}." * bool(done.left_out)
    where += done.remark and f" {done.remark}"
    if not done.added:
        return f"{run.id} has {'all of these trials already' if done.asked else 'no new trial'}. Nothing was added.{where}"
    had = f" It had {done.asked - len(done.added):,} of them already." * (
        done.asked > len(done.added)
    )
    if done.is_waiting:
        return f"{plural(len(done.added), 'trial')} will join {run.id} as soon as one of its jobs reads the request.{had}{where}"
    first, last = done.added[0], done.added[-1]
    return f"Extended {run.id} by {plural(len(done.added), 'trial')}: {first}{f' to {last}' * (last > first)}.{had}{where}"
