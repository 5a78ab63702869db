from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import gate, open_gate, until, until_status
from ..views import unreadable
from .finetuning import ROWS, log_training
from .real_sized import sweep


def waiting_from(first):
    def train(trial, **params):
        log_training(trial, params)
        gate(unless=lambda: trial.number < first)
        return [trial.number]

    return train


def test_trials_and_runs_are_steered_from_the_sidebar(lab, server):
    def train(trial, **params):
        log_training(trial, params)
        if trial.number == 55 and not Path("gate").exists():
            raise ValueError("the first try fails")
        gate(unless=lambda: trial.number < 55 or trial.should_stop)
        return [trial.number]

    lab.visit(server)
    sidebar = lab.open_sidebar()
    expect(sidebar.root.get_by_role("heading", name="baseline/19")).to_be_visible()
    run = sweep(train, cluster="local", pool=1)
    done = ["complete"] * 55
    until_status(run, *done, "error", "running", "queued", "queued", "queued")
    sidebar.refresh()
    expect(sidebar.root).to_contain_text("Trial 55: ValueError: the first try fails")
    expect(sidebar.open_trial(55).root.get_by_label("Traceback")).to_contain_text(
        'raise ValueError("the first try fails")'
    )
    lab.go_dark()
    lab.screenshot("failure-dark")

    sidebar.open_trial(56).button("Stop").click()
    until_status(run, *done, "error", "stopped", "running", "queued", "queued")
    sidebar.refresh()
    sidebar.open_trial(57).button("Cancel").click()
    lab.answer("Cancel trial 57")
    lab.told("train/1:57 is canceled")
    sidebar.open_trial(57).button("Discard").click()
    lab.answer("Discard trial 57")
    sidebar.back()
    expect(sidebar.row(57)).to_contain_text("discarded")
    sidebar.root.locator("header").get_by_role("button", name="Cancel").click()
    lab.answer("Cancel train/1")
    expect(sidebar.root.locator("header")).to_contain_text("2 canceled")

    open_gate()
    sidebar.button("Resume").click()
    expect(lab.dialog).to_contain_text("%expman resume train/1 FUNCTION")
    assert run.refresh().status == "canceled"
    lab.answer("Resume with the same code")
    until_status(run, *done, "complete", "stopped", "discarded", "complete", "complete")
    run.wait()
    sidebar.refresh()
    sidebar.open_trial(56).button("Restart").click()
    lab.answer("Restart trial 56")
    until(lambda: run.refresh().trials[56].status == run.status == "complete")
    sidebar.refresh()
    sidebar.back()
    sidebar.choose("Delete")
    lab.answer("Delete train/1")
    expect(sidebar.root.get_by_role("heading", name="baseline/19")).to_be_visible()


def test_a_run_in_another_project_is_canceled_and_cleaned_up_from_the_job_monitor(
    lab, own_server, project, monkeypatch
):
    (other := project.with_name("other")).mkdir()
    monkeypatch.chdir(other)
    run = sweep(waiting_from(59), cluster="local", pool=1, experiment="far")
    until_status(run, *["complete"] * 59, "running")
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    sidebar.open_list()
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
    def talker(trial, **params):
        log_training(trial, params)
        print(*range(500), sep="\n")

    run = sweep(talker)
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
    runs = [sweep(cluster="local", experiment="train", again=True).wait() for _ in range(2)]
    unreadable.newer_spec(runs[1])
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    sidebar.has_rows(60)
    sidebar.refresh()
    expect(sidebar.root.get_by_role("alert")).to_have_count(0)
    expect(sidebar.open_list()).to_contain_text("Upgrade jupyter-expman")
    lab.screenshot("newer-run")

    sidebar.root.get_by_label("Compare train/2").check()
    sidebar.button("Compare 2 runs").click()
    expect(sidebar.root.get_by_role("alert")).to_contain_text("Upgrade jupyter-expman")
    sidebar.has_rows(60)

    sidebar.open_list()
    sidebar.root.get_by_text("Jobs in all projects").click()
    expect(sidebar.root.get_by_label("train/2 in ")).to_contain_text("Upgrade jupyter-expman")
    expect(sidebar.root.get_by_label("train/1 in ")).to_contain_text("Clean up")
    lab.screenshot("newer-run-jobs")


def test_a_complete_run_that_lacks_results_has_no_green_mark(lab, own_server):
    half = sweep(waiting_from(30), cluster="local", pool=1, experiment="half")
    until_status(half, *["complete"] * 30, "running", *["queued"] * 29)
    half.cancel()
    half.trials[0].restart()
    half.wait()
    expman.run(lambda **_: 1 / 0, ROWS, experiment="failed")
    lab.visit(own_server)
    runs = lab.open_sidebar().open_list()
    expect(runs).to_contain_text("30/60!partial")
    expect(runs).to_contain_text("✕no result")
    for name in ("half", "failed"):
        expect(runs.get_by_label(f"Show {name}/1")).not_to_contain_text("✓")
    runs.get_by_label("Show half/1").click()
    expect(lab.page.get_by_text("ended, 30 without a result")).to_be_visible()
    lab.screenshot("runs-without-results")
