"""The built-in trainer on a real GPU."""

import pytest
import torch
from torch import nn

import jupyter_expman as expman

pytestmark = pytest.mark.gpu


@pytest.fixture
def train(walltime_once):
    def train(trial, mixed=False, dropout=0.0, stops=False):
        x = torch.randn(257, 4)
        y = x[:, :3].argmax(1)
        layers = nn.Linear(4, 32), nn.BatchNorm1d(32), nn.Tanh(), nn.Dropout(dropout)
        model = nn.Sequential(*layers, nn.Linear(32, 3))
        batches = iter(range(10**6))

        def loss(output, targets):
            trial.info(where=output.device.type, dtype=str(output.dtype))
            if next(batches) == 9 and stops:
                walltime_once(trial)
            return nn.functional.cross_entropy(output, targets)

        return expman.Training(
            model,
            train=(x[:200], y[:200]),
            val=(x[200:], y[200:]),
            loss=loss,
            optimizer=torch.optim.SGD(model.parameters(), 0.1, momentum=0.9),
            epochs=10,
            patience=10,
            max_grad_norm=1,
            mixed_precision=torch.float16 if mixed == "float16" else mixed,
        )

    return train


def test_it_trains_on_the_gpu_in_each_precision_and_gives_a_model_on_the_cpu(train):
    run = expman.run(train, {"mixed": [False, True, "float16"], "seed": 0}, gpus=1)
    table = run.table()
    assert table["where"].tolist() == ["cuda"] * 3
    chosen = table.loc[1, "precision_used"]
    assert chosen in ("bfloat16", "float16")
    assert table["dtype"].tolist() == ["torch.float32", f"torch.{chosen}", "torch.float16"]
    assert table["val_accuracy"].min() > 0.8
    for trial in run.trials:
        assert trial.warnings == []
        assert {tensor.device.type for tensor in trial.model().state_dict().values()} == {"cpu"}


def test_a_resume_puts_back_the_gpus_random_state_and_the_loss_scale(train):
    params = {"stops": [False, True], "dropout": 0.3, "mixed": "float16", "seed": 0}
    calm, resumed = expman.run(train, params, gpus=1).trials
    assert [attempt.status for attempt in resumed.attempts] == ["interrupted", "complete"]
    torch.testing.assert_close(resumed.model().state_dict(), calm.model().state_dict())


def test_two_ranks_match_one(train, on_two_ranks):
    (alone,) = expman.run(train, {"seed": 0}, gpus=1).trials
    (shared,) = on_two_ranks(train).trials
    assert (shared.reason, shared.warnings) == (None, [])
    torch.testing.assert_close(
        shared.model().state_dict(), alone.model().state_dict(), rtol=1e-3, atol=1e-4
    )


def test_data_may_already_be_on_the_gpu_in_every_form():
    def train(trial, form):
        x = torch.randn(64, 4, device=trial.device)
        columns = x, x[:, :3].argmax(1)
        samples = torch.utils.data.TensorDataset(*columns)
        data = {
            "columns": columns,
            "dataset": samples,
            "list": list(zip(*columns, strict=True)),
            "loader": torch.utils.data.DataLoader(samples, 16),
        }[form]
        loss = nn.CrossEntropyLoss()
        return expman.Training(nn.Linear(4, 3), train=data, val=data, loss=loss, epochs=2)

    run = expman.run(train, {"form": ["columns", "dataset", "list", "loader"]}, gpus=1)
    assert [(trial.status, trial.reason) for trial in run.trials] == [("complete", None)] * 4


def test_a_compiled_model_trains_from_loader_workers_without_a_warning():
    def train():
        x = torch.randn(256, 3, 8, 8)
        samples = torch.utils.data.TensorDataset(x, (x.mean((1, 2, 3)) > 0).long())
        loader = torch.utils.data.DataLoader(samples, 32, num_workers=2, pin_memory=True)
        model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 2))
        loss = nn.CrossEntropyLoss()
        return expman.Training(
            torch.compile(model), train=loader, loss=loss, epochs=3, mixed_precision=True
        )

    (trial,) = expman.run(train, gpus=1, cores=2).trials
    assert (trial.status, trial.reason, trial.warnings) == ("complete", None, [])
    assert trial.model()(torch.zeros(1, 3, 8, 8)).shape == (1, 2)


def test_a_label_out_of_range_in_a_later_batch_is_named():
    def train():
        labels = torch.tensor([0] * 63 + [3])
        batches = torch.utils.data.DataLoader(list(zip(torch.randn(64, 4), labels, strict=True)), 8)
        return expman.Training(nn.Linear(4, 3), train=batches, loss=nn.CrossEntropyLoss(), epochs=1)

    (trial,) = expman.run(train, gpus=1).trials
    assert trial.reason.startswith("A check failed on the GPU: t >= 0 && t < n_classes. ")
