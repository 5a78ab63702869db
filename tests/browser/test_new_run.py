"""Starting runs from the view, with no kernel."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

import jupyter_expman as expman

from ..support import inside
from ..support.commands import write
from .lab import HTML, View, eventually

SCRIPT = f"""
import argparse
def scaled(x, by=2): ...
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--tag", default={HTML!r})
parser.add_argument("--" + "depth", type=int, default=1)
given = parser.parse_args()
print("loss", given.lr * given.depth)
"""


@pytest.fixture(autouse=True)
def _older_runs():
    """The project starts empty."""


def fill(form, fields):
    for label, text in fields.items():
        form.root.get_by_label(label, exact=True).fill(text)


def test_an_example_and_a_script_are_run_from_an_empty_project(slurm, lab, own_server):
    write({"expman.toml": '[clusters.hpc]\nscheduler = "slurm"\nmemory = "1GB"'})
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    sidebar.button("New run").click()
    form = View(sidebar.root.get_by_role("region", name="New run"))
    plan = form.root.get_by_role("status", name="Plan")
    form.root.get_by_label("Code").select_option(label="A function: a classifier in NumPy")
    expect(form.root.get_by_label("epochs")).to_have_attribute("placeholder", "60")
    expect(plan).to_contain_text("4 trials, over 2 values of lr × 2 values of hidden. 1 job")
    lab.screenshot("new-run")
    assert not Path("spirals.py").exists()
    form.button("Run").click()
    lab.told("Submitted spirals/1: 4 trials")
    expman.get("spirals/1").wait()
    sidebar.refresh()
    sidebar.has_trials("4 complete")

    extend = sidebar.form("Extend")
    fill(extend, {"lr": "0.0l"})
    extend.button("Extend").click()
    expect(extend.root.get_by_role("alert")).to_contain_text("0.0l is text")
    expect(extend.button("Extend")).to_be_focused()
    fill(extend, {"lr": "", "epochs": "70", "Only the best": "1"})
    (continuing := extend.root.get_by_label("Continue from their checkpoints")).check()
    extend.button("Extend").click()
    expect(extend.root.get_by_role("alert")).to_contain_text("checkpoint")
    lab.screenshot("extend")
    continuing.uncheck()
    fill(extend, {"epochs": "", "seed": "1"})
    extend.button("Extend").click()
    lab.told("Extended spirals/1 by 1 trial")

    lab.go_dark()
    write({"sub/fit.py": SCRIPT})
    lab.command("filebrowser:go-to-path", path="sub")
    lab.page.locator(".jp-DirListing-item", has_text="fit.py").click(button="right")
    lab.page.get_by_role("menuitem", name="New Experiment Run…").click()
    form.root.get_by_label("Function").select_option("scaled")
    expect(plan).to_contain_text("scaled seems to need a value for x")
    form.root.get_by_label("Function").select_option("")
    expect(form.root.get_by_label("tag")).to_have_attribute("placeholder", repr(HTML))
    form.button("Add a parameter").click()
    fill(form, {"lr": "1, 2", "Name of parameter 1": "dept", "Values of parameter 1": "3"})
    fill(form, {"Printed metrics": "loss {loss}", "Minimize": "loss", "Pool size": "2"})
    form.root.get_by_label("Cluster").select_option("hpc")
    expect(plan).to_contain_text("2 jobs on hpc, for 2 trials at a time")
    form.button("Run").click()
    expect(form.root.get_by_role("alert")).to_contain_text("Did you mean")
    expect(form.button("Run")).to_be_focused()
    lab.screenshot("new-run-refused")
    fill(form, {"Name of parameter 1": "depth"})
    expect(plan).to_contain_text(
        "%expman run fit.py lr=1,2 depth=3 --pool 2 --minimize loss --parse 'loss {loss}' --cluster hpc"
    )
    lab.screenshot("new-run-dark")
    form.button("Run").click()
    lab.told("Submitted fit/1: 2 trials")
    run = expman.get("fit/1").wait()
    assert run.table()["loss"].tolist() == [3, 6]
    jobs = inside.state(run).jobs.values()
    assert len([job for job in jobs if not job.after]) == 2
    assert inside.state(run).launch.workdir == str(Path("sub").absolute())

    write({"expman.toml": ""})
    sidebar.refresh()
    expect(sidebar.form("Extend").root.get_by_label("Cluster")).to_have_value("")
    sidebar.button("Cancel").click()
    trial = sidebar.open_trial(0)
    trial.button("Restart").click()
    lab.answer("Restart trial 0")
    expect(trial.question).to_contain_text("hpc has no profile any more")
    lab.screenshot("restart-elsewhere")
    trial.button("Restart on local").click()
    eventually(lambda: inside.state(run).launch.cluster, "local")
    assert (own_server.request("api/kernels")[1], lab.page.evaluate("window.hacked")) == ([], None)
