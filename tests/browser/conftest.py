import shutil

import pytest
from playwright.sync_api import sync_playwright

from ..support.jupyter import Server
from .lab import Lab

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def lab():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not found:
        pytest.skip("Chromium not found; scripts/install-test-tools.sh installs it")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=found, args=[*_QUIET, loopback_only])
        opened = Lab(browser.new_page(viewport={"width": 1280, "height": 900}))
        yield opened
        browser.close()
    assert opened.outside_requests == []


@pytest.fixture
def server(project, tmp_path):
    with Server(project, tmp_path / "jupyter") as started:
        yield started
