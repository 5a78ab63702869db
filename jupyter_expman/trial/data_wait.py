"""Measures how long a trial waits for its data, and says what would help."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ..freezing.after_import import after_import
from ..model.deferred import psutil
from ..model.units import plural
from ..worker.health import memory
from .staging import network_disk_of
from .stop_flags import Flags

_LEAST_WAIT_S = 10.0  # less is not worth anyone's attention


class Waiting:
    """One attempt's account, over all the loaders that it watches."""

    def __init__(self, flags: Flags, warn: Callable[[str], None]) -> None:
        self._flags, self._warn = flags, warn
        self._since: float | None = None
        self._waited_s = 0.0
        self._warned = False

    def through(self, loader: Iterable[Any]) -> Iterator[Any]:
        flags, asked = self._flags, time.perf_counter()
        for batch in loader:
            came = time.perf_counter()
            flags.data_wait_s += came - asked
            flags.beats += 1
            if self._since is None:  # the first batch pays for starting the workers
                self._since = came
            else:
                self._waited_s += came - asked
            if self._waited_s > _LEAST_WAIT_S and not self._warned:
                if self._waited_s > (came - self._since) / 2:
                    self._warned = True
                    self._warn(_advice(loader))
            yield batch
            asked = time.perf_counter()


class Watched:
    """A loader in all but its timing: it has its length and attributes, and can be gone through again."""

    def __init__(self, loader: Any, waiting: Waiting) -> None:
        self._loader, self._waiting = loader, waiting

    def __iter__(self) -> Iterator[Any]:
        return self._waiting.through(self._loader)

    def __len__(self) -> int:
        return len(self._loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_loader"), name)


def _advice(loader: Any) -> str:
    said = "It spends most of its time waiting for data"
    if found := next(filter(None, map(network_disk_of, _places(loader))), None):
        return (
            f"{said}, which is on a network disk ({found}). Copy it to the node's own disk first, "
            "with path = trial.stage(path)."
        )
    return (
        f"{said}; none was found on a network disk. Give the loader more num_workers and the trial "
        "as many `cores`, or prepare the data once, in `setup`."
    )


def _places(loader: Any) -> Iterator[str]:
    """Yield where its data may be: the paths that it holds, and the files that are open."""
    holders = [loader]
    for holder in holders:
        fields = getattr(holder, "__dict__", None) or getattr(
            getattr(holder, "gi_frame", None), "f_locals", {}
        )
        for name, value in fields.items():
            while isinstance(value, list | tuple) and value:
                value = value[0]
            if name in ("dataset", "datasets", "self") and len(holders) < 10:
                holders.append(value)
            path = getattr(value, "filename", value)  # of a memmap or an HDF5 file
            if isinstance(path, str | os.PathLike) and os.path.exists(path):
                yield os.path.realpath(path)
    for process in memory.family_of(os.getpid()):
        with suppress(psutil.Error):
            reading = (file for file in process.open_files() if getattr(file, "mode", "r") == "r")
            yield from (file.path for file in reading if not file.path.endswith("runtime.zip"))


def check_crowding(cores: int, warn: Callable[[str], None]) -> None:
    """Warn as soon as a DataLoader, or torch itself, is given more to run than there are cores."""

    def watch_torch(torch: Any) -> None:
        @functools.wraps(iterate := torch.utils.data.DataLoader.__iter__)
        def __iter__(loader: Any) -> Any:
            if (workers := loader.num_workers) > cores:
                warn(
                    f"A DataLoader has {workers} workers, and the trial has {plural(cores, 'core')}, so they wait "
                    f"for each other. Ask for cores={workers}, or set num_workers={cores}."
                )
            return iterate(loader)

        @functools.wraps(set_threads := torch.set_num_threads)
        def set_num_threads(count: int) -> None:
            set_threads(count)
            if count > cores:
                warn(
                    f"torch is set to {count} threads, and the trial has {plural(cores, 'core')}, so they wait for "
                    f"each other. Ask for cores={count}, or leave torch.set_num_threads out."
                )

        torch.utils.data.DataLoader.__iter__, torch.set_num_threads = __iter__, set_num_threads

    after_import("torch", watch_torch)
