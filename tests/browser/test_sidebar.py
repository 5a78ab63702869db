from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import gate, open_gate, until, until_status
from ..views import unreadable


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
    lab.go_dark()
    lab.screenshot("failure-dark")

    sidebar.open_trial(1).button("Stop").click()
    until_status(run, "error", "stopped", "running", "queued", "queued")
    sidebar.refresh()
    sidebar.open_trial(2).button("Cancel").click()
    lab.answer("Cancel trial 2")
    lab.told("train/1:2 is canceled")
    sidebar.open_trial(2).button("Discard").click()
    lab.answer("Discard trial 2")
    expect(sidebar.trials("discarded")).to_have_count(1)
    sidebar.back()
    sidebar.root.locator("header").get_by_role("button", name="Cancel").click()
    lab.answer("Cancel train/1")
    expect(sidebar.trials("canceled")).to_have_count(2)

    open_gate()
    sidebar.button("Resume").click()
    expect(lab.dialog).to_contain_text("%expman resume train/1 FUNCTION")
    assert run.refresh().status == "canceled"
    lab.answer("Resume with the same code")
    until_status(run, "complete", "stopped", "discarded", "complete", "complete")
    run.wait()
    sidebar.refresh()
    sidebar.open_trial(1).button("Restart").click()
    lab.answer("Restart trial 1")
    until(lambda: run.refresh().trials[1].status == run.status == "complete")
    sidebar.refresh()
    sidebar.back()
    sidebar.choose("Delete")
    lab.answer("Delete train/1")
    expect(sidebar.root).to_contain_text("No runs in this folder yet")


def test_a_run_in_another_project_is_canceled_and_cleaned_up_from_the_job_monitor(
    lab, own_server, project, monkeypatch
):
    (other := project.with_name("other")).mkdir()
    monkeypatch.chdir(other)
    run = expman.run(
        lambda n: (n and gate()) or [n], {"n": [0, 1]}, cluster="local", experiment="far"
    )
    until_status(run, "complete", "running")
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    sidebar.root.get_by_text("Jobs in all projects").click()
    expect(sidebar.root.get_by_label(f"far/1 in {other}")).to_contain_text("local: 1 job running")
    lab.screenshot("monitor")
    sidebar.button("Cancel").click()
    expect(lab.dialog).to_contain_text(f"Cancel far/1 in {other}?")
    lab.answer("Cancel far/1")
    sidebar.button("Clean up").click()
    expect(lab.dialog).to_contain_text(f"Clean up far/1 in {other}?")
    expect(lab.dialog).to_contain_text("trial 0: output")
    lab.answer("Delete job folder")
    expect(sidebar.root).to_contain_text("No run holds a job or a job folder")
    assert (run.status, list((other / "expman_runs" / ".jobs").iterdir())) == ("canceled", [])


def test_a_log_opens_at_its_end_and_stays_where_it_is_read_and_escape_keeps_a_note(lab, server):
    run = expman.run(lambda: print(*range(500), sep="\n"), experiment="talker")
    lab.visit(server)
    view = lab.open_sidebar()
    trial = view.open_trial(0).root
    log = trial.get_by_label("Log", exact=True)
    until(lambda: log.evaluate("log => log.scrollTop") > 0)
    log.evaluate("log => log.scrollTop = 0")
    view.refresh()
    trial.get_by_label("Note").fill("kept")
    assert log.evaluate("log => log.scrollTop") == 0
    lab.page.keyboard.press("Escape")
    expect(trial).to_have_count(0)
    until(lambda: run.trials[0].note == "kept")


def test_a_run_from_a_newer_version_says_so_and_costs_no_other(lab, own_server):
    def train(trial, x):
        trial.log(loss=x)

    runs = [expman.run(train, {"x": x}, cluster="local", minimize="loss").wait() for x in (1, 2)]
    unreadable.newer_spec(runs[1])
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    expect(sidebar.trials("complete")).to_have_count(1)
    sidebar.refresh()
    expect(sidebar.root.get_by_role("alert")).to_have_count(0)
    expect(sidebar.open_list()).to_contain_text("Upgrade jupyter-expman")
    lab.screenshot("newer-run")

    sidebar.root.get_by_label("Compare train/2").check()
    sidebar.button("Compare 2 runs").click()
    expect(sidebar.root.get_by_role("alert")).to_contain_text("Upgrade jupyter-expman")
    expect(sidebar.trials("complete")).to_have_count(1)

    sidebar.open_list()
    sidebar.root.get_by_text("Jobs in all projects").click()
    expect(sidebar.root.get_by_label("train/2 in ")).to_contain_text("Upgrade jupyter-expman")
    expect(sidebar.root.get_by_label("train/1 in ")).to_contain_text("Clean up")
    lab.screenshot("newer-run-jobs")


def test_a_complete_run_that_lacks_results_has_no_green_mark(lab, own_server):
    half = expman.run(
        lambda n: n < 2 or gate(), {"n": range(4)}, cluster="local", experiment="half"
    )
    until_status(half, "complete", "complete", "running", "queued")
    half.cancel()
    half.trials[0].restart()
    half.wait()
    expman.run(lambda: 1 / 0, experiment="failed")
    lab.visit(own_server)
    runs = lab.open_sidebar().open_list()
    expect(runs).to_contain_text("2/4!partial")
    expect(runs).to_contain_text("✕no result")
    expect(runs).not_to_contain_text("✓")
    runs.get_by_label("Show half/1").click()
    expect(lab.page.get_by_text("ended, 2 without a result")).to_be_visible()
    lab.screenshot("runs-without-results")
