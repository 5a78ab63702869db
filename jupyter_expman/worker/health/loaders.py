"""Warns of a DataLoader with more workers than the trial has cores."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...freezing.restore.patching import after_import
from ...model.units import plural


def check_crowding(cores: int, warn: Callable[[str], None]) -> None:
    """Warn as soon as a DataLoader, or torch itself, is given more to run than there are cores."""

    def watch_torch(torch: Any) -> None:
        @functools.wraps(iterate := torch.utils.data.DataLoader.__iter__)
        def __iter__(loader: Any) -> Any:
            if (workers := loader.num_workers) > cores:
                warn(
                    f"A DataLoader has {workers} workers, but the trial has {plural(cores, 'core')}, so the workers wait for each other. "
                    f"Ask for cores={workers}, or set num_workers={cores}."
                )
            return iterate(loader)

        @functools.wraps(set_threads := torch.set_num_threads)
        def set_num_threads(count: int) -> None:
            set_threads(count)
            if count > cores:
                warn(
                    f"torch is set to {count} threads, but the trial has {plural(cores, 'core')}, so the threads wait for each other. "
                    f"Ask for cores={count}, or leave torch.set_num_threads out."
                )

        torch.utils.data.DataLoader.__iter__, torch.set_num_threads = __iter__, set_num_threads

    after_import("torch", watch_torch)
