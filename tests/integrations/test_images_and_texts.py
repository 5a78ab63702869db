"""What goes to the real wandb, MLflow, a SummaryWriter or the screen arrives with no edit."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jupyter_expman as expman

from ..support.commands import shown, write, write_notebook
from .test_trackers import _nothing_leaves_this_machine  # noqa: F401


def grey(level):
    return np.full((4, 5, 3), level, np.uint8)


@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_wandb(mode):
    def train():
        import matplotlib.pyplot as plt
        import wandb

        with wandb.init(mode=mode) as run:
            run.define_metric("val/*", step_metric="epoch")
            for n in range(2):
                wandb.log({"one": wandb.Image(grey(n), caption=f"is {n}"), "said": f"word {n}"})
                wandb.log({"val": {"nested": wandb.Image(grey(5 + n))}, "epoch": 10 + n})
            table = wandb.Table(["prompt", "image"], [["a cat", wandb.Image(grey(7))]])
            page = wandb.Html("<style>b {}</style><p>a <b>b</b></p><p>c &amp; d")
            many = [wandb.Image(grey(8)), wandb.Image(grey(9))]
            run.log({"table": table, "page": page, "many": many, "bins": wandb.Histogram([1])}, 50)
            plt.figure(figsize=(9, 1))
            plt.imshow(np.ones((1, 40)))
            wandb.log({"plot": plt})

    trial = expman.run(train).trials[0]
    assert (trial.status, trial.warnings, trial.metrics) == ("complete", [], {"epoch": 11})
    assert shown(trial) == {
        "many/0": {50: 8},
        "many/1": {50: 9},
        "one": {0: 0, 2: 1},
        "one/caption": {0: "is 0", 2: "is 1"},
        "page": {50: "a b\nc & d"},
        "plot": {50: 255},
        "said": {0: "word 0", 2: "word 1"},
        "table": {50: "prompt: a cat"},
        "table/0/image": {50: 7},
        "val/nested": {10: 5, 11: 6},
    }
    assert Image.open(trial.figures("plot").path[0]).width > 700


def test_mlflow_in_a_command():
    write(
        {
            "train.py": """
import os, mlflow, numpy as np
from matplotlib.figure import Figure
from PIL import Image
os.mkdir("plots")
for n in range(2):
    mlflow.log_image(np.full((4, 4), n), key="by/key", step=10 * n)
    mlflow.log_image(mlflow.Image(np.full((4, 4), n)), f"made/epoch_{n + 3:03}.png")
    mlflow.log_text(f"word {n}", "said.txt")
    Image.new("L", (2, 2), 7 + n).save(f"plots/step-{n}.bmp")
mlflow.log_figure(Figure(figsize=(1, 1)).add_subplot().figure, "curve.pdf")
mlflow.log_artifact("plots/step-1.bmp", "last")
mlflow.log_artifacts("plots", "all")
mlflow.log_table({"in": ["a"], "out": [1]}, "answers.json")
mlflow.log_dict({"a": 1}, "settings.json")
open("broken.png", "w").close()
mlflow.log_artifact("broken.png")
"""
        }
    )
    trial = expman.run(expman.command([sys.executable, "train.py"])).trials[0]
    assert shown(trial) == {
        "all/step": {0: 7, 1: 8},
        "answers": {0: "in: a\nout: 1"},
        "by/key": {0: 0, 10: 1},
        "curve": {0: 255},
        "last/step": {1: 8},
        "made/epoch": {3: 0, 4: 1},
        "said": {0: "word 0", 1: "word 1"},
    }, trial.logs()
    (warning,) = trial.warnings
    assert (trial.status, "broken.png" in warning) == ("complete", True)


def test_summary_writers_in_any_folder_make_way_for_the_trials_own_name():
    def train(trial):
        import tensorboardX
        from torch.utils.tensorboard import SummaryWriter

        for writer in (SummaryWriter(trial.dir / "a"), tensorboardX.SummaryWriter("runs/b")):
            for n in range(2):
                writer.add_image("image", grey(n), 5 * n, dataformats="HWC")
        writer = SummaryWriter("runs/val")
        for n in range(2):
            writer.add_text("said", f"word {n}")
        trial.text("said/val", "my own", 9)

    trial = expman.run(train).trials[0]
    assert shown(trial) == {
        "image/a": {0: 0, 5: 1},
        "image/runs/b": {0: 0, 5: 1},
        "said/val": {9: "my own"},
        "said/val/tensorboard": {0: "word 0", 1: "word 1"},
    }, trial.error


PLOTS = """import matplotlib.pyplot as plt
lines = []
for n in range(2):
    plt.plot([0, n])
    lines.append(len(plt.gca().lines))
    plt.show()
"""


def test_a_scripts_shown_figures_are_kept_as_a_screen_has_them_and_can_still_be_saved():
    more = """plt.savefig("after.png")
first, _ = plt.gcf(), plt.figure("named").add_subplot()
plt.figure().add_subplot()
plt.show()
plt.show()
first.show()
print(lines)
"""
    write({"plots.py": PLOTS + more})
    trial = expman.run(expman.script("plots.py"), env={"DISPLAY": ":77"}).trials[0]
    assert shown(trial) == {
        "named": {0: 255},
        "plots.py, line 6": {0: 255, 1: 255},
        "plots.py, line 10 (2)": {0: 255},
        "plots.py, line 12": {0: 255},
    }
    assert trial.logs() == "[1, 1]\n"
    assert np.ptp(Image.open("after.png").convert("L")) > 0
    Path("after.png").unlink()
    trial = expman.run(expman.script("plots.py"), capture=False).trials[0]
    assert (shown(trial), "[1, 2]" in trial.logs()) == ({}, True)


def test_a_swept_notebooks_figures_are_kept_once_each():
    write_notebook(
        "plots.ipynb",
        PLOTS,
        "plt.plot([1, 2]);",
        "figure = plt.figure()\nfigure.add_subplot()\nfigure",
        "from PIL import Image\ndisplay(Image.new('L', (2, 2), 9), 'words')",
    )
    trial = expman.run(expman.script("plots.ipynb")).trials[0]
    assert shown(trial) == {
        "cell 1, line 6": {0: 255, 1: 255},
        "cell 2": {0: 255},
        "cell 3, line 3": {0: 255},
        "cell 4, line 2": {0: 9},
    }, trial.error


def test_a_notebook_that_never_names_matplotlib_shows_its_plots_too():
    bars = "import plotly.graph_objects as go\nbars = go.Figure(go.Bar(y=[1]))\nbars.show()\nbars"
    svg = "%config InlineBackend.figure_format = 'svg'\npd.Series([1, 3]).plot();"
    write_notebook("plots.ipynb", "import pandas as pd\npd.Series([1, 2]).plot()", svg, bars)
    found = expman.run(expman.script("plots.ipynb")).trials[0].figures()
    assert [(name, path.suffix) for name, _, path in found.to_numpy()] == [
        ("cell 1", ".png"),
        ("cell 2", ".png"),
        ("cell 3, line 3", ".json"),
        ("cell 3, line 4", ".json"),
    ]


def test_a_timestamp_in_every_call_does_not_make_a_file_for_each_step():
    def train():
        import wandb

        with wandb.init(mode="disabled"):
            for n in range(1200):
                wandb.log({"at": f"12:00:{n}", "phase": "train"})

    (trial,) = expman.run(train).trials
    counts = trial.figures()["name"].value_counts().to_dict()
    assert (counts, len(trial.warnings)) == ({"at": 999, "phase": 1200}, 1)
