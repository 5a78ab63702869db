"""Takes out of a report's texts what should stay on this machine."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...freezing.settings import SECRET
from ...store.run_folder import RunFolder

_SHORTEST_SECRET = 8
_ASSIGNED_SECRET = re.compile(
    rf"""((?:{SECRET.pattern}|(?:key|token)\b)\w*["'\]]*\s*[=:,]\s*(["']))[\w.+/=-]{{12,}}(?=["'])""",
    re.IGNORECASE,
)


def scrubber(runs: list[RunFolder]) -> Callable[[Any], Any]:
    """Return a function that cleans every string in a piece of JSON."""
    secrets = {value for name, value in os.environ.items() if SECRET.search(name)}
    folders = {str(Path.home()): "~", str(Path.home().resolve()): "~"}
    for run in runs:
        folders[str(run.store.parent)] = "."
        if launch := run.snapshot().state.launch:
            secrets |= {*launch.env.values(), *run.manifest(launch.version).variables.values()}
            if "ssh" in launch.profile or not Path(launch.workdir).is_relative_to(run.store.parent):
                folders[launch.workdir] = "."
    short = {
        **{s: "…" for s in secrets if len(s) >= _SHORTEST_SECRET},
        **{f: to for f, to in folders.items() if len(f) > 1},
    }
    found = re.compile(
        "|".join(
            rf"(?<![\w.]){re.escape(text)}(?![\w-])" if text in folders else re.escape(text)
            for text in sorted(short, key=len, reverse=True)
        )
    )

    def scrub(value: Any) -> Any:
        if isinstance(value, str):
            return _ASSIGNED_SECRET.sub(r"\1…", found.sub(lambda match: short[match[0]], value))
        if isinstance(value, dict):
            return {key: item if key == "png" else scrub(item) for key, item in value.items()}
        return [scrub(item) for item in value] if isinstance(value, list | tuple) else value

    return scrub
