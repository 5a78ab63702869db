"""Runs the user's `notify` command, once for each end of a run."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..model import events as ev
from ..model import leads, standings
from ..model.secrets import redacted
from ..model.spec import RunSpec
from ..model.state import RunState
from ..model.status import FAILED
from ..model.units import format_duration
from ..store.layout import Layout

_TIMEOUT_S = 60.0


def claim(folder: Layout, launch: ev.Launched) -> bool:
    """Of a driver and the refreshes that find a run ended, exactly one gets True."""
    return folder.call(_make, folder.notified_mark(launch.chapter))


def _make(path: Path) -> bool:
    try:
        path.mkdir(parents=True)
    except FileExistsError:
        return False
    return True


def summary(id: str, spec: RunSpec, state: RunState) -> str:
    counts = Counter(trial.status for trial in state.trials)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no trial"
    lead = leads.lead(standings.Standings.recorded(spec, state))
    failed = next(
        (f"Trial {n}: {t.reason}" for n, t in enumerate(state.trials) if t.status in FAILED), ""
    )
    lines = [
        f"{id} has ended: {standings.shortfall(state) or state.status} ({tally}), after {format_duration(state.spent_s())}.",
        state.reason,
        lead.text.removeprefix("★ ") if lead else "",
        failed,
        f"To see it: expman refresh {shlex.quote(id)}",
    ]
    return redacted("".join(f"{line}\n" for line in lines if line))


def send(command: Sequence[str], id: str, spec: RunSpec, state: RunState, workdir: str) -> str:
    """Return a warning if it fails."""
    # A file and not a pipe, which a mail program's own child would keep open.
    with tempfile.TemporaryFile() as printed:
        try:
            code = subprocess.run(
                [os.path.expanduser(command[0]), *command[1:]],
                input=summary(id, spec, state).encode(errors="replace"),
                stdout=printed,
                stderr=printed,
                cwd=workdir if os.path.isdir(workdir) else None,
                env={**os.environ, "EXPMAN_RUN": id, "EXPMAN_STATUS": state.status.value},
                timeout=_TIMEOUT_S,
                check=False,
            ).returncode
            what = f"exited with code {code}" if code else ""
        except subprocess.TimeoutExpired:
            what = f"took over {_TIMEOUT_S:g} s, and was killed"
        except (OSError, ValueError) as error:
            what = f"could not be started ({getattr(error, 'strerror', error)})"
        printed.seek(0)
        said = redacted(printed.read()[-300:].decode(errors="replace")).strip()
    return (
        what and f"No notification was sent: the notify command {command[0]} {what}. {said}".strip()
    )
