"""Measures how long a trial waits for its data, and says what would help."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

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
    said = "The trial spends most of its time waiting for data"
    if found := next(filter(None, map(network_disk_of, _places(loader))), None):
        return (
            f"{said}, which is on a network disk ({found}). Copy it to the node's own disk first, "
            "with path = trial.stage(path)."
        )
    return (
        f"{said}. No data was found on a network disk. "
        "Give the loader more num_workers, and the trial the same number of `cores`. "
        "Or prepare the data once, in `setup`."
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
    import psutil  # which a trial's child Python may lack

    for process in [own := psutil.Process(), *own.children(recursive=True)]:
        with suppress(psutil.Error):
            reading = (file for file in process.open_files() if getattr(file, "mode", "r") == "r")
            yield from (file.path for file in reading if not file.path.endswith("runtime.zip"))
