import json
import pickle
from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support import inside
from ..support.jupyter import Server
from ..support.waiting import open_gate, until
from .lab import View

TRAIN = """\
%load_ext jupyter_expman
import os, time

def train(trial, lr, wait=False):
    for step in range(10):
        trial.log(loss=1 / (1 + lr * step))
    trial.progress(1, 2)
    while wait and lr > 1 and not os.path.exists("gate") and not trial.should_stop:
        time.sleep(0.05)
    return {"accuracy": lr / 10, "model": [lr]}
"""


def test_a_waiting_cell_is_live_and_leaves_a_still_table_in_the_saved_notebook(lab, server):
    lab.visit(server)
    lab.open_notebook(
        "a.ipynb", [TRAIN, "%expman run train lr=1,2,3 wait=true --maximize accuracy"]
    )
    lab.start_all()
    view = View(lab.output(1))
    expect(view.trials("running")).to_contain_text("50%")
    expect(view.lines).to_have_count(2)
    expect(view.root.get_by_role("progressbar")).to_have_attribute(
        "aria-valuetext", "1 queued, 1 running, 1 complete"
    )
    view.root.scroll_into_view_if_needed()
    lab.screenshot("live")

    view.open_trial(1).button("Stop").click()
    expect(view.trials("stopped")).to_have_count(1)
    open_gate()
    expect(view.root).to_contain_text("train/1 is complete (2 complete, 1 stopped)")
    expect(view.root.get_by_role("img")).to_be_visible()
    lab.screenshot("still")
    lab.save()
    outputs = json.loads(Path("a.ipynb").read_text())["cells"][1]["outputs"]
    assert [
        sorted(output["data"]) for output in outputs if output["output_type"] == "display_data"
    ] == [["text/html", "text/plain"]]


def test_without_the_extension_the_widget_is_the_whole_view_and_a_waiting_cell_is_live(
    lab, project, tmp_path
):
    with Server(project, tmp_path / "jupyter", disabled=["jupyter-expman"]) as server:
        lab.visit(server)
        cells = [
            "%expman run train lr=1,2 --cluster local",
            "%expman show",
            "%expman run train lr=1,2 wait=true",
        ]
        lab.open_notebook("a.ipynb", [TRAIN, *cells])
        lab.start_all()
        waiting = View(lab.output(3))
        expect(waiting.lines).to_have_count(2)
        expect(waiting.open_trial(1).root).to_contain_text("The kernel is busy with this run")
        lab.command("notebook:interrupt-kernel")
        expect(waiting.root).to_contain_text("train/2 is canceled (1 complete, 1 canceled)")

        view = View(lab.output(2))
        journals = "expman_runs/.jobs/*/journal/1/*/events"
        until(lambda: any(b"RunEnded" in path.read_bytes() for path in project.glob(journals)))
        expect(view.trials("queued")).to_have_count(2)
        view.refresh()
        expect(view.trials("complete")).to_have_count(2)
        expect(view.lines).to_have_count(2)
        view.root.get_by_label("Draw trial 0").uncheck()
        expect(view.lines).to_have_count(1)
        trial = view.open_trial(1)
        trial.button("Download").click()
        assert pickle.loads(lab.saved(trial.button("Save output").click))["model"] == [2]
        trial.choose("Training output", "Export")
        expect(trial.root).to_contain_text('output = expman.get("train/1").trials[1].output()')
        view.button("Clean up").click()
        expect(view.question).to_contain_text("trial 0: output")
        view.button("Keep").click()
        view.form("Run again")
        view.root.get_by_label("lr", exact=True).fill("5,6,7")
        view.button("Submit").click()
        expect(view.root).to_contain_text("3 trials")
        view.root.get_by_label("Compare train/1").check()
        expect(view.rows).to_have_count(5)
        lab.save()
        assert (
            Path("a.ipynb").stat().st_size < 60_000
        )  # with a picture, and none of the view's code


def test_a_docked_widget_gives_way_to_the_server_when_its_kernel_goes(lab, server):
    lab.visit(server)
    lab.open_notebook(
        "a.ipynb",
        [
            TRAIN,
            "%expman run train lr=1,2 wait=true --cluster local --maximize accuracy",
            "%expman show --sidebar",
        ],
    )
    through_server = []
    lab.page.on(
        "request",
        lambda request: "/v1/refresh" in request.url and through_server.append(request.url),
    )
    lab.run_all()
    dock = View(lab.page.locator("#jp-right-stack #jupyter-expman-dock"))
    expect(lab.output(2)).to_contain_text("train/1 is in the sidebar")
    until(lambda: expman.get("train").refresh().trials[1].metrics)
    dock.refresh()
    expect(dock.trials("running")).to_have_count(1)
    expect(dock.lines).to_have_count(2)
    assert through_server == []
    lab.screenshot("docked")

    lab.page.evaluate("notebook.sessionContext.shutdown()")
    open_gate()
    expman.get("train").wait()
    dock.refresh()
    expect(dock.trials("complete")).to_have_count(2)
    assert through_server


def test_a_docked_view_and_a_cells_view_ask_the_server_while_a_cell_runs_or_the_kernel_is_gone(
    lab, server
):
    lab.visit(server)
    cells = [
        "%expman run train lr=1,2 wait=true --cluster local",
        "%expman show train",
        "%expman show train --sidebar",
        "open('busy', 'w').close()\nwhile True: time.sleep(0.05)",
    ]
    lab.open_notebook("a.ipynb", [TRAIN, *cells])
    lab.start_all()
    until(lambda: Path("busy").exists() and expman.get("train").refresh().trials[1].metrics)
    dock = View(lab.page.locator("#jp-right-stack #jupyter-expman-dock"))
    with lab.page.expect_request("**/expman/v1/refresh*"):
        dock.refresh()
    expect(dock.trials("running")).to_have_count(1)

    lab.page.evaluate("notebook.sessionContext.shutdown()")
    open_gate()
    expman.get("train").wait()
    in_cell = View(lab.output(2))
    in_cell.refresh()
    expect(in_cell.trials("complete")).to_have_count(2)


def test_a_waiting_cell_stays_true_through_a_restart_and_a_reload(lab, server):
    lab.visit(server)
    lab.open_notebook("a.ipynb", [TRAIN + "%expman run train lr=1,2 wait=true"])
    lab.start_all()
    view = View(lab.output(0))
    expect(view.lines).to_have_count(2)
    lab.page.evaluate("notebook.sessionContext.restartKernel()")
    view.refresh()
    expect(view.trials("running")).to_have_count(1)
    assert expman.get("train/1").refresh().status == "running"

    lab.start_all()
    until(lambda: len(expman.runs()) == 2 and expman.get("train/2").trials[1].metrics)
    expect(view.root).to_contain_text("train/2")
    expect(view.lines).to_have_count(2)
    lab.save()
    lab.visit(server)
    lab.command("docmanager:open", path=str(lab.folder / "a.ipynb"))
    expect(view.trials("running")).to_have_count(1)
    open_gate()
    until(lambda: inside.stored(expman.get("train/2")).snapshot().state.cleaned)
    view.refresh()
    expect(view.trials("complete")).to_have_count(2)
    expect(view.root).not_to_contain_text("model not found")
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    saved = json.dumps(json.loads(Path("a.ipynb").read_text())["cells"][0]["outputs"])
    assert ("%expman show train/2" in saved, "queued" in saved) == (True, False)


def test_run_all_turns_an_export_into_its_code_once(lab, server):
    expman.run(lambda: {"model": [7]}, experiment="a")
    lab.visit(server)
    lab.open_notebook(
        "a.ipynb", ["%load_ext jupyter_expman", "%expman export a:0 --what model", "model"]
    )
    lab.run_all()
    expect(lab.page.locator(".jp-Notebook .jp-Cell").nth(1)).to_contain_text("trials[0].model()")
    lab.run_all()
    expect(lab.output(2)).to_contain_text("[7]")
    lab.save()
    assert Path("a.ipynb").read_text().count("trials[0].model()") == 1
