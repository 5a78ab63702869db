"""A small network on scikit-learn's digits: `expman run digits.py:train lr=0.01 hidden=32,64`."""

import torch
from sklearn.datasets import load_digits
from torch import nn


def train(trial, lr, hidden, epochs=30):
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
    model = nn.Sequential(nn.Linear(64, hidden), nn.ReLU(), nn.Linear(hidden, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr)

    # After a walltime or a crash, the next attempt goes on from the last epoch.
    state = trial.restore() or {"epochs_done": 0}
    if state["epochs_done"]:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])

    for epoch in range(state["epochs_done"], epochs):
        for batch in torch.randperm(1400).split(64):
            loss = nn.functional.cross_entropy(model(x[batch]), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        trial.log(loss=loss, accuracy=(model(x[1400:]).argmax(1) == y[1400:]).float().mean())
        trial.progress(epoch + 1, epochs)
        trial.checkpoint(
            {
                "epochs_done": epoch + 1,
                "model": model.state_dict(),
                "optimizer": optimizer.state_dict(),
            }
        )
        if trial.should_stop:
            break
    return {"model": model}
