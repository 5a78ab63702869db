"""`%%expman track`: a cell that runs in the notebook, and is recorded as a run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..commands.console import Console, tell
from ..freezing.capture import callers
from ..manager.launch import track
from ..store.project import Project


class TrackedCell(Console):
    def __init__(self, shell: Any, cell: str) -> None:
        self._shell, self._cell, self.namespace = shell, cell, shell.user_ns

    def run_tracked(self, experiment: str, params: dict[str, Any], options: dict[str, Any]) -> None:
        shell, spec = self._shell, track.spec_of(experiment, params, **options)
        python = shell.transform_cell(self._cell)
        code = compile(python, shell.compile.cache(python), "exec")
        manifest = replace(callers.manifest(spec.function, code, shell.user_ns), source=self._cell)
        with track.tracked(spec, params, manifest) as shell.user_ns["trial"]:
            own = (run for run in Project.find().runs()[::-1] if run.experiment == experiment)
            tell(run=next((run for run in own if run.submitted.uid == spec.uid), None))
            shell.ex(code)
