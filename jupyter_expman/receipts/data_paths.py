"""Tells a trial's data from the files of its system, its libraries and its run."""

from __future__ import annotations

import os
import re
import sys

_SYSTEM = (
    "/proc/",
    "/sys/",
    "/dev/",
    "/etc/",
    "/lib/",
    "/lib64/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/share/",
    "/usr/local/",
    "/bin/",
    "/usr/bin/",
)
# Packages, the caches and logs of libraries, and the folders of runs.
_NO_DATA = re.compile(
    r"/(?:(?:site|dist)-packages|__pycache__|\.git|\.ipynb_checkpoints|wandb|mlruns|expman_runs"
    r"|\.cache|huggingface/(?:hub|modules|xet)|models--[^/]+"
    r"|expman-staged-\d+|torchinductor_\w+|[0-9a-f]{12}-\d+|\d+-[0-9a-f]{12})/"
    r"|\.(?:lock|pyc?|ipynb|so)/$"
)


def is_data(path: str, workdir: str) -> bool:
    """`path` is absolute."""
    if (inside := f"{path}/".removeprefix(workdir)) != f"{path}/" and inside[0] == "/":
        return not _NO_DATA.search(inside)
    pythons = (f"{top}/{part}" for top in (sys.base_prefix, sys.prefix) for part in ("lib", "bin/"))
    homes = (f"{os.path.expanduser('~')}/.", *pythons)
    return not (inside.startswith((*_SYSTEM, *homes)) or _NO_DATA.search(inside))
