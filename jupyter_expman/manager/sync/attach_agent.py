"""Runs over there, in the SSH agent, for a run that is attached from that machine's project."""

from __future__ import annotations

import pkgutil
from pathlib import Path
from typing import Any

from ...model.errors import ExpmanError
from ...store.run_folder import RunFolder


def perform(action: str, path: Path, uid: str, *arguments: Any) -> Any:
    run = RunFolder(path)
    if not run.exists or run.submitted.uid != uid:
        raise ExpmanError(f"The run is no longer at {path} on the cluster. The copy here is kept.")
    try:
        function = pkgutil.resolve_name(action)
    except ModuleNotFoundError as error:  # trials need fewer libraries than the manager does
        raise ExpmanError(
            f"The profile's `python` lacks the module {error.name}. Set `python` to the Python that has jupyter-expman on the cluster. "
            "Then delete the attached runs here, and attach again."
        ) from None
    return function(run, *arguments)
