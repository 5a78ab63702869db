import pytest
from playwright.sync_api import sync_playwright

from ..support import chromium, firefox
from ..support.jupyter import Server
from . import real_sized
from .lab import WINDOW, ZONE, Lab


@pytest.fixture(autouse=True)
def _older_runs(project, _same_seeds_each_time):
    real_sized.older_runs()


@pytest.fixture
def lab(request):
    """In Chromium, unless the test names the browsers as this fixture's parameter."""
    name = getattr(request, "param", "Chromium")
    program = {"Chromium": chromium, "Firefox": firefox}[name]
    if not program.PATH:
        pytest.skip(f"{name} not found; scripts/install-test-tools.sh installs it")
    with sync_playwright() as playwright:
        browser = program.launch(playwright)
        opened = Lab(browser.new_page(viewport=WINDOW, timezone_id=ZONE))
        yield opened
        browser.close()
    assert opened.outside_requests == []


@pytest.fixture(scope="session")
def _server(tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    (home / "no-slurm.conf").touch()
    started = Server(tmp_path_factory.getbasetemp(), home, base_url="/user/ada/")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_STATE_HOME", "DASK_CONFIG"):
            patch.setenv(name, str(home / name))
        patch.setenv("SLURM_CONF", str(home / "no-slurm.conf"))
        started.__enter__()
    yield started
    started.__exit__()


@pytest.fixture
def server(_server):
    """One that the tests share, as it is slow to start. Each test's project is a folder under its root."""
    yield _server
    for session in _server.request("api/sessions")[1]:
        _server.request(f"api/sessions/{session['id']}", method="DELETE")
    for saved in _server.root.glob("jupyter*/config/lab/user-settings/*/*/*.jupyterlab-settings"):
        saved.unlink()


@pytest.fixture
def own_server(project, tmp_path):
    """One that has this test's environment."""
    with Server(project, tmp_path / "jupyter") as started:
        yield started
