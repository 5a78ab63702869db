"""Keeps the figures that a screen would have shown: those of `plt.show()`, and a notebook's."""

from __future__ import annotations

import base64
import functools
import os
import sys
import time
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from ..trial import figures
from ..trial.trial import Trial
from .capturing import capturing, warning

_NOT_THE_USERS = {"matplotlib", "matplotlib_inline", "IPython", __name__.partition(".")[0]}
# The calls of pyplot that choose a figure to draw on. All of its plotting functions call `gca`.
_DRAWING_CALLS = ("figure", "gca", "axes", "subplot", "subplot2grid", "suptitle")
_ANIMATION_SHARE = 0.05  # of the time, for the frames of `plt.pause`

_kept: WeakKeyDictionary[Any, bytes] = WeakKeyDictionary()  # as each figure was last kept
_dismissed: WeakKeyDictionary[Any, None] = WeakKeyDictionary()  # a user would have closed these
_next_frame: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


def wrap_pyplot(plt: Any) -> None:
    """After `show`, a screen's figures are gone, and the next plot begins a new one.

    With no screen they stay, and programs count on that to save them. So they are closed only
    once pyplot is asked to draw again.
    """
    real_show, real_show_one = plt.show, plt.Figure.show

    def own_trial() -> Trial | None:
        trial = capturing()
        # The inline backend hands its figures to IPython.
        return trial if trial and trial._shows and "inline" not in plt.get_backend() else None

    @functools.wraps(real_show)
    def show(*args: Any, **kwargs: Any) -> Any:
        if not (trial := own_trial()):
            return real_show(*args, **kwargs)
        caller = sys._getframe(1)
        is_frame = caller.f_globals is vars(plt) and caller.f_code.co_name == "pause"
        blocks = not plt.isinteractive() if kwargs.get("block") is None else kwargs["block"]
        shown = _open_figures()
        for figure in shown:
            if not is_frame or time.monotonic() >= _next_frame.get(figure, 0):
                _keep_figure(trial, figure)
        if blocks and trial._run.uid:
            _dismissed.update(dict.fromkeys(shown))
        return _without_complaint(real_show, *args, **kwargs)

    @functools.wraps(real_show_one)
    def show_one(figure: Any, *args: Any, **kwargs: Any) -> Any:
        if not (trial := own_trial()):
            return real_show_one(figure, *args, **kwargs)
        was_closed_here = figure in _kept and figure not in _open_figures()
        _keep_figure(trial, figure)
        return (
            None if was_closed_here else _without_complaint(real_show_one, figure, *args, **kwargs)
        )

    def afresh(real: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(real)
        def call(*args: Any, **kwargs: Any) -> Any:
            for figure in list(_dismissed):
                # One that was cleared, or is asked for by itself, is meant to be used again.
                if figure.axes and not any(figure is given for given in args):
                    plt.close(figure)
            _dismissed.clear()
            return real(*args, **kwargs)

        return call

    plt.show, plt.Figure.show = show, show_one
    for name in _DRAWING_CALLS:
        setattr(plt, name, afresh(getattr(plt, name)))


def _without_complaint(show: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is non-interactive, and thus cannot be shown")
        return show(*args, **kwargs)


def _open_figures() -> list[Any]:
    """`plt.figure(number)` would make each one the current figure."""
    managers = sys.modules["matplotlib._pylab_helpers"].Gcf.get_all_fig_managers()
    return [manager.canvas.figure for manager in sorted(managers, key=lambda one: one.num)]


def wrap_ipython(formatters: Any) -> None:
    """All that a notebook shows passes here: a cell's figures, its last value, and `display`."""

    @functools.wraps(real := formatters.DisplayFormatter.format)
    def format(self: Any, thing: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(self, thing, *args, **kwargs)
        if (trial := capturing()) and trial._shows:
            image = result[0].get("image/png") or result[0].get("image/jpeg")
            module = sys.modules.get("matplotlib.figure")
            if module and isinstance(thing, module.Figure):
                _keep_figure(trial, thing, image, is_output=True)
            elif image:
                _keep_other(trial, image)
            elif hasattr(type(thing), "to_plotly_json") and hasattr(type(thing), "show"):
                _keep_other(trial, thing)
        return result

    formatters.DisplayFormatter.format = format


def wrap_plotly(types: Any) -> None:
    @functools.wraps(real := types.BaseFigure.show)
    def show(figure: Any, *args: Any, **kwargs: Any) -> Any:
        if (trial := capturing()) and trial._shows:
            _keep_other(trial, figure)
        return real(figure, *args, **kwargs)

    types.BaseFigure.show = show


def _keep_other(trial: Trial, thing: Any) -> None:
    with warning(trial, "the screen", "figures"):
        trial._keep("screen", _place(), _encoded(thing), None)


def _keep_figure(
    trial: Trial, figure: Any, image: bytes | str | None = None, *, is_output: bool = False
) -> None:
    with warning(trial, "the screen", "figures"):
        began, encoded = time.monotonic(), _encoded(image or figure)
        # A notebook shows a figure twice if it is also the cell's last value.
        is_repeat = (is_output or figure in _dismissed) and _kept.get(figure) == encoded[1]
        if figure.get_children()[1:] and not is_repeat:
            trial._keep("screen", _name_of(figure), encoded, None)
        _kept[figure] = encoded[1]
        _next_frame[figure] = began + (time.monotonic() - began) / _ANIMATION_SHARE


def _encoded(thing: Any) -> tuple[str, bytes]:
    return figures.encode(base64.b64decode(thing) if isinstance(thing, str) else thing)


def _name_of(figure: Any) -> str:
    """A title tends to change with the epoch or the parameters, so it would match no other step or trial."""
    if label := figure.get_label():
        return str(label)
    is_open = "matplotlib.pyplot" in sys.modules and figure in (shown := _open_figures())
    index = shown.index(figure) if is_open else 0
    return _place() + f" ({index + 1})" * bool(index)


def _place() -> str:
    """Name the line that shows something. At a cell's end there is none, and the cell is named."""
    cell = os.environ.get("IPYKERNEL_CELL_NAME", "cell").rpartition(", ")[2]
    frame: FrameType | None = sys._getframe(1)
    while frame and (package := _package_of(frame)) in _NOT_THE_USERS:
        frame = frame.f_back
    if not frame or package == "ipykernel":
        return cell
    code = frame.f_code
    if code.co_name != "<module>":
        return f"{code.co_name}, line {frame.f_lineno}"
    is_cell = "get_ipython" in frame.f_globals
    return f"{cell if is_cell else os.path.basename(code.co_filename)}, line {frame.f_lineno}"


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
