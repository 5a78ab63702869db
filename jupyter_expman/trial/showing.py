"""The figures and texts that a trial shows, by its own calls or through another library."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from typing import Any

from .. import files
from ..link.messages import Start
from ..metrics.format import FIGURE
from ..metrics.writer import MetricsWriter
from ..model.errors import lost_writes
from ..store import figures as stored
from ..store.layout import Layout
from . import figures, scalars

MAX_NAMES = 2000  # they share the keys of the metrics file
_OWN = "trial"


class Showing(ABC):
    """The part of `Trial` that keeps figures and texts."""

    number: int
    _folder: Layout
    _order: Start
    _writer: MetricsWriter
    _is_copy: bool

    @abstractmethod
    def _warn(self, text: str) -> None: ...

    def figure(self, name: str, fig: Any, step: int | None = None) -> None:
        """Add a figure to the trial, to be shown in the view.

        Args:
            name: A short name.
            fig: A matplotlib figure, a Plotly figure, an image, or a batch or a list of images.
            step: A whole number, such as the epoch. The figure of every step is kept. Without a
                step, the figure replaces an earlier one with the same name.

        >>> trial.figure("confusion", fig)
        >>> trial.figure("samples", images, step=epoch)
        """
        _check_name(name, "trial.figure('samples', fig)")
        if self._shows and step is None:
            suffix, data = figures.encode(fig)
            self._write(stored.latest_file(self.number, self._order.attempt, name, suffix), data)
        elif self._shows:
            self._keep(_OWN, name, figures.encode(fig), scalars.step(step))

    def text(self, name: str, text: str, step: int | None = None) -> None:
        """Add a text to the trial, to be shown in the view. The text of every step is kept.

        Args:
            name: A short name.
            text: Any text, such as what a model has written. It is shown as it is.
            step: A whole number, such as the epoch. By default, each name counts from 0.

        >>> trial.text("generated", text, step=epoch)
        """
        _check_name(name, "trial.text('generated', text)")
        if not isinstance(text, str):
            raise TypeError(
                f"trial.text takes a string, not a {type(text).__name__}. Convert it with str(), or join its lines."
            )
        if self._shows:
            at = None if step is None else scalars.step(step)
            self._keep(_OWN, name, figures.encode_text(text), at)

    @property
    def _shows(self) -> bool:
        return not (self._order.rank or self._is_copy or self._writer.is_silent)

    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        """By name, who has shown something under it."""
        return {}

    @functools.cached_property
    def _written(self) -> set[int]:
        return set()

    def _keep(self, source: str, name: str, encoded: tuple[str, bytes], step: int | None) -> None:
        """Two sources may count steps differently. So the trial's own calls, or the first, get the name."""
        if name not in self._sources and len(self._sources) >= MAX_NAMES:
            raise ValueError(
                f"A trial can have at most {MAX_NAMES:,} names of figures and texts, so it cannot add {name!r}. "
                "Do not put counters in names. Pass them as the step."
            )
        if (owner := self._sources.setdefault(name, source)) != source:
            if source != _OWN:
                return self._keep(source, f"{name}/{source}", encoded, step)
            self._rename(name, f"{name}/{owner}")
            self._sources[name] = source
        value = stored.value_of(*encoded)
        file = stored.step_file(self.number, self._order.attempt, value)
        if value in self._written or self._write(file, encoded[1]):
            self._written.add(value)
            self._writer.points({FIGURE + name: float(value)}, step)

    def _rename(self, name: str, new: str) -> None:
        if name in self._sources and new not in self._sources:
            self._sources[new] = self._sources.pop(name)
            self._writer.rename(FIGURE + name, FIGURE + new)

    def _counted(self, name: str, step: int) -> int:
        """Return this step, or the name's next one if it has got further."""
        self._writer.mark_as_counted([FIGURE + name])
        return max(step, self._writer.steps.get(FIGURE + name, 0))

    def _write(self, file: str, data: bytes) -> bool:
        try:
            files.write(self._folder.path / file, data)
        except OSError as error:
            self._warn(lost_writes("figures and texts", error))
            return False
        return True


def _check_name(name: object, example: str) -> None:
    if not stored.stem_of(name):
        raise ValueError(f"{example.partition('(')[0]} takes a short name first, as in {example}.")
