"""A function to sweep: a small network that tells two spirals apart, in plain NumPy.

%expman run spirals.py:train lr=0.03,0.3 hidden=8,32 --experiment spirals --maximize val_accuracy
"""

from typing import Any

import numpy as np


def _spirals(count: int, seed: int) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    labels, radius = random.integers(2, size=count), random.uniform(0.2, 2, count)
    angle = 2.5 * radius + np.pi * labels + random.normal(0, 0.3, count)
    return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1), labels


def train(trial: Any, lr: float = 0.1, hidden: int = 16, epochs: int = 60) -> dict[str, Any]:
    (x, y), (x_val, y_val) = _spirals(600, seed=0), _spirals(300, seed=1)
    random = np.random.default_rng(trial.seed)
    inner, bias, outer = (
        random.normal(0, 1, (2, hidden)),
        random.normal(0, 1, hidden),
        np.zeros(hidden),
    )

    def forward(points: Any) -> tuple[Any, Any]:
        features = np.tanh(points @ inner + bias)
        return features, features @ outer

    def loss(points: Any, labels: Any) -> Any:
        return np.logaddexp(0, (1 - 2 * labels) * forward(points)[1]).mean()

    for epoch in range(1, epochs + 1):
        for batch in random.permutation(len(x)).reshape(-1, 30):
            features, logits = forward(x[batch])
            error = (0.5 + 0.5 * np.tanh(logits / 2) - y[batch]) / len(batch)
            back = np.outer(error, outer) * (1 - features**2)
            outer -= lr * features.T @ error
            inner -= lr * x[batch].T @ back
            bias -= lr * back.sum(0)
        # Each name becomes a curve, and a column of the table.
        accuracy = ((forward(x_val)[1] > 0) == y_val).mean()
        trial.log(
            train_loss=loss(x, y), val_loss=loss(x_val, y_val), val_accuracy=accuracy, step=epoch
        )
        trial.progress(epoch, epochs)
        if trial.should_stop:
            break
    return {"model": (inner, bias, outer)}
