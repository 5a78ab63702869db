"""The last figures and texts of a run's best trials, for a report."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from ...log import logged
from ...manager.sync import figures as fetching
from ...model.errors import ExpmanError
from ...model.units import first_few
from ...store import figures
from ...store.run_folder import RunFolder
from ..protocol import reply_types as rt
from ..protocol.figures import named
from .pictures import lightened, size_of
from .privacy import Scrubber

_TRIALS = 3
_MAX_NAMES = 12  # of a trial
_PIXELS, _FEWER_PIXELS = (560, 400, 280), (200, 140)


def last_ones(
    run: RunFolder, ranked: Iterable[int], top: int | None, room: int | None, scrubber: Scrubber
) -> tuple[list[rt.Figure], list[str]]:
    """Return them, and what is left out. They take at most `room` bytes, or else stay whole."""
    trials = run.snapshot().state.trials
    drew = [n for n in ranked if trials[n].result and figures.has_any(run, n, trials[n])]
    best, wanted, large = drew[: top or _TRIALS], list[tuple[int, figures.Figure]](), list[str]()
    for number in best:
        last = list({one.name: one for one in figures.listed(run, number, trials[number])}.values())
        count = len(last) if room is None else _MAX_NAMES
        wanted += [(number, one) for one in last[:count]]
        large += [one.name for one in last[count:]]
    contents: dict[str, bytes] = {}
    with logged(f"fetch the figures of {run.id}", ExpmanError, OSError):
        contents.update(fetching.contents(run, (one.file for _, one in wanted)))
    lacking = [number for number, one in wanted if one.file not in contents]
    found = [
        _cleaned({**named(one.name, one.file, data), "trial": number, "step": one.step}, scrubber)
        for number, one in wanted
        if (data := contents.get(one.file)) is not None
    ]
    if room is not None:
        found, dropped = _fitted(found, room)
        large += dropped
    notes = [
        f"Figures are shown for the best {len(best)} of {len(drew):,} trials that have any."
        * (len(drew) > len(best)),
        f"Some figures of trial {first_few(list(dict.fromkeys(lacking)), 5)} could not be fetched."
        * bool(lacking),
        (
            f"Some figures are left out, to keep the report small: {first_few([*map(repr, dict.fromkeys(large))], 5)}. "
            "To keep them, make the report with --keep-figures (keep_figures=True)."
        )
        * bool(large),
    ]
    found.sort(key=lambda figure: figures.in_order(figure["name"]))
    return scrubber.json(found), scrubber.json([*filter(None, notes)])


def _cleaned(figure: rt.Figure, scrubber: Scrubber) -> rt.Figure:
    """Before a text is shortened, which could leave the half of a secret."""
    return {**figure, "text": scrubber.message(figure["text"])} if "text" in figure else figure


def _fitted(whole: list[rt.Figure], room: int) -> tuple[list[rt.Figure], list[str]]:
    """Shrink all alike, so that they can be compared. Then the best trials get the room first."""
    for pixels in _PIXELS:
        if sum(map(size_of, small := [lightened(figure, pixels) for figure in whole])) <= room:
            break
    kept, dropped = [], []
    for original, figure in zip(whole, small, strict=True):
        sizes = chain([figure], (lightened(original, pixels) for pixels in _FEWER_PIXELS))
        if fitting := next((one for one in sizes if size_of(one) <= room), None):
            kept.append(fitting)
            room -= size_of(fitting)
        else:
            dropped.append(figure["name"])
    return kept, dropped
