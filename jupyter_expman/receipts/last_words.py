"""Finds what a program said of its failure, in what it printed."""

from __future__ import annotations

import re
import traceback
from collections.abc import Collection

from ..metrics.patterns import plain
from ..model.secrets import found_in, masked, redacted
from . import error_secrets

_BOX = re.compile("[\u2500-\u257f]+")
_RANK = re.compile(r"^\[(rank|default)\d+\]: ?", re.MULTILINE)
_EXCEPTION = re.compile(r"^Traceback \(most recent call last\):\n(?:\s.*\n)+(\S.*)", re.MULTILINE)
# A launcher's own exception says only that another process failed.
_ECHO = re.compile(r"\S*(ChildFailedError|CalledProcessError|SignalException)\b")
_NEAR_END_LINES = 100


def summary_of(error: BaseException, params: Collection[str] = ()) -> str:
    """Return one line. A long one keeps its end, because a quoted traceback ends with the cause.

    The `params` are on record, so a secret among them is masked where it is shown, unless the cut
    could split it.
    """
    said, known = "".join(traceback.format_exception_only(error)), error_secrets.around(error)
    if len(text := " ".join(redacted(said, known - set(params)).split())) > 300:
        text = redacted(text, known)
        text = masked(text, found_in(text))
    return text if len(text) <= 300 else f"{text[:150]} … {text[-150:]}"


def is_echo(summary: str) -> bool:
    return bool(_ECHO.match(summary))


def last_words(printed: str) -> str:
    """Return its last exception, or else its last line, or the text in its last box."""
    lines = [line for line in _RANK.sub("", plain(printed)).splitlines() if line.strip()]
    raised = _EXCEPTION.findall("\n".join(lines[-_NEAR_END_LINES:]))
    if own := [line for line in raised if not is_echo(line)]:
        lines = own
    elif lines and not _BOX.sub("", lines[-1]).strip():
        tops = [n for n, line in enumerate(lines) if line.lstrip().startswith(("╭", "┌", "┏"))]
        lines = [" ".join(_BOX.sub(" ", " ".join(lines[tops[-1] if tops else -2 :])).split())]
    return lines[-1].strip()[:300] if lines else ""
