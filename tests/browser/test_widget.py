import json
import pickle
import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support import inside
from ..support.jupyter import Server
from ..support.waiting import open_gate, until
from .finetuning import RATE
from .lab import View
from .real_sized import CELL, sweep

TRAIN = f"""\
{CELL}
import os, time

def train(trial, wait=False, **params):
    log_training(trial, params)
    trial.progress(1, 2)
    while wait and trial.number >= wait and not os.path.exists("gate") and not trial.should_stop:
        time.sleep(0.05)
    return {{"model": [trial.number]}}
"""
RUN = "%expman run train --params $GRID --maximize eval/f1"
# The last trial waits for the gate.
HELD = f"{RUN} wait=59"
NEARLY = "1 running, 59 complete"


def test_a_waiting_cell_is_live_and_leaves_a_still_table_in_the_saved_notebook(lab, server):
    lab.visit(server)
    lab.open_notebook("a.ipynb", [TRAIN, f"{RUN} wait=58"])
    lab.start_all()
    view = View(lab.output(1))
    view.has_trials("1 queued, 1 running, 58 complete")
    expect(view.row(58)).to_contain_text("50%")
    expect(view.chart("eval/f1").lines).to_have_count(20)
    view.root.scroll_into_view_if_needed()
    lab.screenshot("live")

    view.open_trial(58).button("Stop").click()
    expect(view.row(58)).to_contain_text("stopped")
    open_gate()
    expect(view.root).to_contain_text("train/1 is complete (59 complete, 1 stopped)")
    expect(view.root.get_by_role("img")).to_be_visible()
    expect(view.root.locator("th").nth(2)).to_have_text("eval/f1")
    expect(view.root.locator("td").first).to_have_text(f"{expman.get('train').best.number} ★")
    starred, plain = (view.root.locator("tbody tr").nth(n).bounding_box() for n in (0, 1))
    assert starred["height"] < 1.2 * plain["height"]
    expect(view.root).to_contain_text("In every trial: optimizer.weight_decay=0, ")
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
            f"{RUN} --cluster local",
            "%expman show",
            HELD,
        ]
        lab.open_notebook("a.ipynb", [TRAIN, *cells])
        lab.start_all()
        waiting = View(lab.output(3))
        waiting.has_trials(NEARLY)
        expect(waiting.chart("eval/f1").lines).to_have_count(20)
        expect(waiting.open_trial(59).root).to_contain_text("The kernel is busy with this run")
        lab.command("notebook:interrupt-kernel")
        expect(waiting.root).to_contain_text("train/2 is canceled (59 complete, 1 canceled)")

        view = View(lab.output(2))
        journals = "expman_runs/.jobs/*/journal/1/*/events"
        until(lambda: any(b"RunEnded" in path.read_bytes() for path in project.glob(journals)))
        view.has_trials("60 queued")
        view.refresh()
        view.has_trials("60 complete")
        expect(view.chart("eval/f1").lines).to_have_count(20)
        view.rows.first.get_by_role("checkbox").uncheck()
        expect(view.chart("eval/f1").lines).to_have_count(19)
        lab.screenshot("widget-without-extension")
        trial = view.open_trial(1)
        trial.button("Download").click()
        assert pickle.loads(lab.saved(trial.button("Save output").click))["model"] == [1]
        trial.choose("Training output", "Export")
        expect(trial.root).to_contain_text('output = expman.get("train/1").trials[1].output()')
        view.button("Clean up").click()
        expect(view.question).to_contain_text("trial 0: output")
        view.button("Keep").click()
        view.form("Run again").root.get_by_label(RATE, exact=True).fill("1e-4,3e-4")
        view.button("Submit").click()
        expect(view.root).to_contain_text("24 trials")
        view.root.get_by_label("Compare train/1").check()
        view.has_rows(84)
        lab.save()
        assert (
            Path("a.ipynb").stat().st_size < 400_000
        )  # with a picture, and none of the view's code

        cells = [
            "%load_ext jupyter_expman\n%expman tensorboard baseline",
            "%expman show baseline/1 --sidebar",
            "%expman report baseline/1",
        ]
        lab.command("application:close-all")
        lab.open_notebook("b.ipynb", cells)
        lab.run_all()
        expect(lab.output(0)).to_contain_text("The event files are in")
        View(lab.output(1)).has_trials("3 complete")
        expect(lab.output(2)).to_contain_text("Report on baseline/1")
        expect(lab.output(2).get_by_role("img").first).to_be_visible()


def test_a_docked_widget_gives_way_to_the_server_when_its_kernel_goes(lab, server):
    lab.visit(server)
    lab.open_notebook(
        "a.ipynb",
        [
            TRAIN,
            f"{HELD} --cluster local",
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
    until(lambda: expman.get("train").refresh().trials[59].metrics)
    dock.refresh()
    dock.has_trials(NEARLY)
    expect(dock.lines).to_have_count(20)
    assert through_server == []
    lab.screenshot("docked")

    lab.page.evaluate("notebook.sessionContext.shutdown()")
    open_gate()
    expman.get("train").wait()
    dock.refresh()
    dock.has_trials("60 complete")
    assert through_server


def test_a_docked_view_and_a_cells_view_ask_the_server_while_a_cell_runs_or_the_kernel_is_gone(
    lab, server
):
    lab.visit(server)
    cells = [
        f"{HELD} --cluster local",
        "%expman show train",
        "%expman show train --sidebar",
        "open('busy', 'w').close()\nwhile True: time.sleep(0.05)",
    ]
    lab.open_notebook("a.ipynb", [TRAIN, *cells])
    lab.start_all()
    until(lambda: Path("busy").exists() and expman.get("train").refresh().trials[59].metrics)
    dock = View(lab.page.locator("#jp-right-stack #jupyter-expman-dock"))
    with lab.page.expect_request("**/expman/v1/refresh*"):
        dock.refresh()
    dock.has_trials(NEARLY)

    lab.page.evaluate("notebook.sessionContext.shutdown()")
    open_gate()
    expman.get("train").wait()
    in_cell = View(lab.output(2))
    in_cell.refresh()
    in_cell.has_trials("60 complete")


def test_a_waiting_cell_stays_true_through_a_restart_and_a_reload(lab, server):
    lab.visit(server)
    lab.open_notebook("a.ipynb", [TRAIN + HELD])
    lab.start_all()
    view = View(lab.output(0))
    view.has_trials(NEARLY)
    expect(view.chart("eval/f1").lines).to_have_count(20)
    lab.page.evaluate("notebook.sessionContext.restartKernel()")
    view.refresh()
    view.has_trials(NEARLY)
    assert expman.get("train/1").refresh().status == "running"

    lab.start_all()
    until(lambda: expman.runs("train")[1:] and expman.get("train/2").trials[59].metrics)
    expect(view.root).to_contain_text("train/2")
    view.has_trials(NEARLY)
    expect(view.chart("eval/f1").lines).to_have_count(20)
    lab.save()
    lab.visit(server)
    lab.command("docmanager:open", path=str(lab.folder / "a.ipynb"))
    view.has_trials(NEARLY)
    open_gate()
    until(lambda: inside.stored(expman.get("train/2")).snapshot().state.cleaned)
    view.refresh()
    view.has_trials("60 complete")
    expect(view.root).not_to_contain_text("model not found")
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    saved = json.dumps(json.loads(Path("a.ipynb").read_text())["cells"][0]["outputs"])
    assert ("%expman show train/2" in saved, "queued" in saved) == (True, False)


def test_run_all_turns_an_export_into_its_code_once(lab, server):
    sweep(experiment="a")
    lab.visit(server)
    lab.open_notebook(
        "a.ipynb", ["%load_ext jupyter_expman", "%expman export a:7 --what model", "model"]
    )
    lab.run_all()
    expect(lab.page.locator(".jp-Notebook .jp-Cell").nth(1)).to_contain_text("trials[7].model()")
    expect(lab.output(2)).to_have_text(re.compile(r"\[7\]\s*$"))
    lab.run_all()
    lab.save()
    assert Path("a.ipynb").read_text().count("trials[7].model()") == 1


def test_cells_save_what_they_show_and_reopen_without_their_kernel_or_their_run(lab, server):
    def saved(cell):
        lab.save()
        outputs = json.loads(Path("a.ipynb").read_text())["cells"][cell]["outputs"]
        return "".join(outputs[0]["data"]["text/plain"])

    lab.visit(server)
    cells = [
        f"{TRAIN}\n{HELD} --cluster local",
        "%expman show",
        "%expman show baseline/2 --sidebar",
        "%expman show baseline/1 --sidebar",
        "%expman compare train/1 baseline/3",
        "%expman tensorboard baseline",
        "%expman show baseline/4",
    ]
    lab.open_notebook("a.ipynb", cells)
    lab.page.evaluate(
        "notebook.content.notebookConfig = {...notebook.content.notebookConfig, windowingMode: 'none'}"
    )
    lab.run_all()
    lab.answer("Close")
    expect(lab.output(2)).to_contain_text("baseline/2 is complete")
    expect(lab.output(3)).to_contain_text("baseline/1 is in the sidebar")
    assert saved(1) == "To see the status and results of train/1: %expman show train/1"
    lab.command("application:toggle-right-area")
    open_gate()
    run = expman.get("train").wait()
    view = View(lab.output(1))
    view.refresh()
    view.has_trials("60 complete")
    until(lambda: saved(1).startswith("train/1 is complete (60 complete)"))

    # The notebook's plain keys do not act on the cell, but JupyterLab's shortcuts do their work.
    view.root.get_by_role("tab", name="Details").click()
    for key in "xdd":
        lab.page.keyboard.press(key)
    Path("a.ipynb").unlink()
    lab.page.keyboard.press("Control+s")
    until(lambda: Path("a.ipynb").exists())
    assert lab.page.evaluate("notebook.model.cells.length") >= len(cells)
    assert saved(1).startswith("train/1 is complete")

    lab.page.evaluate("notebook.sessionContext.shutdown()")
    run.delete()
    shutil.rmtree("expman_runs/baseline/4")
    lab.visit(server)
    lab.command("docmanager:open", path=str(lab.folder / "a.ipynb"))
    expect(view.root.get_by_role("heading", name="baseline/19")).to_be_visible()
    expect(view.root.get_by_role("alert")).to_have_count(0)
    for cell, text in (
        (3, "baseline/1 is complete (3 complete)"),
        (4, "Best: trial 1, with eval/f1"),
        (5, "The event files are in expman_runs/baseline/tensorboard"),
        (6, "baseline/4 is complete (3 complete)"),
        (6, "baseline/4 was deleted"),
    ):
        lab.page.evaluate("n => jupyterapp.shell.currentWidget.content.scrollToItem(n)", cell)
        output = lab.page.locator(f'.jp-Cell[data-windowed-list-index="{cell}"]')
        expect(output).to_contain_text(text)
        expect(output).not_to_contain_text("model not found")
    lab.screenshot("reopened-cells")
