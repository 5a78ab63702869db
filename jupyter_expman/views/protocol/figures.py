"""Trials' figures and texts: first what there is, and then the files that are looked at."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from itertools import groupby
from typing import cast

from ... import files
from ...manager.sync import figures as fetching
from ...model.errors import ExpmanError
from ...store import figures
from ...store.run_folder import RunFolder
from ..analysis.search_progress import some_of
from . import reply_types as rt
from .requests import BadRequestError

_MAX_STEPS = 2000  # of one name; more than a slider can tell apart
_MAX_TEXT = 100_000


def listing(run: RunFolder, trials: Sequence[int]) -> rt.FigureList:
    state, found = run.snapshot().state, list[rt.FigureSeries]()
    for number in trials:
        listed = figures.listed(run, number, state.trials[number])
        for (name, _), group in groupby(listed, lambda one: (one.name, one.step is None)):
            own = some_of(list(group), _MAX_STEPS)
            steps = [one.step for one in own if one.step is not None]
            keys = [_key(run, one) for one in own]
            found.append({"trial": number, "name": name, "steps": steps, "keys": keys})
    return {"figures": found}


def _key(run: RunFolder, figure: figures.Figure) -> str:
    """It changes with the contents, so the view can keep what it has fetched."""
    replaceable = files.entries([run.path / figure.file] * (figure.step is None))
    return "".join([figure.file, *(f"@{entry.mtime_ns}" for entry in replaceable)])


def contents(run: RunFolder, keys: Sequence[str]) -> rt.FigureContents:
    """A reply that would be very large has only some, and the view asks again for the rest."""
    wanted = {key.partition("@")[0]: key for key in keys}
    if wrong := [key for file, key in wanted.items() if not figures.is_file_name(file)]:
        raise BadRequestError(f"keys has {wrong[0]!r}, which no reply to `figures` has given.")
    found: dict[str, rt.FigureContent] = {}
    size, problem = (
        0,
        "Its file is not in the project or the job folder. It may be late, or purged.",
    )
    try:
        for file, data in fetching.contents(run, wanted):
            found[wanted[file]] = _content(file, data)
            if (size := size + len(data)) > figures.BATCH_BYTES:
                return {"contents": found}
    except (ExpmanError, OSError) as error:
        problem = f"It could not be fetched. {error}"
    return {"contents": {key: found.get(key, {"problem": problem}) for key in keys}}


def named(name: str, file: str, data: bytes) -> rt.Figure:
    return cast(rt.Figure, {"name": name, **_content(file, data)})


def _content(file: str, data: bytes) -> rt.FigureContent:
    if file.endswith(".png"):
        return {"png": base64.b64encode(data).decode()}
    text = data.decode(errors="replace")
    if file.endswith(".json"):
        return {"plotly": text}
    more = "\n[The rest is in its file, which figures() gives.]" * (len(text) > _MAX_TEXT)
    return {"text": text[:_MAX_TEXT] + more}
