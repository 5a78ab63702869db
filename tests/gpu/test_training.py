"""The trainer on a real GPU. The functions are nested, so that they are frozen without the tests."""

import pytest
import torch
from torch import nn

import jupyter_expman as expman
from jupyter_expman.trial.stop_flags import Stop

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
]


@pytest.fixture
def train():
    def train(trial, mixed=False, dropout=0.0, stops=False):
        x = torch.randn(257, 4)
        y = x[:, :3].argmax(1)
        layers = nn.Linear(4, 32), nn.BatchNorm1d(32), nn.Tanh(), nn.Dropout(dropout)
        model = nn.Sequential(*layers, nn.Linear(32, 3))
        mark, batches = trial.dir / "stopped", iter(range(10**6))

        def loss(output, targets):
            trial.info(where=output.device.type, dtype=str(output.dtype))
            if next(batches) == 9 and stops and not mark.exists():
                mark.touch()
                trial._flags.stop_at, trial._flags.stop = 1, Stop.WALLTIME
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


def test_two_ranks_match_one(train):
    """Over NCCL where there are two GPUs, and over gloo where they share one."""
    (alone,) = expman.run(train, {"seed": 0}, gpus=1).trials
    (shared,) = expman.run(train, {"seed": 0}, gpus=1, mode="sequential", pool=2).trials
    torch.testing.assert_close(
        shared.model().state_dict(), alone.model().state_dict(), rtol=1e-3, atol=1e-4
    )
