import pickle
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ..support.hub import PROXY
from ..support.ondemand import PASSWORD, portal
from .lab import View
from .test_widget import HELD, NEARLY, TRAIN


@pytest.fixture
def address(project, tmp_path):
    if not PROXY.exists():
        pytest.skip("configurable-http-proxy not found; `npm ci` installs it")
    with portal(project, tmp_path / "jupyter") as url:
        yield url


def test_behind_a_prefixing_proxy_everything_stays_under_the_prefix(lab, address):
    asked = []
    lab.page.context.on("request", lambda request: asked.append(request.url))
    assert lab.page.request.get(f"{address}expman/v1/runs").status == 403
    lab.page.request.post(f"{address}login", form={"password": PASSWORD})
    lab.page.goto(f"{address}lab")
    lab.folder = Path()
    lab.wait_for_app()
    lab.open_notebook("a.ipynb", [TRAIN, HELD])
    lab.start_all()
    View(lab.output(1)).has_trials(NEARLY)

    sidebar = lab.open_sidebar()
    sidebar.refresh()
    sidebar.has_trials(NEARLY)
    expect(sidebar.lines).to_have_count(20)
    sidebar.open_trial(59).button("Stop").click()
    expect(lab.output(1)).to_contain_text("train/1 is complete (59 complete, 1 stopped)")
    sidebar.refresh()
    trial = sidebar.open_trial(1)
    assert pickle.loads(lab.saved(trial.button("Save output").click))["model"] == [1]
    sidebar.back()
    lab.screenshot("ondemand")

    sidebar.choose("TensorBoard")
    expect(lab.dialog).to_contain_text(f"{address}expman/tensorboard/")
    with lab.page.context.expect_page() as opened:
        View(lab.dialog).button("Go to").click()
    # The page shows the trials that TensorBoard had loaded when it was opened.
    expect(opened.value.locator("scalar-card").first).to_contain_text(" optimizer.learning_rate=")
    expect(opened.value.locator("scalar-card line-chart").first).to_be_visible()
    # TensorBoard asks for its fonts at the root, and does without them.
    others = [url for url in asked if url.startswith("http") and not url.startswith(address)]
    assert [url for url in others if "/font-roboto/" not in url] == []
