import pytest

from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes


@pytest.fixture
def ask(project):
    def ask(name, /, **arguments):
        if name in ("plan", "start", "replan", "again"):
            arguments = {
                "params": {},
                "mode": "batch-simultaneous",
                "cluster": "local",
                **arguments,
            }
        return routes.answer(Project(project), name, arguments)

    return ask
