"""Other people's loops and arrays on a real GPU."""

import pytest
import torch

import jupyter_expman as expman

pytestmark = pytest.mark.gpu


def assert_resumed_alike(run):
    calm, resumed = run.trials
    assert [attempt.status for attempt in resumed.attempts] == ["interrupted", "complete"]
    assert (set(run.table()["where"]), calm.warnings, resumed.warnings) == ({"cuda"}, [], [])
    torch.testing.assert_close(resumed.model().state_dict(), calm.model().state_dict())


@pytest.fixture
def fit(walltime_once):
    def fit(trial, stops=False):
        import lightning

        from jupyter_expman.lightning import ExpmanLogger

        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layers = torch.nn.Sequential(torch.nn.Dropout(0.3), torch.nn.Linear(2, 1))

            def training_step(self, batch):
                trial.info(where=batch.device.type)
                if self.global_step == 7 and stops:
                    walltime_once(trial)
                self.log("loss", loss := (self.layers(batch) - 1).square().mean())
                return loss

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters(), 0.01)

        trainer = lightning.Trainer(
            max_epochs=4,
            precision="16-mixed",
            devices=1,
            num_nodes=trial.world_size,
            logger=ExpmanLogger(),
        )
        trainer.fit(model := Net(), torch.utils.data.DataLoader(torch.rand(8, 2), 2, shuffle=True))
        return {"model": model.layers, "steps": trainer.global_step}

    return fit


@pytest.fixture
def fine_tune(walltime_once, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def fine_tune(trial, stops=False):
        import transformers

        from jupyter_expman.transformers import ExpmanCallback

        class Watch(transformers.TrainerCallback):
            def on_step_begin(self, args, state, control, model, **kwargs):
                trial.info(where=model.device.type)
                if state.global_step == 5 and stops:
                    walltime_once(trial)

        data = [{"input_ids": torch.randint(9, (4,)), "labels": n % 2} for n in range(8)]
        sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 4}
        config = transformers.BertConfig(
            vocab_size=9, num_hidden_layers=1, num_attention_heads=1, **sizes
        )
        args = transformers.TrainingArguments(
            "out", per_device_train_batch_size=2, learning_rate=0.01, bf16=True, report_to=[]
        )
        model = transformers.BertForSequenceClassification(config)
        trainer = transformers.Trainer(
            model, args, train_dataset=data, callbacks=[Watch(), ExpmanCallback()]
        )
        return {"steps": trainer.train().global_step, "model": model.classifier}

    return fine_tune


@pytest.mark.parametrize("loop", ["fit", "fine_tune"])
def test_a_librarys_loop_resumes_to_the_same_weights(loop, request):
    train = request.getfixturevalue(loop)
    assert_resumed_alike(expman.run(train, {"stops": [False, True], "seed": 0}, gpus=1))


@pytest.mark.parametrize(("loop", "steps"), [("fit", 8), ("fine_tune", 6)])
def test_two_ranks_share_a_librarys_loop(loop, steps, request, on_two_ranks):
    (trial,) = on_two_ranks(request.getfixturevalue(loop)).trials
    assert (trial.reason, trial.warnings, trial.metrics["steps"]) == (None, [], steps)


@pytest.mark.parametrize("library", ["jax.numpy", "cupy"])
def test_other_libraries_log_fail_and_return_like_torch(library, monkeypatch, without_gpu):
    pytest.importorskip(library)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    def train(trial, size):
        import importlib

        values = importlib.import_module(library).ones(size)
        trial.log(loss=values.sum())
        return {"values": values, "first": values[0]}

    small, huge = expman.run(train, {"size": [100, 1 << 40]}, gpus=1, experiment="other").trials
    assert (small.metrics, small.warnings) == ({"loss": 100, "first": 1}, [])
    assert huge.reason.startswith("The GPU ran out of memory."), (huge.reason, huge.logs())
    loads = "import jupyter_expman as e; print(e.get('other').trials[0].output()['values'].sum())"
    assert without_gpu(loads) == "100.0"
