import os
import signal
import subprocess
import sys

import pytest
import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

import jupyter_expman as expman
from jupyter_expman.metrics.reader import read_history
from jupyter_expman.transformers import ExpmanCallback

from ..support import inside
from ..support.waiting import gate, open_gate, until


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def fine_tune():
    def fine_tune(at_step=lambda step: None, at_save=lambda step: None, **options):
        """Train for 3 epochs of 4 batches. `at_step` is given the number of steps before this one."""

        class Watch(TrainerCallback):
            def on_step_begin(self, args, state, control, **kwargs):
                at_step(state.global_step)

            def on_save(self, args, state, control, **kwargs):
                at_save(state.global_step)

        torch.manual_seed(1)
        data = [{"input_ids": torch.randint(9, (4,)), "labels": n % 2} for n in range(8)]
        sizes = {"hidden_size": 4, "intermediate_size": 4, "max_position_embeddings": 4}
        config = BertConfig(vocab_size=9, num_hidden_layers=1, num_attention_heads=1, **sizes)
        args = TrainingArguments(
            "out",
            num_train_epochs=3,
            per_device_train_batch_size=2,
            learning_rate=0.01,
            logging_steps=1,
            eval_strategy="epoch",
            use_cpu=True,
            disable_tqdm=True,
            report_to=[],
            **options,
        )
        trainer = Trainer(
            BertForSequenceClassification(config),
            args,
            train_dataset=data,
            eval_dataset=data,
            compute_metrics=lambda _: {"per_class": [1, 2], "accuracy": 0.5},
            callbacks=[Watch(), ExpmanCallback()],
        )
        trainer.evaluate()
        steps = trainer.train().global_step
        trainer.evaluate(metric_key_prefix="test")
        assert args.output_dir == "out"
        return {"steps": steps, "weights": [part.tolist() for part in trainer.model.parameters()]}

    return fine_tune


def steps(run, metric):
    return run.curves(metric)["step"].tolist()


def test_outside_a_run_training_is_as_without_it(fine_tune, project):
    plain_train = Trainer.train
    assert fine_tune()["steps"] == 12
    assert Trainer.train is plain_train
    assert [path.relative_to(project).as_posix() for path in project.glob("*/*")] == [
        "out/checkpoint-12"
    ]


def test_without_transformers_the_import_says_what_to_install():
    code = "import sys; sys.modules['transformers'] = None; import jupyter_expman.transformers"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "ExpmanCallback needs Transformers" in said
    assert "pip install 'transformers[torch]'" in said


def test_a_torn_checkpoint_and_a_late_kill_change_neither_weights_nor_curves(fine_tune, project):
    def train(trial):
        def first_time(name):
            mark = trial.dir / name
            return not mark.exists() and not mark.touch()

        def at_step(step):
            with open(trial.dir / "trained", "a") as trained:
                print(step, file=trained)

        def at_save(step):
            if step == 6 and first_time("torn"):
                os.truncate(trial.checkpoint_dir / "training-0/checkpoint-6/optimizer.pt", 99)
                os.kill(os.getpid(), signal.SIGKILL)

        result = fine_tune(at_step, at_save, save_steps=6, save_total_limit=1)
        if first_time("late"):
            os.kill(os.getpid(), signal.SIGKILL)
        trained = [int(step) for step in (trial.dir / "trained").read_text().split()]
        kept = sorted(os.listdir(trial.checkpoint_dir / "training-0"))
        return {**result, "trained": trained, "kept": kept}

    run = expman.run(train)
    (trial,) = run.trials
    assert [attempt.status for attempt in trial.attempts] == ["interrupted"] * 2 + ["complete"]
    output = trial.output()
    assert (output["steps"], output["kept"]) == (12, ["checkpoint-12", "finished"])
    assert output["trained"] == [*range(6), *range(4, 12)]  # from the end of the first epoch
    assert os.listdir(project / "out") == []
    assert set(run.curves()["metric"]) == {
        *("loss", "grad_norm", "learning_rate", "epoch"),
        *("eval_loss", "eval_accuracy", "test_loss", "test_accuracy"),
    }
    assert steps(run, "loss") == list(range(1, 13))
    assert steps(run, "eval_loss") == [0, 4, 8, 12]
    assert steps(run, "test_loss") == [12]
    assert output["weights"] == fine_tune()["weights"]


def test_training_goes_on_after_a_walltime_though_it_keeps_no_checkpoints_of_its_own(
    fine_tune, project
):
    def train(trial):
        def at_step(step):
            gate(unless=lambda: step or trial.should_stop)

        return fine_tune(at_step, max_steps=2, save_strategy="no")

    # The stop is asked for two seconds into each job, however long the imports take.
    (project / "expman.toml").write_text('[clusters.local]\nwalltime = "200s"\ngrace = "198s"')
    run = expman.run(train)
    (trial,) = run.trials
    assert [attempt.status for attempt in trial.attempts] == ["interrupted", "complete"]
    assert "reached the walltime" in trial.attempts[0].reason
    assert (steps(run, "loss"), steps(run, "test_loss")) == ([1, 2], [2])
    assert read_history(inside.stored(run), 0, 2).progress == [2, 2]
    assert trial.output() == fine_tune(max_steps=2)


def test_ranks_stop_together_on_request_and_keep_the_result(fine_tune):
    def train():
        def at_step(step):
            if step == 3:
                print("waiting")
                gate()

        result = fine_tune(at_step, max_steps=10**6)
        torch.distributed.all_gather_object(both := [None, None], result)
        return {"steps": result["steps"], "agree": both[0] == both[1]}

    run = expman.run(train, mode="batch-sequential", pool=2, cluster="local")
    until(lambda: "waiting" in run.refresh().trials[0].logs() or run.trials[0].error)
    run.stop()
    open_gate()
    (trial,) = run.wait().trials
    assert (trial.status, trial.error, trial.metrics["agree"]) == ("stopped", None, True)
    assert steps(run, "loss") == list(range(1, trial.metrics["steps"] + 1))
    assert steps(run, "eval_loss")[-1] == trial.metrics["steps"]
