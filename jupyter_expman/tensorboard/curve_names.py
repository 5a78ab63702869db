"""What to call a TensorBoard tag, which TensorBoard tells from its namesakes only by its folder."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

Folder = tuple[str, ...]  # below trial.dir

_SPLIT = re.compile(r"train(?:ing)?|val(?:id(?:ation)?)?|eval|dev|test", re.IGNORECASE)
# Libraries start a folder like these each time that they are run.
_OF_ONE_START = re.compile(r"^version_\d+$|\d\d[-_:]\d\d[-_:]\d\d|\d{8}")


class Source(NamedTuple):
    folder: Folder
    tag: str


def _parts(source: Source) -> tuple[Folder, str]:
    """Split a folder into what only locates the tag, and the ending that its name always gets."""
    folder, tag = source
    prefix = f"{tag.replace('/', '_')}_"  # add_scalars(tag, {key: ...}) writes in <tag>_<key>
    for at in reversed(range(len(folder))):
        if folder[at].startswith(prefix) and not _OF_ONE_START.search(folder[at]):
            return folder[:at], "/".join(folder[at:]).removeprefix(prefix)
    for at in reversed(range(len(folder))):
        # Further up, "test" is more likely what an experiment is called.
        if _SPLIT.fullmatch(folder[at]) and not _lasting(folder[at + 1 :]):
            said = folder[at].lower() in re.split(r"[_/. -]", tag.lower())
            return folder[:at] + folder[at + 1 :], "" if said else folder[at]
    return folder, ""


def _lasting(folder: Folder) -> Folder:
    return tuple(part for part in folder if not _OF_ONE_START.search(part))


def plain_name(source: Source) -> str:
    """Name a tag that has no namesake: `loss`, or `loss/val` in a folder `val`."""
    return "/".join(filter(None, [source.tag, _parts(source)[1]]))


def names(sources: Collection[Source], earlier: Collection[Source]) -> dict[Source, str]:
    """Tell apart the sources of one plain name, from each other and from earlier attempts' folders."""
    places = {source: _lasting(_parts(source)[0]) for source in sources}
    if len(set(places.values())) < len(places):
        places = {source: source.folder for source in sources}
    others = [*places.values(), *(_lasting(_parts(source)[0]) for source in earlier)]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*others, strict=False))))
    return {
        source: "/".join(filter(None, [source.tag, *place[shared:], _parts(source)[1]]))
        for source, place in places.items()
    }
