"""Which Slurm the tests start: the system's, or the version that `TEST_SLURM` names.

`make slurms` unpacks the other versions into the Python environment.
"""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

VARIABLE = "TEST_SLURM"
CHOSEN = os.environ.get(VARIABLE, "")
FOLDER = Path(sys.prefix, "slurm", CHOSEN) if CHOSEN else None


def put_on_path():
    """Jobs inherit the PATH, so their commands are of the same version."""
    if not FOLDER:
        return
    if not (FOLDER / "version").exists():
        there = ", ".join(sorted(p.parent.name for p in FOLDER.parent.glob("*/version")))
        sys.exit(f"{VARIABLE}={CHOSEN}, but `make slurms` has unpacked: {there or 'nothing'}.")
    if str(FOLDER / "bin") not in os.environ["PATH"].split(":"):
        os.environ["PATH"] = f"{FOLDER / 'bin'}:{os.environ['PATH']}"


@functools.cache
def release():
    """Return the release of the Slurm on PATH, such as 24.11. Releases sort as text."""
    with_no_lookup = {**os.environ, "SLURM_CONF": os.devnull}
    daemon = FOLDER / "bin" / "slurmd" if FOLDER else "slurmd"
    with_no_lookup["PATH"] += ":/usr/sbin"
    printed = subprocess.check_output([daemon, "-V"], env=with_no_lookup, text=True)
    return re.search(r"\d\d\.\d\d", printed)[0]


def settings():
    """Return what slurm.conf and slurmdbd.conf need to find this version's plugins."""
    return {"PluginDir": FOLDER / "plugins"} if FOLDER else {}


def slurmd_options():
    return ["-d", str(FOLDER / "bin" / "slurmstepd")] if FOLDER else []


def without_cgroups():
    """Return a cgroup.conf with which slurmd starts where there is no systemd."""
    return f"CgroupPlugin={'disabled' if release() >= '24.05' else 'cgroup/v1'}\n"
