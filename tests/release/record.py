"""Pins a release: `python -m tests.release.record COMMIT` writes tests/data/release-COMMIT.

Every test in this folder then runs against that release too.
"""

import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .releases import DATA, HERE, Release, private_home


def record(commit, scratch):
    archive = subprocess.check_output(
        ["git", "archive", "--format=tar", commit, "jupyter_expman"], cwd=HERE.parents[1]
    )
    (fixtures := DATA / f"release-{commit}").mkdir()
    (fixtures / "package.tar.xz").write_bytes(lzma.compress(archive, preset=9))
    release = Release(fixtures, scratch)
    os.environ.update(private_home(scratch / "home"))
    (project := scratch / "project").mkdir()
    release.run("make_pickles.py", fixtures / "pickles", cwd=project)
    print(f"Wrote {fixtures}. Commit it, and never edit it.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        record(sys.argv[1], Path(name))
