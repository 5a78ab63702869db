"""What the form Run again starts from."""

from __future__ import annotations

from ..manager import guards, run_again
from ..model.units import format_duration
from ..store.run_folder import RunFolder
from .json_values import Json


def again_form(run: RunFolder) -> Json:
    launch = guards.launch_of(run, run.snapshot().state)
    typed, accepted = run_again.as_typed(run.spec), run.manifest(launch.version).parameters
    return {
        "params": [
            [name, typed.get(name, ""), accepted.get(name) or ""]
            for name in {**typed, **accepted}
            if name != "**"
        ],
        "mode": f"batch-{launch.mode.removeprefix('batch-')}",
        "cluster": launch.cluster,
        "pool": launch.pool,
        "max_trials": launch.options.get("max_trials") if run.spec.is_search else None,
        "max_time": launch.max_time_s and format_duration(launch.max_time_s),
        "strategy": run.spec.strategy,
        "seed": str(run.spec.seed),
    }
