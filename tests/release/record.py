"""Pins a release: `python -m tests.release.record COMMIT` writes tests/data/release-COMMIT.

Every test in this folder then runs against that release too. Before recording, add the release's
new routes to `routes.py`, and examples of its new options and keys to `test_options.py`.
"""

import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ..support.jupyter import Server
from . import routes
from .releases import DATA, HERE, Release, private_home


def record_routes(release, project, home):
    with release.installed() as variables:
        os.environ.update(variables)
        with Server(project, home) as server:
            found = routes.call_all(server)
            refusal = server.request("expman/v1/zzzz")[1]["message"]
    served = set(refusal.partition("The requests are: ")[2].rstrip(".").split(", "))
    if missing := served - {route.split()[1] for route in found}:
        sys.exit(f"routes.py does not call these routes: {', '.join(sorted(missing))}.")
    return found


def record(commit, scratch):
    archive = subprocess.check_output(
        ["git", "archive", "--format=tar", commit, "jupyter_expman"], cwd=HERE.parents[1]
    )
    (fixtures := DATA / f"release-{commit}").mkdir()
    (fixtures / "package.tar.xz").write_bytes(lzma.compress(archive, preset=9))
    release = Release(fixtures, scratch)
    os.environ.update(private_home(scratch / "home"))

    (project := scratch / "project").mkdir()
    release.run("make_ended_runs.py", cwd=project)
    surface = json.loads(release.run("surface.py", cwd=project))
    surface["routes"] = record_routes(release, project, scratch / "jupyter")
    (fixtures / "surface.json").write_text(json.dumps(surface, indent=2) + "\n")

    (other := scratch / "pickles").mkdir()
    release.run("make_pickles.py", fixtures / "pickles", cwd=other)
    print(f"Wrote {fixtures}. Commit it, and never edit it.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        record(sys.argv[1], Path(name))
