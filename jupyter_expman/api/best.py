"""The best trial of one run, or of several."""

from __future__ import annotations

from collections.abc import Sequence

from ..model import leads
from ..model.errors import ExpmanError
from ..store import rows
from ..store.run_folder import RunFolder
from ..views.analysis import ranking
from .trial_result import TrialResult


def best_of(runs: Sequence[RunFolder]) -> TrialResult:
    """A run that has no objective is ranked by that of the others."""
    snapshots = [run.snapshot() for run in runs]
    known = [rows.rows(run, snapshot) for run, snapshot in zip(runs, snapshots, strict=True)]
    for run, snapshot, own in zip(runs, snapshots, known, strict=True):
        if snapshot.spec.second_objective:
            raise ranking.how_to_choose(run, rows.standings(snapshot.spec, snapshot.state, own))
    objectives = list(dict.fromkeys(o for one in snapshots for o in one.spec.objectives))
    if len(objectives) > 1:
        said = "; ".join(
            f"{r.id} {'maximizes' if o.maximize else 'minimizes'} {o.label}"
            for r, one in zip(runs, snapshots, strict=True)
            for o in one.spec.objectives
        )
        raise ExpmanError(
            f"These runs have different objectives: {said}. Give them the same one with rank()."
        )
    standings = [
        rows.standings(snapshot.spec.ranked_by(objectives), snapshot.state, own)
        for run, snapshot, own in zip(runs, snapshots, known, strict=True)
    ]
    place = leads.winner([leads.lead(one) for one in standings])
    if place is None or (number := standings[place].best) is None:
        raise ranking.why_no_best(runs[0], snapshots[0], known[0])
    return TrialResult(runs[place], number)
