"""Trials that train twice with one seed: by a plain loop, and then by the trainer."""

import random

import numpy as np
import torch
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

import jupyter_expman as expman

from .parts import Noisy, OwnLoss, Stream, cnn, images, mlp, points, sgd

EPOCHS = 3
HALF = {"bfloat16": torch.bfloat16, "float16": torch.float16}
DATA = ["tensors", "arrays", "dataset", "samples", "loader", "dict", "dict for the model"]
OTHERS = ["stream", "workers", "step", "one cycle", "plateau", "clip", "bfloat16", "float16"]


def schedule_for(case, optimizer):
    if case == "one cycle":
        return lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=EPOCHS * 4)
    if case == "plateau":
        return lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, threshold=0.9)
    return lr_scheduler.StepLR(optimizer, 1, 0.8) if case in ("step", "epoch") else None


def loaders_for(case):
    train, val = TensorDataset(*images(50)), TensorDataset(*images(20, 1))
    if case == "stream":
        return DataLoader(Stream(*images(50), shuffle=True), 16), DataLoader(val, 16)
    if case == "workers":
        return DataLoader(Noisy(50), 16, True, num_workers=1), DataLoader(Noisy(20), 16)
    return DataLoader(train, 16, shuffle=True), DataLoader(val, 16)


def model_for(case):
    return mlp(dropout=0.2) if case == "workers" else cnn(dropout=0.2)


def by_hand(case):
    model, (train, val) = model_for(case), loaders_for(case)
    optimizer = sgd(model.parameters())
    schedule = schedule_for(case, optimizer)
    if hasattr(torch.amp, "GradScaler"):
        scaler = torch.amp.GradScaler("cpu", enabled=case == "float16")
    else:  # torch 2.2 scales only on a GPU
        scaler = torch.cuda.amp.GradScaler(enabled=False)
    precision = torch.autocast("cpu", HALF.get(case), enabled=case in HALF)
    history = []
    for _ in range(EPOCHS):
        row = dict.fromkeys(["train_loss", "train_accuracy", "val_loss", "val_accuracy"], 0.0)
        model.train()
        for x, y in train:
            optimizer.zero_grad()
            with precision:
                loss = nn.functional.cross_entropy(output := model(x), y)
            scaler.scale(loss).backward()
            if case in ("clip", "float16"):
                scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            scaler.step(optimizer)
            scaler.update()
            if case in ("step", "one cycle"):
                schedule.step()
            row["train_loss"] += loss.item() * len(y) / 50
            row["train_accuracy"] += (output.argmax(1) == y).sum().item() / 50
        model.eval()
        with torch.no_grad(), precision:
            for x, y in val:
                output = model(x)
                row["val_loss"] += nn.functional.cross_entropy(output, y).item() * len(y) / 20
                row["val_accuracy"] += (output.argmax(1) == y).sum().item() / 20
        rate = optimizer.param_groups[0]["lr"]
        history.append(row | ({"learning_rate": rate} if schedule else {}))
        if case == "plateau":
            schedule.step(row["val_loss"])
        if case == "epoch":
            schedule.step()
    return model.state_dict(), history


class Named(nn.Sequential):
    def forward(self, batch):
        return super().forward(batch["image"] * batch["scale"].view(-1, 1, 1, 1))


def training(case):
    model = Named(*cnn(dropout=0.2)) if case == "dict for the model" else model_for(case)
    forms = {
        "tensors": lambda x, y: (x, y),
        "arrays": lambda x, y: (x.double().numpy(), y.int().numpy()),
        "dataset": TensorDataset,
        "samples": lambda x, y: list(zip(x, y.tolist(), strict=True)),
        "dict": lambda x, y: {"input": x, "label": y, "id": torch.arange(len(y))},
        "dict for the model": lambda x, y: {"image": x, "scale": torch.ones(len(y)), "y": y},
    }
    if case in forms:
        train, val = forms[case](*images(50)), forms[case](*images(20, 1))
    else:
        train, val = loaders_for(case)
    return expman.Training(
        model,
        train=train,
        val=val,
        loss=nn.CrossEntropyLoss(),
        optimizer=sgd(model.parameters()) if case == "loader" else sgd,
        epochs=EPOCHS,
        batch_size=16 if case in forms else None,
        schedule=(lambda optimizer: schedule_for(case, optimizer))
        if case in ("step", "epoch", "one cycle", "plateau")
        else None,
        schedule_every="step" if case == "step" else None,
        max_grad_norm=0.1 if case in ("clip", "float16") else None,
        mixed_precision=HALF.get(case, case == "epoch"),
    )


def train(trial, case):
    if case in ("own loss", "lbfgs"):
        return whole_batch(trial, case)
    torch.save(by_hand(case), trial.dir / "expected.pt")
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(trial.seed)
    return training(case)


def whole_batch(trial, case):
    x, y = points(20)
    kind = torch.optim.LBFGS if case == "lbfgs" else torch.optim.Adam
    model = OwnLoss()
    optimizer = kind(model.parameters())

    def closure():
        optimizer.zero_grad()
        (loss := model(x, y)["loss"]).backward()
        return loss

    for _ in range(EPOCHS):
        optimizer.step(closure)
    torch.save((model.state_dict(), None), trial.dir / "expected.pt")
    torch.manual_seed(trial.seed)
    data = DataLoader([{"features": x, "labels": y}], batch_size=None)
    optimizer = kind if case == "lbfgs" else None
    return expman.Training(OwnLoss(), train=data, optimizer=optimizer, epochs=EPOCHS)
