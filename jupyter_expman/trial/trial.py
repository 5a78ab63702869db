"""The `trial` that a training function receives."""

from __future__ import annotations

import functools
import operator
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar, cast

from ..link.messages import Start
from ..metrics.writer import MetricsWriter
from ..model.errors import ExpmanError
from ..receipts import parameters
from ..store.layout import Layout
from . import data_wait, saving, scalars, seat, staging
from .captured import Captured
from .checkpoints import Checkpointing
from .pruning import Pruner
from .showing import Showing
from .stop_flags import Flags, Stop
from .suggestions import Suggesting

CONFIG_VARIABLE = "EXPMAN_TRIAL_CONFIG"
Loader = TypeVar("Loader", bound=Iterable[Any])


class RunContext(NamedTuple):
    """What a trial has of its run."""

    uid: str = ""
    data: Callable[[], Any] | None = None
    pruner: Pruner | None = None
    captures: bool = False  # what it gives to other trackers
    parsed: Collection[str] = ()  # the metrics that are read from its printed lines
    objective: str = "result"  # the curve that `report` adds to


class Trial(Checkpointing, Showing, Suggesting):
    """The running trial. To receive it, give your function a parameter named `trial`.

    >>> def train(trial, lr):
    ...     for epoch in range(20):
    ...         trial.log(loss=step(lr))
    ...         trial.progress(epoch + 1, 20)
    ...         if trial.should_stop:
    ...             break

    Attributes:
        number: The trial's number in the run, from 0.
        seed: The seed that Python, NumPy and torch were given.
        user_attrs: The values that were set with `set_user_attr`.
    """

    _is_launched = False

    def __init__(
        self,
        folder: Layout,
        order: Start,
        params: dict[str, Any],
        flags: Flags,
        writer: MetricsWriter,
        warnings: list[str],
        run: RunContext,
    ) -> None:
        self.number, self._params, self.seed = order.trial, params, order.seed
        self._folder, self._order, self._flags = folder, order, flags
        self._home, self._writer, self._warnings = folder.home(order.home), writer, warnings
        self._run, self._pruner = run, run.pruner
        self._captured, self._suggested = Captured(writer, run.pruner, run.parsed), {}
        self.user_attrs: dict[str, Any] = {}

    @functools.cached_property
    def params(self) -> dict[str, Any]:  # type: ignore[override]
        """The trial's parameters."""
        parameters.tell_read()
        return self._params

    def __repr__(self) -> str:
        return f"<Trial {self.number}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A model that keeps `self.trial` can still be returned or saved; its copy holds None.
        return type(None), ()

    def __deepcopy__(self, memo: object) -> Trial:
        return self

    def __copy__(self) -> Trial:
        return self

    def log(
        self, mapping: Mapping[str, Any] | None = None, step: int | None = None, **metrics: Any
    ) -> None:
        """Add a point to the curve of each given metric.

        Args:
            mapping: A dict of metric names and numbers. Use it for names such as "loss/train".
            step: The point's step, a whole number. By default, each metric counts from 0.
            metrics: Metric names and numbers, as keywords.

        >>> trial.log(loss=loss, val_acc=acc)
        >>> trial.log({"loss/train": loss}, step=batch)
        """
        if mapping is not None:
            if not isinstance(mapping, Mapping):
                raise TypeError(
                    "trial.log needs a name for each value, as in trial.log(loss=loss)."
                )
            metrics = {**mapping, **metrics}
        if step is not None and type(step) is not int:
            step = scalars.step(step)
        for value in metrics.values():
            if type(value) is not float:
                metrics = scalars.numbers_of(metrics)
                break
        if self._captured.owners:
            self._captured.make_way(metrics)
        self._writer.points(metrics, step)
        if (pruner := self._pruner) and pruner.metric in metrics:
            pruner.logged(metrics[pruner.metric], self._writer.steps[pruner.metric] - 1)

    def report(self, value: float, step: int) -> None:
        """Add a point to the objective's curve, as in Optuna. Pruning uses this curve.

        Args:
            value: The objective's current value.
            step: The point's step, such as the epoch.
        """
        self.log({self._run.objective: float(value)}, operator.index(step))

    def should_prune(self) -> bool:
        """Return whether the function should end now, as in Optuna."""
        return self.should_stop

    def set_user_attr(self, key: str, value: Any) -> None:
        """Set a column of the results table, as in Optuna.

        Args:
            key: The column's name.
            value: This trial's value in that column.
        """
        self.user_attrs[key] = value
        self.info(**{key: value})

    def info(self, /, **columns: Any) -> None:
        """Set columns of the results table. Unlike logged metrics, these have no curves.

        Args:
            columns: Column names and values. A value that is not a scalar is stored as text.

        >>> trial.info(weights=sum(p.numel() for p in model.parameters()), phase="warm-up")
        """
        for name, value in columns.items():
            try:
                columns[name] = scalars.scalar(value)
            except scalars.NotScalarError:
                columns[name] = str(value)[: scalars.MAX_TEXT]
        self._writer.note(info=columns)

    def progress(self, done: float, total: float) -> None:
        """Report the trial's progress, for the progress bar and the estimate of the time left.

        Args:
            done: How much work is done, in any unit, such as epochs.
            total: How much work there is in total, in the same unit.

        >>> trial.progress(epoch + 1, epochs)
        """
        self._writer.progress(scalars.number("done", done), scalars.number("total", total))

    @property
    def should_stop(self) -> bool:
        """Whether the function should return now. If it uses checkpoints, save one first."""
        return self.stop_reason is not None

    @property
    def stop_reason(self) -> str | None:
        """Why the function should return now, or None if it may continue.

        The reasons are "requested", "pruned", "timeout", "walltime" and "preempted".
        """
        flags = self._flags
        if not flags.reads:
            self._writer.note(reads_should_stop=True)
        # The processes of a launcher share the flags, and each counts for itself.
        self._looks = (self._looks if self._is_launched else flags.reads) + 1
        flags.reads = max(flags.reads, self._looks)
        if not flags.stop:
            return None
        while not flags.stop_at:  # the ranks of a shared trial are agreeing on where to stop
            time.sleep(0.002)
        if self._looks < flags.stop_at:
            return None
        flags.stop_seen = stop = flags.stop
        return Stop(stop).name.lower()

    @property
    def rank(self) -> int:
        """This worker's rank among those that share the trial, from 0.

        >>> mine = batch[trial.rank :: trial.world_size]
        """
        self._flags.knows_rank = True
        return self._order.rank

    @property
    def world_size(self) -> int:
        """How many workers share the trial."""
        return self._order.ranks

    @functools.cached_property
    def data(self) -> Any:
        """What the run's `setup` returned. Each attempt has its own copy."""
        if self._run.data is None:
            raise ExpmanError(
                "trial.data is what `setup` returns, but this run has no `setup`. Name one, as in --setup load_data."
            )
        return self._run.data()

    def watch(self, loader: Loader) -> Loader:
        """Return the loader, wrapped to measure how long the trial waits for data.

        Args:
            loader: A DataLoader, or any other iterable.

        >>> for x, y in trial.watch(loader):
        """
        if isinstance(loader, Iterator):
            return cast(Loader, self._waiting.through(loader))
        is_watched = isinstance(loader, data_wait.Watched)
        return loader if is_watched else cast(Loader, data_wait.Watched(loader, self._waiting))

    @functools.cached_property
    def _waiting(self) -> data_wait.Waiting:
        return data_wait.Waiting(self._flags, self._warn)

    def stage(self, path: str | os.PathLike[str]) -> Path:
        """Copy data to the node's local disk, and return the copy's path. Use it only for reading.

        The data is copied once for each node.

        Args:
            path: The file or folder to copy.

        >>> images = ImageFolder(trial.stage("/project/data/train"))
        """
        source = Path(os.path.abspath(os.path.expanduser(path)))
        if not self._run.uid:
            return source
        self._flags.has_staged = self._flags.is_staging = True
        try:
            return staging.stage(source, self._run.uid, self._warn)
        finally:
            self._flags.is_staging = False

    @property
    def device(self) -> Any:
        """The `torch.device` to train on: the trial's GPU if it has one, otherwise the CPU.

        >>> model.to(trial.device)
        """
        import torch

        has_gpu = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        kind = next((kind for kind in has_gpu if has_gpu[kind]), "cpu")
        if kind == "cuda" and (own := seat.local_rank() % torch.cuda.device_count()):
            return torch.device(kind, own)
        return torch.device(kind)

    @property
    def dir(self) -> Path:
        """A folder for the trial's own files. Download copies it. Only a restart gets a new one."""
        path = self._home.files_dir(self.number, self._order.restarts)
        path.mkdir(parents=True, exist_ok=True)
        return path

    @property
    def config(self) -> Path | None:
        """The trial's own copy of the run's `config_file`, with its parameters in it. Or else None.

        >>> config = yaml.safe_load(trial.config.read_text())
        """
        return Path(os.environ[CONFIG_VARIABLE]) if CONFIG_VARIABLE in os.environ else None

    def save(self, name: str, obj: Any) -> Path:
        """Write a file in `trial.dir`, and return its path. The file is never left half written.

        If several ranks save under one name, the file of the lowest rank is kept.

        Args:
            name: The file's name. Its extension chooses the format, such as .pt, .pkl, .json,
                .npy, .csv or .png.
            obj: The object to save. If no format fits it, it is pickled.

        >>> trial.save("weights.pt", model.state_dict())
        >>> trial.save("scores.json", {"f1": 0.9})
        """
        if not isinstance(name, str | PurePath):
            raise TypeError("trial.save takes the name first, as in trial.save('model.pt', model).")
        relative = PurePath(name)
        if relative.is_absolute() or ".." in relative.parts or not relative.name:
            raise ValueError(
                f"trial.save writes inside trial.dir, but {name!r} is not a path inside that folder."
            )
        path = self.dir / relative
        if not (own := seat.seat()) or (process := seat.process(own)).of == 1:
            saving.save(path, obj)
        elif own.ask("names", "take", str(relative), process.rank):
            try:
                saving.save(path, obj)
            finally:
                own.ask("names", "release", str(relative))
        return path

    def _warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.append(text)
            self._writer.note(warning=text)
