"""What a trial gives to the real wandb, MLflow and SummaryWriter becomes its curves."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support.commands import curve, shell, write


@pytest.fixture(autouse=True)
def _nothing_leaves_this_machine(monkeypatch, tmp_path):
    quiet = {"WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false", "DO_NOT_TRACK": "true"}
    quiet |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    quiet |= {f"WANDB_{kind}_DIR": str(tmp_path) for kind in ("CACHE", "CONFIG", "DATA")}
    for name, value in {**quiet, "MLFLOW_TRACKING_URI": (tmp_path / "mlruns").as_uri()}.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_a_function_for_wandbs_agent_gets_its_config_gives_curves_and_is_pruned(mode):
    def train():
        import wandb

        with wandb.init(mode=mode, config={"level": 0, "other": 5}) as run:
            for epoch in range(10):
                wandb.log({"val": {"loss": wandb.config.level}, "text": "x"}, commit=False)
                run.log({"other": run.config["other"] + epoch})
            wandb.log({"last": 1}, step=50)

    run = expman.run(train, {"level": [1, 2]}, minimize="val/loss", prune="halving")
    good, pruned = run.trials
    assert (good.metrics, good.warnings) == ({"val/loss": 1, "other": 14, "last": 1}, []), (
        good.error
    )
    assert (curve(good, "other")[:2], curve(good, "last")) == ([(0, 5), (1, 6)], [(50, 1)])
    assert (pruned.status, curve(pruned, "val/loss")) == ("stopped", [(0, 2), (1, 2), (2, 2)])
    assert len(list(Path().glob("wandb/offline-run-*/*.wandb"))) == 2 * (mode == "offline")


def test_mlflow_keeps_its_own_record_and_its_metrics_are_curves(tmp_path):
    def train(level):
        import mlflow

        for epoch in range(10):
            mlflow.log_metrics({"acc": level, "other": epoch}, step=10 * epoch)
            mlflow.log_metric("no_step", epoch)

    good, pruned = expman.run(train, {"level": [2, 1]}, maximize="acc", prune="halving").trials
    assert (curve(good, "other")[-1], curve(good, "no_step")[-1]) == ((90, 9), (9, 9)), good.error
    assert (pruned.status, len(curve(pruned, "acc")), len(curve(pruned, "other"))) == (
        "stopped",
        3,
        3,
    )
    kept = sorted(
        len(path.read_text().splitlines()) for path in tmp_path.glob("mlruns/*/*/metrics/acc")
    )
    assert kept == [3, 10]


def summaries(folder):
    def train(trial, level):
        from torch.utils.tensorboard import SummaryWriter

        writer = SummaryWriter(folder or trial.dir)
        for step in range(10):
            writer.add_scalar("loss", level, 5 * step)
            writer.add_scalars("pair", {"a": 1, "b": 2}, step)
            writer.add_scalar("both", 1, step, new_style=True)
            trial.log(both=7)
        writer.add_hparams({"level": level}, {"loss": 99})

    return train


@pytest.mark.parametrize("folder", ["runs/shared", None])
def test_a_summary_writer_in_any_folder_gives_each_trial_its_own_curves_and_prunes(folder):
    good, pruned = expman.run(
        summaries(folder), {"level": [1, 2]}, minimize="loss", prune="halving"
    ).trials
    assert good.metrics == {"loss": 1, "pair/a": 1, "pair/b": 2, "both": 7}
    assert curve(good, "loss") == [(5 * step, 1) for step in range(10)]
    assert len(good.history()["both"].dropna()) == 10
    assert (pruned.status, curve(pruned, "loss")) == ("stopped", [(0, 2), (5, 2), (10, 2)])


@pytest.mark.parametrize("is_checkout", [False, True])
def test_tensorboardx_gives_curves_also_as_a_frozen_checkout_beside_the_script(is_checkout):
    if is_checkout:
        shutil.copytree(
            Path(importlib.util.find_spec("tensorboardX").origin).parent, "tensorboardX"
        )
    write({"x.py": "import tensorboardX\ntensorboardX.SummaryWriter().add_scalar('loss', 2, 5)"})
    assert curve(expman.run(expman.script("x.py")).trials[0], "loss") == [(5, 2)]


def test_capture_can_be_turned_off():
    run = expman.run(summaries("runs"), {"level": 1}, capture=False)
    assert run.trials[0].metrics == {"both": 7}
    assert list(Path("runs").glob("*tfevents*"))


def test_a_sweep_files_own_command_is_captured_and_pruned_from_outside():
    write(
        {
            "train.py": "import json, sys, time, wandb\nwandb.init()\nassert json.loads(sys.argv[1]) == dict(wandb.config)\n"
            "for epoch in range(10):\n    wandb.log({'loss': wandb.config.optim['level']})\n"
            "    time.sleep(600 * (epoch == 4 and wandb.config.optim['level'] > 1))",
            "sweep.yaml": """
program: train.py
method: grid
metric: {name: loss, goal: minimize}
early_terminate: {type: hyperband, min_iter: 3}
command: ["${env}", python, "${program}", "${args_json}"]
parameters:
  optim:
    parameters:
      level: {values: [1, 2]}
      name: {value: adam}
""",
        }
    )
    run = shell("run --params sweep.yaml")
    assert [t.status for t in run.trials] == ["complete", "stopped"], run.trials[0].error
    assert (run.id, run.table()["optim.level"].tolist()) == ("train/1", [1, 2])
    assert run.best.params == {"optim": {"level": 1, "name": "adam"}}


@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_what_is_put_in_wandbs_summary_is_the_trials_value(mode):
    def train(scores):
        import wandb

        with wandb.init(mode=mode) as run:
            run.summary.update({"loss": 7, "test": {"f1": 0.5}, "returned": 1, "path": "x"})
            for value in scores:
                run.log({"acc": value, "loss": 1})
            run.summary["acc"] = max(scores)
            wandb.summary.epochs = len(scores)
        return {"returned": 2}

    best = expman.run(train, {"scores": [(0.7, 0.7), (0.9, 0.6)]}, maximize="acc").best
    assert best.metrics == {"acc": 0.9, "loss": 1, "test/f1": 0.5, "epochs": 2, "returned": 2}
    assert (curve(best, "acc"), best.output()) == ([(0, 0.9), (1, 0.6)], {"returned": 2})


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_the_summary_that_wandb_is_asked_for_is_the_trials_value(mode):
    def train(trial, scores):
        import wandb

        with wandb.init(mode=mode) as run:
            run.define_metric("acc", summary="max")
            wandb.define_metric("val/*", summary="min")
            run.define_metric("val/time", None, None, None, "mean")
            run.define_metric("both", summary="min")
            run.define_metric("both", summary="first")
            for name in ("said", "taken"):
                run.define_metric(name, summary="max")
            for x in scores:
                run.log({"acc": x, "val": {"loss": x, "time": x}, "both": x, "plain": x})
                run.log({"said": x, "taken": x})
            run.summary["said"] = 0
            trial.log(taken=-1)
            trial.log(taken=-2)

    best = expman.run(train, {"scores": [(7, 7, 7), (4, 9, 2, 3)]}, maximize="acc").best
    assert best.metrics == {
        "acc": 9,
        "val/loss": 2,
        "val/time": 4.5,
        "plain": 3,
        "said": 0,
        "both": 3,
        "both.min": 2,
        "both.first": 4,
        "taken": -2,
        "taken/wandb": 3,
    }
    assert [value for _, value in curve(best, "acc")] == [4, 9, 2, 3]


def test_an_objective_can_have_the_name_that_wandb_gives_a_summary():
    def train(scores):
        import wandb

        run = wandb.init(mode="disabled")
        run.define_metric("acc", summary="max")
        for x in scores:
            run.log({"acc": x})

    best = expman.run(train, {"scores": [(7, 7), (9, 2)]}, maximize="acc.max").best
    assert best.metrics == {"acc": 2, "acc.max": 9}


def test_a_failure_under_mlflow_has_the_exception_as_its_reason_and_not_the_last_line():
    Path("train.py").write_text(
        "import atexit, sys, mlflow\n"
        "atexit.register(print, 'See https://example.org/help', file=sys.stderr)\n"
        "with mlflow.start_run():\n"
        "    mlflow.log_param('lr', 1)\n"
        "    mlflow.log_param('lr', 2)\n"
    )
    for program in (expman.script("train.py"), expman.command([sys.executable, "train.py"])):
        trial = expman.run(program).wait().trials[0]
        assert trial.status == "error"
        assert "MlflowException: Changing param values is not allowed" in trial.reason
        assert "example.org" not in trial.reason
