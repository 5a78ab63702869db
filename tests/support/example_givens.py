"""What each page's examples take for granted: names in the notebook, and files beside it."""

from dataclasses import dataclass, field

from .commands import notebook_text


@dataclass
class Givens:
    names: str = ""
    files: dict = field(default_factory=dict)
    # Code that follows each example with these words in it, such as a call of what it only defines.
    then: dict = field(default_factory=dict)
    # For a page that submits its function before it shows it.
    backwards: bool = False


SCORES = "loss, val_loss, accuracy, acc, model = 0.5, 0.6, 0.9, 0.9, {'weights': [1.0]}\n"

SCORE = "score = lambda model: model['weights'][0]"

TRAIN = """
def train(trial, lr=0.1, hidden=32, heads=1, layers=(), epochs=3):
    for epoch in range(epochs):
        trial.log(loss=lr, val_loss=lr, accuracy=1 - lr, val_acc=1 - lr)
        if trial.should_stop:
            break
    return {"model": {"weights": [lr]}}
"""

DIGITS = """
for rates in ([0.1], [0.1], [n / 10 for n in range(8)], [0.1]):
    run = expman.run(train, {"lr": rates}, experiment="digits", maximize="val_acc")
"""

NET = """
import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

class Net(nn.Linear):
    def __init__(self):
        super().__init__(4, 2)

x, y = x_val, y_val = torch.randn(8, 4), torch.arange(8) % 2
data = TensorDataset(x, y)
"""

LIBRARIES = """
import lightning
from torch.utils.tensorboard import SummaryWriter

loader = train_loader = val_loader = DataLoader(data, 4)
train_set = val_set = [{"x": row, "labels": label} for row, label in data] * 4

class Classifier(lightning.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.net, self.lr = Net(), lr

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)

class make_model(Net):
    def forward(self, x, labels):
        return {"loss": nn.functional.cross_entropy(super().forward(x), labels)}

trial = expman.current_trial()
"""

ARGPARSE = """
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("command", nargs="?")
parser.add_argument("--lr", type=float)
parser.add_argument("--batch-size", type=int)
parser.add_argument("--out")
print(parser.parse_args(), "val loss 0.5")
"""

HYDRA = """
import hydra

@hydra.main(config_path="conf", config_name="config", version_base=None)
def main(config):
    print(config.optim.lr)

main()
"""

NOTEBOOK = {"train.ipynb": notebook_text("lr = 0.1", "print('val loss', lr)")}

CONFIGURED = {
    "cfg.yaml": "optim: {lr: 1e-3}\nlayers: [16, 16]",
    "fit.py": "import sys\nprint(open(sys.argv[2]).read())",
}

# In the kernel, which spares a worker the import of torch.
DEBUG = "%expman run train lr=0.1 --debug"

SHOWS = "\nimport matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\n"

GIVENS = {
    "recipes.md": Givens(
        TRAIN.replace("log(", "log(epoch=epoch, ") + SCORES + SCORE,
        {"train.py": ARGPARSE, "gan.py": ARGPARSE + SHOWS, **NOTEBOOK, **CONFIGURED},
    ),
    "pictures.md": Givens("import numpy as np"),
    "agents.md": Givens(files={"train.py": TRAIN}),
    "config-files.md": Givens(files=CONFIGURED),
    "notebooks.md": Givens(files=NOTEBOOK),
    "after-a-sweep.md": Givens(TRAIN + SCORES + SCORE),
    "clusters.md": Givens(TRAIN),
    "queues.md": Givens(TRAIN),
    "failures.md": Givens(
        "def train(lr):\n    return 1 / lr\n\nrun = expman.run(train, {'lr': 0})\n" + TRAIN
    ),
    "functions.md": Givens(
        SCORES + NET,
        then={
            "trial.progress": "run = %expman run train lr=0.1 --maximize accuracy",
            "trial.checkpoint": DEBUG,
        },
    ),
    "handing-over.md": Givens(TRAIN + DIGITS),
    "libraries.md": Givens(SCORES + NET + LIBRARIES, then={"def train": DEBUG}),
    "matlab.md": Givens(SCORES),
    "parallel.md": Givens(
        SCORES + NET + "from torch.nn.parallel import DistributedDataParallel",
        {"train.py": ARGPARSE},
        backwards=True,
    ),
    "reports.md": Givens(TRAIN + DIGITS),
    "scripts.md": Givens(
        SCORES,
        {
            "train.py": ARGPARSE,
            "main.py": HYDRA,
            "sim": "#!/bin/sh\necho energy = $2",
            "sweep.yaml": "program: train.py\nmethod: random\nparameters: {lr: {min: 0.0, max: 1.0}}",
            "conf/config.yaml": "defaults: [{optim: adam}, _self_]",
            "conf/optim/adam.yaml": "lr: 0.001",
            "conf/optim/sgd.yaml": "lr: 0.1",
        },
    ),
    "sizes.md": Givens(TRAIN, {"train.py": TRAIN}),
    "search.md": Givens(TRAIN.replace("epochs=3", "epochs=3, opt='adam', momentum=0")),
    "tables.md": Givens(TRAIN, {"trials.csv": "lr,hidden\n0.1,64\n0.01,32\n"}),
    "budgets.md": Givens(TRAIN),
    "slow.md": Givens(
        NET
        + """
from pathlib import Path
read, preprocess, ImageFolder = lambda name: Path(name).read_text(), str.split, lambda folder: data
""",
        {"raw.csv": "1 2", "data/train/cat/0.png": ""},
        then={"trial.stage": "%expman run train --debug"},
    ),
    "sweeps.md": Givens(
        TRAIN
        + """
for name in ("digits", "digits", "digits", "resnet"):
    expman.run(train, {"lr": [0.1, 0.2], "seed": range(4)}, experiment=name, minimize="loss")
""",
        {"train.py": TRAIN},
    ),
    "training.md": Givens(NET),
    "view.md": Givens(
        "def train(lr, fold):\n    return {'accuracy': 1 - lr}\n\n"
        "run = expman.run(train, {'lr': 0.1, 'fold': range(2), 'seed': range(2)})"
    ),
}
