from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.jupyter import Server
from ..support.waiting import gate, open_gate, until, until_status

HTML = "<img src=x onerror='window.hacked=1'>"


def test_trials_and_runs_are_steered_from_the_sidebar(lab, server):
    def train(trial, n):
        trial.log(loss=n)
        if n == 0 and not Path("gate").exists():
            raise ValueError("the first try fails")
        gate(unless=lambda: trial.should_stop)
        return [n]

    lab.visit(server)
    sidebar = lab.open_sidebar()
    expect(sidebar.root).to_contain_text("No runs in this folder yet")
    run = expman.run(train, {"n": range(5)}, cluster="local")
    until_status(run, "error", "running", "queued", "queued", "queued")
    sidebar.refresh()
    expect(sidebar.root).to_contain_text("Trial 0: ValueError: the first try fails")
    expect(sidebar.open_trial(0).root.get_by_label("Traceback")).to_contain_text(
        'raise ValueError("the first try fails")'
    )
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)
    lab.screenshot("failure-dark")

    sidebar.open_trial(1).button("Stop").click()
    until_status(run, "error", "stopped", "running", "queued", "queued")
    sidebar.refresh()
    sidebar.open_trial(2).button("Cancel").click()
    sidebar.button("Cancel trial 2").click()
    expect(sidebar.root).to_contain_text("train/1:2 is canceled")
    sidebar.open_trial(2).button("Discard").click()
    sidebar.button("Discard trial 2").click()
    expect(sidebar.trials("discarded")).to_have_count(1)
    sidebar.root.locator("header").get_by_role("button", name="Cancel").click()
    sidebar.button("Cancel train/1").click()
    expect(sidebar.trials("canceled")).to_have_count(2)

    open_gate()
    sidebar.button("Resume").click()
    until_status(run, "complete", "stopped", "discarded", "complete", "complete")
    run.wait()
    sidebar.refresh()
    sidebar.open_trial(1).button("Restart").click()
    sidebar.button("Restart trial 1").click()
    until(lambda: run.refresh().trials[1].status == run.status == "complete")
    sidebar.refresh()
    sidebar.button("Delete").click()
    sidebar.button("Delete train/1").click()
    expect(sidebar.root).to_contain_text("No runs in this folder yet")


def test_text_stays_text_a_long_table_scrolls_and_a_failed_request_keeps_the_screen(
    lab, project, tmp_path, monkeypatch
):
    def train(trial, tag, n):
        print(tag)
        trial.log({tag: n})
        trial.log({tag: 0})
        return {"score": n}

    (project / "sub").mkdir()
    monkeypatch.chdir(project / "sub")
    expman.run(train, {"tag": [HTML, "$x$"], "n": range(100)}, pool=2, note=HTML, experiment="<i>e")
    with Server(project, tmp_path / "jupyter", base_url="/user/ada/") as server:
        lab.visit(server)
        lab.command("filebrowser:go-to-path", path="sub")
        expect(lab.page.locator(".jp-DirListing-item")).to_contain_text("expman_runs")
        sidebar = lab.open_sidebar()
        expect(sidebar.root.get_by_role("heading", name="<i>e/1")).to_be_visible()
        expect(sidebar.root.locator("figcaption")).to_have_text(HTML)
        expect(sidebar.lines).to_have_count(20)
        sidebar.root.locator(".nsewdrag").hover(position={"x": 2, "y": 10}, force=True)
        expect(sidebar.root.locator(".hovertext")).to_contain_text(f"tag={HTML}")
        expect(sidebar.open_trial(0).root.locator("pre")).to_have_text(HTML)
        assert sidebar.root.locator("img, i").count() == 0
        assert lab.page.evaluate("window.hacked") is None

        assert sidebar.rows.count() < 50
        for _ in range(2):
            sidebar.button("score").click()
        expect(sidebar.rows.first).to_have_attribute("data-trial", "99")
        sidebar.root.locator(".expman-table").evaluate(
            "table => table.scrollTop = table.scrollHeight"
        )
        expect(sidebar.rows.last).to_have_attribute("data-trial", "100")

        lab.page.route("**/expman/v1/**", lambda route: route.abort())
        sidebar.refresh()
        expect(sidebar.root).to_contain_text("The Jupyter server cannot be reached")
        expect(sidebar.rows.last).to_have_attribute("data-trial", "100")


def test_a_run_in_another_project_is_canceled_and_cleaned_up_from_the_job_monitor(
    lab, server, project, monkeypatch
):
    (other := project.with_name("other")).mkdir()
    monkeypatch.chdir(other)
    run = expman.run(
        lambda n: (n and gate()) or [n], {"n": [0, 1]}, cluster="local", experiment="far"
    )
    until_status(run, "complete", "running")
    lab.visit(server)
    sidebar = lab.open_sidebar()
    sidebar.root.get_by_text("Jobs in all projects").click()
    expect(sidebar.root.get_by_label(f"far/1 in {other}")).to_contain_text("local: 2 jobs running")
    lab.screenshot("monitor")
    for button in ("Cancel", "Cancel far/1", "Clean up"):
        sidebar.button(button).click()
    expect(sidebar.question).to_contain_text("trial 0: output")
    sidebar.button("Delete job folder").click()
    expect(sidebar.root).to_contain_text("No run holds a job or a job folder")
    assert (run.status, list((other / "expman_runs" / ".jobs").iterdir())) == ("canceled", [])
