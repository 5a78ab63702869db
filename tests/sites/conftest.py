from contextlib import ExitStack
from pathlib import Path

import pytest

from ..support import slurm
from ..support.sites import SITES, counting_calls


@pytest.fixture
def site(project, monkeypatch):
    """Return a function that starts the named site, with a profile for `slurm`. Its `calls` are counted."""
    programs = (*slurm.PROGRAMS, *slurm.ACCOUNTING_PROGRAMS)
    if missing := [program for program in programs if not slurm.which(program)]:
        pytest.skip(f"{', '.join(missing)} not found; scripts/install-test-tools.sh installs them")
    with ExitStack() as stack:

        def start(name, profile="", **rules):
            started = stack.enter_context(SITES[name](**rules))
            started.calls = stack.enter_context(counting_calls(started.env))
            for variable, value in started.calls.env.items():
                monkeypatch.setenv(variable, value)
            if profile:
                Path("expman.toml").write_text(f"[clusters.slurm]\n{profile}")
            return started

        yield start
