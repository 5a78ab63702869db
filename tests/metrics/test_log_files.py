"""CSV and JSON Lines logs among a trial's files become its curves."""

import json
import math
import shutil
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.metrics.reader import read_attempt
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.tensorboard.trial_scalars import TrialScalars

from ..support.commands import curve

PRINTED = Path(__file__).parents[1] / "data" / "printed"


class Attempt:
    def __init__(self, folder):
        self.dir, self.path = folder / "files", folder / "1.metrics"
        self.dir.mkdir()
        self.scalars = TrialScalars(self.dir, MetricsWriter(self.path, continues=False))

    def write(self, name, text, mode="w"):
        with (self.dir / name).open(mode, encoding="utf-8", newline="") as file:
            file.write(text)

    def curves(self, last=True):
        self.scalars.collect(last)
        history = read_attempt(self.path, 1, None)
        assert history.warnings == []
        return {n: [*zip(s.step, s.value, strict=True)] for n, s in history.series.items()}


@pytest.fixture
def attempt(tmp_path):
    return Attempt(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "epoch,loss\n1,0.5\n2,0.25\n"),
        ("a.CSV", '\ufeff"Epoch","loss"\r\n1,0.5\r\n\r\n2,0.25'),
        ("a.csv", "epoch,loss\r1,0.5\r2,0.25\r"),
        ("log.jsonl", '{"epoch": 1, "loss": 0.5}\r{"epoch": 2, "loss": 0.25}'),
        ("history.json", '[{"epoch": 1, "loss": 0.5}, 7, {"epoch": 2, "loss": 0.25}]'),
        ("log.json", json.dumps([{"epoch": n, "loss": 0.5 / n} for n in (1, 2)], indent=2)),
        ("log.jsonl", '{"epoch": 1, "loss": 0.5},\n{"epoch": 2, "loss": 0.25},\n'),
        ("a.csv", "epoch;loss\n1;0,5\n2;0,25\n"),
        ("a.csv", "# made today\n,   epoch,   loss,note\n0,   1,   0.5,a\n1,   2.0,  0.25,b\n"),
        ("a.csv", "epoch,loss\n1,0.5\nepoch,loss\n2,0.25\n3,NA\n4\n"),
        ("a.tsv", "step\tepoch\tloss\n1\t0\t0.5\n2\t0\t0.25\n"),
        ("training.log", "epoch,loss\n1,0.5\n2,0.25\n"),
        (
            "a.jsonl",
            '{"lr": 1}\n{"step": 1, "loss": 0.5, "ok": true}\n{"step": 2, "loss": 0.25}\n{"s',
        ),
        ("log.jsonl", '{"epoch": 1, "loss": "0.5"}\n{"epoch": "2", "loss": "0.25", "by": "me"}\n'),
        ("log.txt", '{"epoch": 1, "loss": 0.5}\n{"epoch": 2, "loss": 0.25, "_time": 9}\n'),
    ],
)
def test_a_log_reads_the_same_however_it_is_saved(attempt, name, text):
    attempt.write(name, text)
    assert attempt.curves() == {"loss": [(1, 0.5), (2, 0.25)]}


def test_a_cell_is_read_as_a_printed_number_is_or_else_is_nan(attempt):
    cells = [
        "\u22120.5",
        '"1,200.5"',
        '"tensor(0.25, grad_fn=<MeanBackward0>)"',
        "np.float64(2)",
        "(3)",
    ]
    attempt.write("a.csv", "step,a\n" + "".join(f"{n},{x}\n" for n, x in enumerate(cells)))
    *read, last = (value for _, value in attempt.curves()["a"])
    assert read == [-0.5, 1200.5, 0.25, 2]
    assert math.isnan(last)


def test_other_tables_are_left_alone(attempt):
    attempt.write("scores.csv", "id,score\n1,0.5\n2,0.25\n")
    attempt.write("predictions.csv", "epoch,p\n" + "1,0.5\n" * 4 + "2,0.5\n" * 4)
    attempt.write("train.log", "Starting, step 1\nloss 0.5, 3\n")
    attempt.write("results.json", json.dumps({"step": 1, "acc": [1, 2]}, indent=2))
    (attempt.dir / "metrics.csv").write_bytes(bytes(range(256)) * 2000)
    assert attempt.curves() == {}


def test_columns_of_one_name_are_told_apart(attempt):
    attempt.write("train.csv", "epoch,loss\n0,1\n")
    attempt.write("val.csv", "epoch,loss\n0,2\n")
    attempt.write("all.csv", "epoch,phase,acc\n0,train,3\n0,val,4\n")
    attempt.write("all.jsonl", '{"epoch": 0, "eval": {"f1": 5}}\n')
    last = {name: points[-1][1] for name, points in attempt.curves().items()}
    assert last == {"loss/train": 1, "loss/val": 2, "acc/train": 3, "acc/val": 4, "eval/f1": 5}


def test_a_log_is_followed_as_it_grows_and_as_it_is_written_again(attempt):
    attempt.write("a.csv", "step,a\n0,1\n1,0.2")
    assert attempt.curves(last=False) == {"a": [(0, 1)]}
    attempt.write("a.csv", "5\n", "a")
    assert attempt.curves(last=False) == {"a": [(0, 1), (1, 0.25)]}
    attempt.write("a.csv", "step,a,b\n0,1,\n1,0.25,\n1,,7\n")
    attempt.curves(last=False)
    (attempt.dir / "a.csv").unlink()
    assert attempt.curves() == {"a": [(0, 1), (1, 0.25)], "b": [(1, 7)]}


def test_a_json_array_is_followed_as_it_is_written_again(attempt):
    records = [{"step": n, "a": n / 2} for n in range(3)]
    attempt.write("history.json", json.dumps(records[:1])[:-3])
    assert attempt.curves(last=False) == {}
    attempt.write("history.json", json.dumps(records[:2]))
    assert attempt.curves(last=False) == {"a": [(0, 0), (1, 0.5)]}
    attempt.write("history.json", json.dumps(records))
    assert attempt.curves() == {"a": [(0, 0), (1, 0.5), (2, 1)]}


def test_the_rows_of_an_earlier_attempt_are_not_copied_again(attempt):
    attempt.write("a.csv", "step,a\n0,1\n")
    attempt.scalars.pass_over_present()
    attempt.write("a.csv", "1,2\n", "a")
    assert attempt.curves() == {"a": [(1, 2)]}


def test_the_log_of_keras_ranks_a_run_and_makes_way_for_what_the_trial_logs():
    def train(trial, source):
        shutil.copy(source, trial.dir / "training.log")
        trial.log(loss=9)

    run = expman.run(train, {"source": str(PRINTED / "keras.csv")}, maximize="val_accuracy")
    _, scores = json.loads((PRINTED / "histories.json").read_text())["keras"]
    assert curve(run.best, "val_accuracy") == list(enumerate(scores))
    assert curve(run.best, "loss") == [(0, 9)]


@pytest.mark.parametrize("folder", [None, "logs"])
def test_lightnings_own_logger_gives_curves(folder):
    def train(level, folder):
        import lightning
        import torch

        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(1))

            def training_step(self, batch):
                self.log("loss", self.weight.sum())
                return self.weight.sum()

            def validation_step(self, batch):
                self.log("val_loss", float(level + self.current_epoch))

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.25)

        logger = lightning.pytorch.loggers.CSVLogger(
            folder or expman.current_trial().dir, flush_logs_every_n_steps=1
        )
        options = {"accelerator": "cpu", "enable_checkpointing": False, "log_every_n_steps": 1}
        loader = torch.utils.data.DataLoader(torch.ones(2))
        lightning.Trainer(max_epochs=2, logger=logger, **options).fit(Net(), loader, loader)

    run = expman.run(train, {"level": [5, 7], "folder": [folder]}, minimize="val_loss", pool=2)
    for trial, level in zip(run.trials, (5, 7), strict=True):
        assert curve(trial, "val_loss") == [(1, level), (3, level + 1)]
        assert curve(trial, "loss") == [(0, 1), (1, 0.75), (2, 0.5), (3, 0.25)]


def test_no_trial_is_ranked_by_a_copy_that_only_some_trials_have():
    def train(trial):
        (trial.dir / "workdir").mkdir()  # as for a trial that overlaps with another
        (trial.dir / "workdir" / "log.csv").write_text("epoch,acc\n0,1\n")
        (trial.dir / "log.csv").write_text("epoch,loss\n0,2\n")

    assert expman.run(train).trials[0].metrics == {"loss": 2}
