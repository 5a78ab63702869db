"""A program that a release runs. It writes `report.json`, which is what a notebook would save."""

import json
from pathlib import Path

import jupyter_expman as expman


def train(trial, lr, seed):
    for epoch in range(3):
        trial.log(loss=lr + seed / 10 + 1 / (epoch + 1))


if __name__ == "__main__":
    run = expman.run(train, {"lr": [2, 1], "seed": [0, 1]}, minimize="loss")
    Path("report.json").write_text(json.dumps(run.report()._repr_mimebundle_()))
