import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.views.text import provenance

from ...support import inside
from ...support.commands import curve, shell
from ...support.waiting import until


def test_it_trains_right_here_and_is_an_ordinary_run(capsys):
    weights = []
    with expman.track(
        "baseline", {"lr": 0.1, "layers": [8, 8]}, minimize="loss", note="first"
    ) as trial:
        for step in range(3):
            weights.append(step)
            expman.current_trial().log(loss=1 / (step + 1))
        print("trained")
        trial.save("weights.json", weights)
        run = expman.get("baseline").refresh()
        assert (run.status, run.trials[0].metrics, run.trials[0].logs()) == (
            "running",
            {"loss": 1 / 3},
            "trained\n",
        )
    trial.log(loss=9)
    assert (weights, bool(expman.current_trial()), "trained" in capsys.readouterr().out) == (
        [0, 1, 2],
        False,
        True,
    )
    assert (run.refresh().status, run.best.params, run.note) == (
        "complete",
        {"lr": 0.1, "layers": [8, 8]},
        "first",
    )
    assert (len(curve(run.best, "loss")), [path.name for path in run.best.files()]) == (
        3,
        ["weights.json"],
    )
    assert "weights.append(step)" in run.source
    assert "pytest==" in dict(provenance.details(inside.stored(run))["texts"])["Installed packages"]
    swept = expman.run(lambda lr: {"loss": lr}, {"lr": [0.2, 0.5]})
    assert expman.compare(run, swept).best.params == {"lr": 0.2}
    expman.compare(run, swept).report("both.html")
    assert "baseline/1" in Path("both.html").read_text()
    assert run.evaluate(lambda t: {"size": len(t.files())}).table()["size"].tolist() == [1]
    for act in (run.resume, run.trials[0].restart, lambda: run.extend({"lr": [1]})):
        with pytest.raises(expman.ExpmanError, match="was recorded by expman.track"):
            act()
    run.delete()


@pytest.mark.parametrize(
    ("error", "status"), [(ZeroDivisionError, "error"), (KeyboardInterrupt, "canceled")]
)
def test_an_exception_is_recorded_and_passes_on(error, status):
    with pytest.raises(error), expman.track("fit") as trial:  # noqa: PT012
        trial.log(loss=1)
        raise error
    run = expman.get("fit")
    assert (run.status, run.trials[0].status, run.trials[0].metrics) == (
        status,
        status,
        {"loss": 1},
    )
    assert ("raise error" in (run.trials[0].error or "")) == (status == "error")


def test_it_can_be_stopped_from_elsewhere():
    with expman.track("fit") as trial:
        with (
            pytest.raises(expman.ExpmanError, match="one training at a time"),
            expman.track("other"),
        ):
            pass
        expman.get("fit").stop()
        until(lambda: trial._flags.stop)
        trial.log(loss=1)  # which does not end a loop that is about to look
        assert trial.should_stop
    assert expman.get("fit").status == "stopped"


def test_a_dead_process_makes_it_interrupted_and_its_start_imports_nothing_heavy():
    code = (
        "import sys, time, jupyter_expman as expman\nwith expman.track('fit') as trial:\n"
        "    trial.log(heavy=len({'pandas', 'pydantic', 'numpy', 'distributed'} & sys.modules.keys()))\n"
        "    open('began', 'w').close()\n    time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            until(lambda: Path("began").exists() or process.poll() is not None)
            assert (run := expman.get("fit").refresh()).status == "running"
        finally:
            os.kill(process.pid, signal.SIGKILL)
    assert (run.refresh().status, run.trials[0].metrics) == ("interrupted", {"heavy": 0})
    assert "kernel or process that ran it is gone" in run.reason


def test_lightning_and_a_summary_writer_work_inside_it():
    import lightning
    import torch
    from torch.utils.tensorboard import SummaryWriter

    from jupyter_expman.lightning import ExpmanLogger

    class Line(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch, _):
            self.log("loss", loss := self.weight.square().sum())
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.25)

    model = Line()
    with expman.track("fit") as trial:
        trainer = lightning.Trainer(
            max_epochs=1, logger=ExpmanLogger(), log_every_n_steps=1, enable_progress_bar=False
        )
        trainer.fit(model, torch.utils.data.DataLoader(range(2)))
        for folder in ("logs", trial.dir):
            with SummaryWriter(folder) as writer:
                writer.add_scalar(Path(folder).name, 7, 0)
    metrics = expman.get("fit").trials[0].metrics
    assert (model.weight.item(), metrics["loss"], metrics["logs"], metrics["files"]) == (
        0.25,
        0.25,
        7,
        7,
    )


def test_a_cell_and_a_command_are_tracked_too(kernel):
    kernel.run(
        "%load_ext jupyter_expman\nclass Net:\n    def width(self):\n        return 12\nnet = Net()"
    )
    kernel.run("%%expman track fit lr=0.5\nwidth = net.width()\ntrial.log(loss=trial.params['lr'])")
    kernel.run("assert width == 12")
    run = expman.get("fit")
    assert (run.trials[0].metrics, run.source.splitlines()[0]) == (
        {"loss": 0.5},
        "width = net.width()",
    )
    assert "return 12" in "".join(inside.stored(run).manifest(1).cells.values())
    assert shell("track fit lr=2 --parse 'loss {loss}' -- echo loss {lr}").trials[0].metrics == {
        "loss": 2
    }


def test_a_long_error_keeps_its_cause_which_comes_last():
    with pytest.raises(ValueError, match="the cause"), expman.track("fit"):
        raise ValueError("a quoted traceback " * 50 + "the cause")
    assert expman.get("fit").trials[0].reason.endswith("the cause")
