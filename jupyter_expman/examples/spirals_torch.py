"""A function that returns a `Training`. The loop, the curves and the checkpoints are built in.

%expman run spirals_torch.py:train lr=0.003,0.03 hidden=8,32 --experiment spirals --maximize val_accuracy
"""

from typing import Any

import torch
from torch import nn

import jupyter_expman as expman


def _spirals(count: int, seed: int) -> tuple[Any, Any]:
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(2, (count,), generator=generator)
    radius = 0.2 + 1.8 * torch.rand(count, generator=generator)
    angle = 2.5 * radius + torch.pi * labels + 0.3 * torch.randn(count, generator=generator)
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1), labels


def train(lr: float = 0.01, hidden: int = 16, epochs: int = 30) -> Any:
    model = nn.Sequential(nn.Linear(2, hidden), nn.Tanh(), nn.Linear(hidden, 2))
    return expman.Training(
        model,
        train=_spirals(600, seed=0),
        val=_spirals(300, seed=1),
        loss=nn.CrossEntropyLoss(),
        optimizer=torch.optim.Adam(model.parameters(), lr),
        epochs=epochs,
        batch_size=30,
    )
