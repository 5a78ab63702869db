"""Runs the run's `setup` in one attempt, and hands its result to all."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import files
from ..link.messages import Start
from ..model.errors import ExpmanError
from ..store.job_folder import JobFolder
from . import checkpoints, random_states


def see_to(
    folder: JobFolder, version: int, seed: int, order: Start, setup: Callable[[], Any]
) -> None:
    """Return once the result is in the job folder."""
    if order.sets_up and order.rank == 0 and not folder.is_set_up(version):
        random_states.seed(seed)
        checkpoints.write(folder.data_file(version), {"state": setup()})
    give_up = time.monotonic() + files.LATE_FILE_S
    while not folder.is_set_up(version):
        if not order.sets_up and time.monotonic() > give_up:
            raise ExpmanError(
                f"The result of setup is gone from {folder}. Resume to make it again."
            )
        time.sleep(0.1)


def data(path: Path) -> Any:
    try:
        return (checkpoints.read(path) or {})["state"]
    except (files.DamagedError, KeyError):
        path.unlink(missing_ok=True)
        raise ExpmanError(
            "The result of setup is damaged or gone. Resume to make it again."
        ) from None
