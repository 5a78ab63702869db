"""The replies about a whole project or run: the list of runs, a run's table, jobs and clusters."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Literal, cast

from ...clusters import profile_editing
from ...clusters.check.in_background import Check
from ...clusters.schedulers import SCHEDULERS
from ...clusters.schedulers.batch import BatchScheduler
from ...manager import kinds
from ...manager.steer.jobs_list import Holding
from ...model import leads
from ...model.standings import Standings, Together, noise
from ...model.state import TrialState
from ...model.status import LIVE, Cause, Status
from ...parameters import grid
from ...store import figures, rows, table
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from ..analysis import ranking, search_progress, seeds, time_left
from ..analysis.directions import direction
from ..text import problems, summary, usage
from . import reply_types as rt
from . import run_list
from .reply_types import wire


def runs(project: Project) -> rt.Runs:
    by_name = itertools.groupby(run_list.listed(project), key=lambda one: one.experiment)
    experiments = [_experiment(project, name, list(own)) for name, own in by_name]
    return {"project": project.root.name, "experiments": experiments}


def _experiment(project: Project, name: str, own: list[run_list.Listed]) -> rt.Experiment:
    led = [one for one in own if one.lead and one.lead.setting]
    # Only runs with the latest one's objective can be compared with it.
    alike = [one for one in led if one.objective == led[-1].objective]
    best, place = None, leads.winner([one.lead for one in alike])
    if place is not None and (lead := alike[place].lead):
        best = f"{lead.short} ({alike[place].id}{'' if lead.trials[1:] else f':{lead.trials[0]}'})"
    output_path = next((one.output_path for one in reversed(own) if not one.unreadable), "")
    return {
        "name": name,
        "output_path": output_path or f"{project.store.name}/{name}",
        "best": best,
        "runs": [_listed(project, one) for one in own],
    }


def _listed(project: Project, one: run_list.Listed) -> rt.ListedRun | rt.UnreadableRun:
    if one.unreadable:
        return {"id": one.id, "experiment": one.experiment, "unreadable": one.unreadable}
    is_live = one.status in LIVE
    return {
        "id": one.id,
        "uid": one.uid,
        "experiment": one.experiment,
        "created": one.created,
        "status": one.status,
        "size": one.size,
        "time_limit": _time_limit(project.open(one.experiment, one.number).snapshot())
        if is_live
        else None,
        "counts": dict(one.counts),
        "refreshed_at": one.refreshed_at,
        "best": one.lead.short if one.lead else None,
        "note": one.note,
        "text": one.text,
    }


def _heading(run: RunFolder, snapshot: Snapshot) -> rt.RunHeading:
    state = snapshot.state
    return {
        "id": run.id,
        "uid": run.submitted.uid,
        "experiment": run.experiment,
        "created": run.submitted.created,
        "status": state.status,
        "size": state.planned,
        "time_limit": _time_limit(snapshot),
        "counts": summary.counts(state),
        "refreshed_at": snapshot.refreshed.time,
    }


def _time_limit(snapshot: Snapshot) -> rt.TimeLimit | None:
    state, launch = snapshot.state, snapshot.state.launch
    if not (state.live and launch and launch.max_time_s):
        return None
    return {
        "spent_s": max(0.0, state.spent_s(snapshot.refreshed.time)),
        "limit_s": launch.max_time_s,
        "alone": state.planned < len(state.trials) + state.to_draw,
    }


def run_table(run: RunFolder) -> rt.RunTable:
    snapshot = run.snapshot()
    return table_of(run, snapshot, rows.rows(run, snapshot))


def table_of(
    run: RunFolder, snapshot: Snapshot, known: list[rows.Row], *, brief: bool = False
) -> rt.RunTable:
    """The view, reports and the shell all show this. `brief` leaves out the analysis of a search."""
    state = snapshot.state
    columns = table.columns(snapshot.spec, known)
    logged = list(dict.fromkeys(name for r in known for name in r.logged))
    objective = snapshot.spec.objective
    standings = rows.standings(snapshot.spec, state, known)
    best, lead = None if standings.best is None else known[standings.best], leads.lead(standings)
    ranks = {number: rank for rank, number in enumerate(standings.trials)}
    on_front = set(lead.trials if lead and snapshot.spec.second_objective else ())
    progress = {n: done for n in state.running if (done := known[n].fraction)}
    downloaded, notes, kind = run.downloaded(), run.notes(), kinds.of(run, state)

    def table_column(c: table.Column) -> rt.TableColumn:
        is_low, basis = direction(c.key, snapshot.spec.objectives, known if c.key in logged else ())
        is_swept = c.kind == "param" and c.key in snapshot.spec.swept
        return {
            "name": c.name,
            "kind": c.kind,
            "key": c.key,
            "swept": is_swept,
            "lower": is_low,
            "basis": basis,
        }

    def trial_row(r: rows.Row) -> rt.TrialRow:
        trial = state.trials[r.number]
        is_gone = kind.is_given_up(state, r.number) or state.was_thinned(r.number)
        row: rt.TrialRow = {
            "number": r.number,
            "rank": ranks[r.number],
            "status": r.status,
            "progress": r.fraction,
            "elapsed_s": r.elapsed_s,
            "warned": bool(r.warnings),
            "download": _download(r.number, trial, downloaded, is_gone),
            "note": notes.get(r.number, ""),
            "values": [wire(column.values[r.number]) for column in columns],
            "extremes": [[*map(wire, r.logged.get(name, ())[1:])] for name in logged],
        }
        # Most rows have neither of these, and there can be 100,000 rows.
        if lacks := [n for n, column in enumerate(columns) if r.number in column.absent]:
            row["lacks"] = lacks
        if trial.result and trial.result.cause == Cause.PRUNED:
            row["pruned"] = True
        if trial.status is not Status.DISCARDED and figures.has_any(run, r.number, trial):
            row["has_figures"] = True
        if r.number in on_front:
            row["on_front"] = True
        return row

    return {
        **_heading(run, snapshot),
        "plan": grid.describe(snapshot.spec, state.launch, state.planned, state.added),
        "note": snapshot.spec.note,
        "cluster": state.launch.cluster if state.launch else "",
        "reason": summary.reason(snapshot),
        "problems": problems.of_run(run, snapshot, known),
        "remarks": problems.remarks(known, 3),
        "failures": len(problems.failures(known)),
        "cleaned": state.cleaned,
        "objective": objective.metric if objective else None,
        "statistic": cast(
            Literal["last", "min", "max"], objective.statistic if objective else "last"
        ),
        "objective_label": objective.label if objective else None,
        "best": best.number if best else None,
        "best_score": wire(best.score(objective)) if best and objective else None,
        "drawn": ranking.worth_plotting(standings, known),
        "columns": [table_column(column) for column in columns],
        "metrics": logged,
        "trials": [trial_row(r) for r in known],
        "seeds": seeds.as_json(standings, known, columns, logged),
        "search": None if brief else search_progress.as_json(run, standings, known, columns),
        "objectives": [
            {"metric": o.metric, "maximize": o.maximize, "statistic": o.statistic}
            for o in snapshot.spec.objectives
        ],
        "pool": state.pool,
        "sharing": usage.sharing(state),
        "tracked": not kind.has_jobs,
        "lead": lead.text if lead else "",
        "verdict": _verdict(standings),
        "budget": usage.budget(run, state, snapshot.refreshed.time),
        "front": search_progress.front(standings),
        "time_left_s": time_left.seconds(state, snapshot.refreshed.time, progress),
        "failed_by_code": len(state.failed_by_code()),
    }


def _verdict(standings: Standings) -> rt.Verdict | None:
    if not (text := leads.confirmed(standings)) or not (found := noise.confirmation(standings)):
        return None
    return {"text": text, "confirmed": found.finding is noise.Finding.CLEAR}


def order(runs: Sequence[RunFolder]) -> rt.Order:
    """They are all ranked by the first objective that any of them has."""
    snapshots = [run.snapshot() for run in runs]
    objectives = [objective for one in snapshots for objective in one.spec.objectives][:1]
    if not objectives:
        return {"trials": [], "settings": []}
    together = Together(
        [
            rows.standings(
                snapshot.spec.ranked_by(objectives), snapshot.state, rows.rows(run, snapshot)
            )
            for run, snapshot in zip(runs, snapshots, strict=True)
        ]
    )
    return {"trials": together.trials, "settings": together.settings}


def _download(
    number: int, trial: TrialState, downloaded: set[tuple[int, int]], cleaned: bool
) -> rt.DownloadState:
    if trial.current is None or trial.status in LIVE or trial.status is Status.DISCARDED:
        return "nothing"
    start, end = trial.current
    if end and not (end.output == "file" or end.checkpoint or "files" in end.sizes):
        return "nothing"
    if (number, start.attempt) in downloaded:
        return "done"
    return "gone" if cleaned else "available"


def jobs(holdings: list[Holding]) -> rt.Jobs:
    return {
        "jobs": [
            {
                "key": held.key,
                "project": held.project,
                "run": held.run,
                "status": held.status,
                "has_jobs": bool(held.running_jobs or held.queued_jobs),
                "problem": held.problem,
                "summary": summary.holding(held),
            }
            for held in sorted(holdings, key=lambda held: not _is_live(held))
        ]
    }


def _is_live(held: Holding) -> bool:
    return bool(held.status in LIVE or held.running_jobs or held.queued_jobs)


def clusters(project: Project) -> rt.Clusters:
    return {
        "file": str(profile_editing.file_for("", project.root)),
        "schedulers": sorted(SCHEDULERS, key=lambda name: not _has_queue(name)),
        "clusters": [
            {
                "name": cluster.name,
                "place": _place(cluster.settings),
                "settings": _settings(cluster.settings),
                "problem": cluster.problem,
                "file": str(cluster.file),
                "own": _settings(cluster.own),
                "removable": profile_editing.is_editable(cluster),
            }
            for cluster in profile_editing.clusters_of(project.root)
        ],
    }


def _has_queue(scheduler: str) -> bool:
    return isinstance(SCHEDULERS[scheduler], BatchScheduler)


def _place(settings: dict[str, Any]) -> str:
    scheduler: str = settings.get("scheduler", "")  # a profile with a problem has no settings
    if host := settings.get("ssh"):
        return f"{scheduler} on {host}"
    return "this machine" if scheduler and not _has_queue(scheduler) else scheduler


def _settings(settings: dict[str, Any]) -> rt.Settings:
    # The variables in `env` can be secrets, and the form has no use for them.
    return {
        key: [*map(str, value)] if isinstance(value, list) else str(value)
        for key, value in settings.items()
        if not isinstance(value, dict)
    }


def check(found: Check | None) -> rt.Check:
    found = found or Check(running=False)
    return {
        "stages": [
            {"name": s.name, "problem": s.problem, "advice": s.advice} for s in found.stages
        ],
        "note": found.note,
        "running": found.running,
        "given_up": found.given_up,
    }
