import os
import signal
import subprocess
import sys
from pathlib import Path

import lightning
import pytest
import torch

import jupyter_expman as expman
from jupyter_expman.lightning import ExpmanLogger
from jupyter_expman.metrics.reader import read_history

from ..support import inside
from ..support.waiting import gate, open_gate, until

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


@pytest.fixture
def fit():
    def fit(
        package, at_step=lambda step: None, at_save=lambda saved: None, shuffle=False, **options
    ):
        """Train for 4 epochs of 4 batches. `at_step` is given the number of steps before this one."""

        class Net(package.LightningModule):
            def __init__(self):
                super().__init__()
                self.layers = torch.nn.Sequential(
                    torch.nn.Dropout(0.3 * shuffle), torch.nn.Linear(2, 1)
                )

            def training_step(self, batch):
                at_step(self.global_step)
                self.log("loss", loss := (self.layers(batch) - 1).square().mean())
                self.log("seen", float(self.global_step))
                return loss

            def validation_step(self, batch):
                self.log("val_loss", (self.layers(batch) - 1).square().mean())

            def test_step(self, batch):
                self.log("test_steps", float(self.global_step))

            def on_save_checkpoint(self, checkpoint):
                at_save(checkpoint)

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters(), 0.01)

        data = torch.rand(8, 2) if shuffle else torch.ones(8, 2)
        loader = torch.utils.data.DataLoader(data, 2, shuffle=shuffle)
        others = torch.utils.data.DataLoader(data, 8)
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
        trainer = package.Trainer(
            **{"max_epochs": 4, "log_every_n_steps": 1, **quiet, **options}, logger=ExpmanLogger()
        )
        trainer.fit(model := Net(), loader, others)
        trainer.test(model, others, verbose=False)
        return trainer, [weights.tolist() for weights in model.parameters()]

    return fit


@pytest.fixture
def first_time():
    def first_time(name):
        mark = expman.current_trial().dir / name
        return not mark.exists() and not mark.touch()

    return first_time


def curve(run, metric):
    points = run.curves(metric)
    return list(zip(points["step"], points["value"], strict=True))


def steps(run, metric):
    return run.curves(metric)["step"].tolist()


def statuses(trial):
    return [attempt.status for attempt in trial.attempts]


def test_outside_a_run_training_is_as_without_it(fit, project):
    plain_fit, variables = lightning.Trainer.fit, dict(os.environ)
    trainer, _ = fit(lightning, enable_checkpointing=False)
    assert trainer.global_step == 16
    assert (lightning.Trainer.fit, dict(os.environ), os.listdir(project)) == (
        plain_fit,
        variables,
        [],
    )


def test_without_lightning_the_import_says_what_to_install():
    hide = "import sys; sys.modules['lightning'] = sys.modules['pytorch_lightning'] = None"
    code = f"{hide}; import jupyter_expman.lightning"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "ExpmanLogger needs Lightning" in said
    assert "pip install lightning" in said


def test_a_kill_in_a_second_fits_checkpoint_changes_neither_weights_nor_curves(fit, first_time):
    def twice(at_step=lambda step: None, at_save=lambda saved: None):
        callbacks = lightning.pytorch.callbacks
        early = callbacks.EarlyStopping("val_loss", min_delta=9, patience=1)
        _, first = fit(
            lightning, at_step, shuffle=True, callbacks=[early], enable_checkpointing=False
        )
        best = callbacks.ModelCheckpoint(monitor="seen", mode="max")
        return first, fit(lightning, at_step, at_save, shuffle=True, callbacks=[best])[1]

    def train(trial):
        def at_save(saved):
            ours = sorted(trial.checkpoint_dir.glob("training-1/checkpoint-*"))
            if len(ours) == 2 and first_time("killed"):
                (ours[1] / "lightning.ckpt").write_bytes(b"PK and half of it")
                os.kill(os.getpid(), signal.SIGKILL)

        trained = []
        return {"weights": twice(trained.append, at_save), "trained": trained}

    run = expman.run(train, {"seed": 1})
    (trial,) = run.trials
    assert statuses(trial) == ["interrupted", "complete"]
    assert trial.output()["trained"] == list(range(4, 16))
    assert steps(run, "loss") == list(range(8 + 16))
    assert steps(run, "val_loss") == list(range(3, 24, 4))
    assert curve(run, "test_steps") == [(8, 8), (24, 16)]
    assert set(steps(run, "epoch")) == set(range(25))
    assert any("checkpoints/epoch=3-step=16.ckpt" in str(file) for file in trial.files())
    torch.manual_seed(1)
    assert trial.output()["weights"] == twice()


def test_a_fit_goes_on_after_a_walltime(fit, project):
    def train(trial):
        def at_step(step):
            gate(unless=lambda: step or trial.should_stop)

        fit(lightning, at_step, max_epochs=-1, max_steps=2, limit_train_batches=1)

    # The stop is asked for two seconds into each job, however long the imports take.
    (project / "expman.toml").write_text('[clusters.local]\nwalltime = "200s"\ngrace = "198s"')
    run = expman.run(train)
    (trial,) = run.trials
    assert statuses(trial) == ["interrupted", "complete"]
    assert "reached the walltime" in trial.attempts[0].reason
    assert curve(run, "seen") == [(0, 0), (1, 1)]
    assert curve(run, "test_steps") == [(2, 2)]
    assert read_history(inside.stored(run), 0, 2).progress == [2, 2]


def test_ranks_of_pytorch_lightning_stop_together_on_request_despite_min_epochs(fit):
    def train(trial):
        import pytorch_lightning

        def at_step(step):
            if step == 2:
                print("waiting")
                gate()

        with pytest.raises(expman.ExpmanError, match="Leave out its `devices`"):
            fit(pytorch_lightning, devices=1)
        options = {"num_nodes": trial.world_size, "devices": 1, "min_epochs": 10**6}
        trainer, weights = fit(pytorch_lightning, at_step, max_epochs=-1, **options)
        torch.distributed.all_gather_object(both := [None, None], (trainer.global_step, weights))
        return {"steps": trainer.global_step, "agree": both[0] == both[1]}

    run = expman.run(train, mode="batch-sequential", pool=2, cluster="local")
    until(lambda: "waiting" in run.refresh().trials[0].logs() or run.trials[0].error)
    run.stop()
    open_gate()
    (trial,) = run.wait().trials
    assert (trial.status, trial.error, trial.metrics["agree"]) == ("stopped", None, True)
    assert steps(run, "seen") == list(range(trial.metrics["steps"]))
    assert steps(run, "val_loss")[-1] == trial.metrics["steps"] - 1


def test_the_default_strategy_for_several_devices_works_in_a_function(fit, first_time):
    def train(trial, how):
        def at_step(step):
            if (step, os.environ["LOCAL_RANK"]) == (5, "1") and how == "fails":
                raise ValueError("a bad batch")
            if step == 5 and how == "is killed" and first_time(f"kill{os.environ['RANK']}"):
                os.kill(os.getpid(), signal.SIGKILL)

        split = torch.rand(1).item()
        trainer, weights = fit(lightning, at_step, devices=2, shuffle=True)
        torch.distributed.all_gather_object(both := [None, None], (split, weights))
        trial.save(f"{trainer.global_rank}.txt", "")
        return {"weights": weights, "agree": both[0] == both[1]}

    run = expman.run(train, {"how": ["calm", "is killed", "fails"], "seed": 0}, pool=1)
    calm, killed, failed = run.trials
    assert (calm.metrics.get("agree"), calm.warnings) == (True, []), calm.logs()
    assert {"0.txt", "1.txt"} < {file.name for file in calm.files()}
    assert calm.history()["seen"].dropna().tolist() == list(range(8))
    assert (statuses(killed), killed.output()) == (["interrupted", "complete"], calm.output())
    assert (statuses(failed), "ValueError: a bad batch" in failed.reason) == (["error"], True)


def test_a_trainer_that_would_start_the_kernel_again_is_refused(fit):
    with pytest.raises(expman.ExpmanError, match="With debug=True"):
        expman.run(lambda: fit(lightning, devices=2, strategy="ddp"), debug=True, experiment="two")
    assert fit(lightning, enable_checkpointing=False)[0].global_step == 16
    assert not Path("checkpoints").exists()


def test_on_slurm_a_preempted_fit_goes_on_in_the_middle_of_its_epoch(
    fit, first_time, slurm, project
):
    def train(trial):
        def at_step(step):
            assert signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL  # no requeueing
            if step == 5 and first_time("preempted"):
                print("waiting")
                gate(unless=lambda: trial.should_stop)

        os.environ["SLURM_NTASKS"] = "1"  # as in a job step, where Lightning detects Slurm
        return {"weights": fit(lightning, at_step)[1]}

    Path("hpc_ckpt_1.ckpt").write_text("Left by another job, and no trial's.")
    run = expman.run(train, {"seed": 1}, cluster="slurm")
    until(lambda: "waiting" in run.refresh().trials[0].logs())
    slurm.terminate(run.trials[0].attempts[0].job_id)
    (trial,) = run.wait().trials
    assert statuses(trial) == ["interrupted", "complete"], trial.logs()
    assert curve(run, "seen") == [(step, step) for step in range(16)]
    assert steps(run, "val_loss") == [3, 7, 11, 15]
    assert curve(run, "test_steps") == [(16, 16)]
    assert "training-0/checkpoint-2/lightning.ckpt" in trial.logs()
    torch.manual_seed(1)
    assert trial.output()["weights"] == fit(lightning)[1]


def test_a_plain_trainer_on_slurm_does_not_resume_from_another_jobs_checkpoint(slurm):
    def train():
        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(2, 1)

            def training_step(self, batch):
                return self.layer(batch).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.01)

        trainer = lightning.Trainer(max_steps=2, accelerator="cpu", logger=False)
        trainer.fit(Net(), torch.utils.data.DataLoader(torch.ones(4, 2)))
        return trainer.global_step

    Path("hpc_ckpt_1.ckpt").write_text("Left by another job, and no trial's.")
    (trial,) = expman.run(train, cluster="slurm").wait().trials
    assert (trial.status, trial.error) == ("complete", None)
    assert trial.output() == 2
