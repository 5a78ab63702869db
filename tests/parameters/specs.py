"""Builds a run's spec as a submission would, with no run."""

from jupyter_expman.model.spec import RunSpec, shown
from jupyter_expman.parameters import grid
from jupyter_expman.parameters.tables.sheet import Callee


def spec_of(params, strategy=None, where="", function=None, seed=0, objective=None):
    callee = Callee.of(function, function.__name__) if function else Callee()
    sweep = grid.build(params, strategy, where, callee)
    fields = {"strategy": sweep.strategy, "rows": sweep.rows, "where": where}
    return RunSpec("uid", 0, "f", sweep.grid, seed, objective, **fields)


def trials_of(params, **options):
    spec = spec_of(params, **options)
    return [{k: shown(v) for k, v in spec.params(n, None).items()} for n in range(spec.size)]
