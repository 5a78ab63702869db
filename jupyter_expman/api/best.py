"""The best trial of one run, or of several."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from ..model.errors import ExpmanError
from ..store import rows
from ..store.run_folder import RunFolder
from ..views import ranking, seeds
from .trial_result import TrialResult


def best_of(runs: Sequence[RunFolder]) -> TrialResult:
    """A run that has no objective is ranked by that of the others."""
    snapshots = [run.snapshot() for run in runs]
    known = [rows.rows(run, snapshot) for run, snapshot in zip(runs, snapshots, strict=True)]
    for run, own in zip(runs, known, strict=True):
        if run.spec.second_objective:
            raise ranking.how_to_choose(run, own)
    objectives = list(dict.fromkeys(o for run in runs for o in run.spec.objectives))
    if len(objectives) > 1:
        said = "; ".join(
            f"{r.id} {'maximizes' if o.maximize else 'minimizes'} {o.label}"
            for r in runs
            for o in r.spec.objectives
        )
        raise ExpmanError(
            f"These runs have different objectives: {said}. Give them the same one with rank()."
        )
    bests, leads = [], []
    for place, (run, snapshot, own) in enumerate(zip(runs, snapshots, known, strict=True)):
        if objectives and (row := ranking.best(objectives[0], own)):
            bests.append((objectives[0].loss(row.score(objectives[0]) or 0), place, row.number))
            if lead := ranking.lead(run.spec.ranked_by(objectives), snapshot.state, own):
                leads.append((lead.loss or 0, place, lead))
    if not bests:
        raise ranking.why_no_best(runs[0], snapshots[0], known[0])
    (_, place, number), (_, leading, lead) = min(bests), min(leads)
    has_seeds = any(
        seeds.repeated(run.spec, s.state) for run, s in zip(runs, snapshots, strict=True)
    )
    if has_seeds and (place != leading or number not in lead.trials):
        warnings.warn(
            f"{runs[place].id}:{number} has the best single score, but its setting does not have the best mean. "
            f"The trial may have had a lucky seed. In {runs[leading].id}: {lead.text}",
            stacklevel=3,
        )
    return TrialResult(runs[place], number)
