"""Experiment names, and the ids made of them: `digits`, `digits/3`, `digits/3:7`."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from .errors import ExpmanError

MAX_NAME_BYTES = 200
_ID = re.compile(
    r"(?P<experiment>.*?)(?:/(?P<run>[0-9]{1,9}))?(?::(?P<trial>[0-9]{1,9}))?", re.DOTALL
)


class Id(NamedTuple):
    experiment: str
    run: int | None
    trial: int | None


def check_experiment(name: str) -> str:
    """Return the name as it is stored, if it can serve as one folder's name."""
    # macOS hands accents back decomposed.
    name = unicodedata.normalize("NFC", name)
    if (
        not name
        or name != name.strip()
        or name[0] in ".-"
        or not name.isprintable()
        or len(name.encode()) > MAX_NAME_BYTES
        or any(character in name for character in "/\\:")
    ):
        raise ExpmanError(
            f"{name[:80]!r} cannot name an experiment. "
            f"Use up to {MAX_NAME_BYTES} bytes of text without / \\ or :. "
            "Do not start with a dot, a dash or a space."
        )
    return name


def parse_id(text: str) -> Id:
    match = _ID.fullmatch(text) if isinstance(text, str) else None
    try:
        experiment = check_experiment(match["experiment"] if match else "")
    except ExpmanError:
        raise ExpmanError(
            f"{text!r} is not an id. Write an experiment (digits), a run (digits/3) "
            "or a trial (digits/3:7)."
        ) from None
    assert match
    run, trial = (None if part is None else int(part) for part in match.group("run", "trial"))
    return Id(experiment, run, trial)
