"""The releases that are pinned in tests/data, and how to run a program under one of them."""

import os
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
DATA = HERE.parent / "data"
RELEASES = sorted(DATA.glob("release-*"))
# An empty module that only an unpacked release has. It tells a trial whose code is running it.
MARK = "jupyter_expman.released"


class Release:
    """A release's package, unpacked in a scratch folder. It is importable only while `installed`."""

    def __init__(self, fixtures, scratch):
        self.fixtures, self._scratch = fixtures, scratch
        self._unpacked = scratch / "unpacked"
        with tarfile.open(fixtures / "package.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(self._unpacked)
        (self._unpacked / f"{MARK.replace('.', '/')}.py").touch()
        # The front end is built, so git does not have it. No test looks into these scripts.
        (static := self._unpacked / "jupyter_expman" / "static").mkdir()
        for name in ("loader.js", "view.js"):
            (static / name).touch()

    @contextmanager
    def installed(self):
        """Yield the variables that select the release. Afterwards it is gone, as after an upgrade."""
        site = self._scratch / "site"
        site.symlink_to(self._unpacked)
        try:
            yield {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(self._scratch / "cache")}
        finally:
            site.unlink()

    def run(self, program, *arguments, cwd=None, env=None):
        with self.installed() as variables:
            return run_program(program, *arguments, cwd=cwd, env={**(env or {}), **variables})


def run_program(program, *arguments, cwd=None, env=None):
    """Run one of the programs beside this file. Return what it printed."""
    done = subprocess.run(
        [sys.executable, HERE / program, *arguments],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def private_home(folder):
    """Return the variables that keep a program from the user's own configuration and clusters."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "no-slurm.conf").touch()
    names = ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_STATE_HOME", "DASK_CONFIG")
    return {
        **{name: str(folder / name) for name in names},
        "SLURM_CONF": str(folder / "no-slurm.conf"),
    }
