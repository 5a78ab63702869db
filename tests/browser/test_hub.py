"""The main job under a real JupyterHub, which checks XSRF on a page's GET requests too."""

import pickle
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ..support.hub import PROXY, Hub
from ..support.waiting import open_gate, until
from .lab import SCREENSHOTS, View
from .real_sized import older_runs
from .test_widget import HELD, NEARLY, RUN, TRAIN

STATUS_OF = "url => fetch(url, {redirect: 'manual', cache: 'no-store'}).then(reply => reply.status)"


@pytest.fixture
def hub(slurm, tmp_path, monkeypatch):
    if not PROXY.exists():
        pytest.skip("configurable-http-proxy not found; `npm ci` installs it")
    with Hub(tmp_path / "hub") as started:
        (started.homes / "ada").mkdir(parents=True)
        monkeypatch.chdir(started.homes / "ada")
        older_runs()
        yield started


@pytest.mark.timeout(600)
def test_a_user_of_a_hub_has_everything_and_another_user_gets_nothing(hub, lab):
    hub.log_in(lab.page, "ada", "/hub/spawn")
    lab.page.wait_for_url("**/user/ada/lab*", timeout=200_000)
    lab.folder = Path()
    lab.wait_for_app()
    cells = [
        f"{HELD} --experiment here",
        f"{RUN} --cluster slurm",
    ]
    lab.open_notebook("a.ipynb", [TRAIN, *cells])
    lab.start_all()
    waiting = View(lab.output(1))
    waiting.has_trials(NEARLY)
    expect(waiting.chart("eval/f1").lines).to_have_count(20)
    open_gate()
    expect(lab.output(2)).to_contain_text("Submitted to slurm")
    until(
        lambda: any(
            b"RunEnded" in p.read_bytes()
            for p in Path().glob("expman_runs/.jobs/*/journal/1/*/events")
        )
    )

    sidebar = lab.open_sidebar()
    sidebar.refresh()
    sidebar.has_trials("60 complete")
    trial = sidebar.open_trial(1)
    trial.button("Download").click()
    assert pickle.loads(lab.saved(trial.button("Save output").click))["model"] == [1]

    lab.open_notebook(
        "b.ipynb", ["%load_ext jupyter_expman\n%expman report train\n%expman tensorboard train"]
    )
    lab.run_all()
    expect(lab.dialog).to_contain_text("Statusrunning")
    expect(lab.page.locator(".expman-report")).to_contain_text("Report on train/1")
    with lab.page.context.expect_page() as opened:
        View(lab.dialog).button("Go to").click()
    board = opened.value
    board.on("request", lab._note_request)
    expect(board.get_by_text("1/0 optimizer.learning_rate=1e-05").first).to_be_visible()
    expect(board.locator("scalar-card line-chart").first).to_be_visible()
    expect(board.locator("scalar-card").first).to_contain_text("1/0 optimizer.learning_rate")
    board.screenshot(path=SCREENSHOTS / "hub-tensorboard.png")
    address = board.url.partition("?")[0].partition("#")[0]
    assert board.evaluate(STATUS_OF, f"{address}data/runs") == 200
    # Another page of the same host has her cookie, but is not TensorBoard's.
    assert lab.page.evaluate(STATUS_OF, f"{address}data/runs") in (0, 403)

    mine = f"{hub.url}/user/ada/expman/v1"
    assert "Report on train/1" in board.goto(f"{mine}/report?runs=train/1&html=true").json()["page"]

    other = lab.page.context.browser.new_page()
    hub.log_in(other, "bob")
    for url in (
        f"{address}data/runs",
        f"{mine}/runs",
        f"{mine}/file?run=train/1&trial=1&name=output",
    ):
        assert other.goto(url).status == 403
        assert "train" not in other.locator("body").inner_text()
    claimed = {"Referer": address, "Sec-Fetch-Site": "same-origin"}
    assert other.request.get(f"{address}data/runs", headers=claimed).status == 403

    View(lab.dialog).button("Stop").click()
    expect(lab.dialog).to_contain_text("Statusstopped")
    board.goto(address)
    expect(board.locator("body")).to_contain_text(
        "TensorBoard for train is not running. To start it"
    )
    assert " 500 " not in hub.log()
