"""Code that was written for W&B's sweeps gets its values and its axes, with or without the kernel."""

from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support.commands import curve, write
from ..support.waiting import open_gate
from .test_trackers import _nothing_leaves_this_machine  # noqa: F401

SCRIPT = """
import wandb
wandb.init(config={"lr": 0.5, "net": {"depth": 1, "width": 8}})
wandb.config.update({"lr": 0.7, "epochs": 2}, allow_val_change=True)
print("GOT", wandb.config.lr, wandb.config["net"], wandb.config.epochs)
wandb.define_metric("val/*", step_metric="epoch")
wandb.define_metric("loss", step_metric=wandb.define_metric("batch"))
for epoch in (1, 2):
    wandb.log({"batch": 100 * epoch, "loss": 1, "other": 1})
    wandb.log({"epoch": epoch}, commit=False)
    wandb.log({"val/acc": epoch / 4})
"""


@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_a_sweep_in_a_dict_gives_the_same_config_and_axes_in_both_modes(mode, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", mode)
    write({"train.py": SCRIPT})
    sweep = {
        "program": "train.py",
        "method": "grid",
        "metric": {"name": "val/acc", "goal": "maximize"},
        "parameters": {"lr": {"values": [0.1]}, "net": {"parameters": {"depth": {"value": 3}}}},
    }
    trial = expman.run(params=sweep).best
    assert "GOT 0.1 {'depth': 3, 'width': 8} 2" in trial.logs()
    assert [curve(trial, name) for name in ("val/acc", "loss", "other")] == [
        [(1, 0.25), (2, 0.5)],
        [(100, 1), (200, 1)],
        [(0, 1), (2, 1)],
    ]


def test_a_script_that_only_logs_to_wandb_must_still_get_its_values():
    write(
        {
            "train.py": "import argparse, wandb\np = argparse.ArgumentParser()\np.add_argument('--lr', default=0.5)\n"
            "wandb.init(config=(args := p.parse_args([])))\nwandb.log({'loss': args.lr})"
        }
    )
    (trial,) = expman.run(expman.script("train.py"), {"lr": 0.1}).trials
    assert (trial.status, "never gets lr" in trial.reason) == ("error", True)


def test_a_trial_does_not_depend_on_the_wandb_service_of_its_kernel(kernel):
    kernel.run(
        """
import os, time, wandb
def train(lr):
    while not os.path.exists("gate"):
        time.sleep(0.05)
    assert lr < 1 or os.path.exists("mended")
    with wandb.init(mode="offline") as run:
        run.log({"loss": lr})
wandb.init(mode="offline").finish()
assert "WANDB_SERVICE" in os.environ
expman.run(train, {"lr": [0.5, 2]}, cluster="local")
wandb.teardown()
"""
    )
    open_gate()
    run = expman.get("train").wait()
    Path("mended").touch()
    assert run.resume().wait().table()["loss"].tolist() == [0.5, 2]
