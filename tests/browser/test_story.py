"""The main job, from a notebook through real Slurm to the sidebar and back."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ..support.jupyter import Server
from ..support.waiting import until
from .real_sized import CELL

QUICK_START = Path(__file__).parents[2] / "notebooks" / "quickstart.ipynb"

# The quick start's network, with the parameters and the metrics of a larger training.
WIDENED = """\
def digits(trial, **params):
    result = train(trial, params[RATE] * 5, params[BATCH], epochs=8)
    log_training(trial, params)
    return result
"""

PREDICT = """\
import torch
from sklearn.datasets import load_digits
import jupyter_expman as expman

model = expman.get("digits").best.output()["model"]
images, labels = load_digits(return_X_y=True)
guesses = model(torch.tensor(images[1400:] / 16, dtype=torch.float32)).argmax(1).numpy()
print("predicts well:", (guesses == labels[1400:]).mean() > 0.85)
"""


@pytest.mark.timeout(900)
@pytest.mark.parametrize("lab", ["Chromium", "Firefox"], indirect=True)
def test_a_sweep_outlives_jupyter_and_is_collected_from_the_sidebar(slurm, lab, project, tmp_path):
    cells = [
        "".join(c["source"])
        for c in json.loads(QUICK_START.read_text())["cells"]
        if c["cell_type"] == "code"
    ]
    sweep = "%expman run digits --params $GRID --maximize accuracy --cluster slurm --pool 2"
    # Nothing may start until Jupyter is gone.
    slurm.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    try:
        with Server(project, tmp_path / "jupyter") as server:
            lab.visit(server)
            lab.open_notebook("sweep.ipynb", [*cells[:2], CELL + WIDENED, sweep])
            lab.run_all()
            expect(lab.output(3)).to_contain_text(
                "digits/1: 60 trials, over 5 values of optimizer.learning_rate × 3 values of"
            )
            expect(lab.output(3)).to_contain_text("Submitted to slurm")
            lab.save()
            lab.page.goto("about:blank")
        assert [job[1:] for job in slurm.queue()] == [
            ("worker", "PENDING")
        ] * 4  # two, and their successors
    finally:
        slurm.run("scontrol", "update", "PartitionName=main", "State=UP")
    until(lambda: len(slurm.ids("worker", "RUNNING")) == 2)
    until(lambda: not slurm.queue(), 600)

    with Server(project, tmp_path / "jupyter") as server:
        lab.visit(server)
        sidebar = lab.open_sidebar()
        expect(sidebar.root).to_contain_text("Not refreshed yet")
        sidebar.has_trials("60 queued")

        sidebar.refresh()
        sidebar.has_trials("60 complete")
        expect(sidebar.lines).to_have_count(20)
        expect(sidebar.root).to_contain_text("Refreshed ")
        lab.screenshot("story-refreshed")

        sidebar.button("Download best").click()
        lab.told("Downloaded 1 file")
        (job_folder,) = (project / "expman_runs" / ".jobs").iterdir()
        sidebar.button("Clean up").click()
        expect(lab.dialog.get_by_role("listitem")).to_have_count(59)
        expect(lab.dialog).to_contain_text("These files of 59 trials")
        lab.screenshot("story-clean-up")
        lab.answer("Keep")
        assert job_folder.exists()

        sidebar.button("Clean up").click()
        lab.answer("Delete job folder")
        lab.told("Cleaned up digits/1")
        assert not job_folder.exists()
        expect(sidebar.lines).to_have_count(20)
        assert server.request("api/kernels") == (200, [])

        lab.open_notebook("later.ipynb", [PREDICT])
        lab.run_all()
        expect(lab.output(0)).to_contain_text("predicts well: True")
        lab.screenshot("story-predicts")
