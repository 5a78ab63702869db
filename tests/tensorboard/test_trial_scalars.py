import math
import os
import signal
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.util.tensor_util import make_tensor_proto
from torch.utils.tensorboard import SummaryWriter

import jupyter_expman as expman
from jupyter_expman.metrics.reader import Series, read_attempt
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.tensorboard import writer as tfevents
from jupyter_expman.tensorboard.trial_scalars import TrialScalars

from ..support.waiting import gate, open_gate, until


class Attempt:
    def __init__(self, project, number=1):
        self.dir, self.file = project / "files", project / f"{number}.metrics"
        self.own = MetricsWriter(self.file, continues=False)
        scalars = TrialScalars(self.dir, MetricsWriter(self.file, continues=False))
        scalars.pass_over_present()
        self.collect = scalars.collect

    def write(self, folder, tag, *points):
        with SummaryWriter(self.dir / folder) as writer:
            for step, value in points:
                writer.add_scalar(tag, value, step)

    def history(self):
        return read_attempt(self.file, 1, None)

    def curves(self):
        return {
            name: list(zip(series.step.tolist(), series.value.tolist(), strict=True))
            for name, series in self.history().series.items()
        }

    def end(self):
        self.collect(last=True)
        assert not self.history().warnings
        return self.curves()


@pytest.fixture
def attempt(project):
    return Attempt(project)


def records(tag, steps):
    steps = np.array(steps)
    return tfevents.scalars(tag, Series(steps, steps + 1.0, steps / 2, steps), 0)


def test_a_trial_with_no_event_files_gets_no_file_and_no_folder(attempt, project):
    attempt.collect()
    attempt.collect(last=True)
    assert list(project.iterdir()) == []


def test_scalars_keep_their_step_and_time_and_the_rest_is_passed_over(attempt):
    with SummaryWriter(attempt.dir) as writer:
        writer.add_scalar("plain", 0.5, 3, walltime=1234.5)
        writer.add_image("picture", torch.rand(3, 700, 700), 0)
        writer.add_image("icon", torch.rand(3, 30, 30), 0)
        writer.add_histogram("weights", torch.rand(100), 0)
        writer.add_text("words", "hello", 0)
        writer.add_tensor("tensor", torch.ones(1), 0)
        writer.add_pr_curve("pr", torch.ones(4), torch.rand(4), 0)
        writer.add_scalar("plain", 0, -1)
        writer.add_scalar("plain", math.inf, 1 << 40)
        writer.add_scalar("new/é", 0.25, 1, new_style=True)
        writer.add_scalar("double", 0.1, 2, new_style=True, double_precision=True)
    assert attempt.end() == {
        "plain": [(3, 0.5), (-1, 0), (1 << 40, math.inf)],
        "new/é": [(1, 0.25)],
        "double": [(2, 0.1)],
    }
    assert attempt.history().series["plain"].time[0] == 1234.5


def test_scalar_tensors_of_tensorflow_2_are_read_in_every_layout(attempt):
    tensors = {
        **{
            kind: make_tensor_proto(np.array(-3, kind))
            for kind in ("float16", "float32", "float64", "int32", "int64")
        },
        "content": TensorProto(dtype="DT_FLOAT", tensor_content=struct.pack("<f", -3)),
        "bfloat": TensorProto(dtype="DT_BFLOAT16", half_val=[0xC040]),
    }
    merged = [Summary.Value(tag=tag, tensor=tensor) for tag, tensor in tensors.items()]
    merged.append(Summary.Value(tag="vector", tensor=make_tensor_proto(np.ones(2))))
    with SummaryWriter(attempt.dir) as writer:
        writer.file_writer.add_summary(scalar_pb("official", -3), 7)
        writer.file_writer.add_event(Event(summary=Summary(value=merged)), 7)
    assert attempt.end() == {tag: [(7, -3)] for tag in ["official", *tensors]}


def test_a_file_that_grows_by_single_bytes_gives_each_point_once(attempt):
    attempt.dir.mkdir()
    with open(attempt.dir / "events.out.tfevents.1.host", "wb", buffering=0) as file:
        for byte in records("loss", [0, 1, 2, 3])[:-1]:
            file.write(bytes([byte]))
            attempt.collect()
    assert attempt.curves() == attempt.end() == {"loss": [(0, 0), (1, 0.5), (2, 1)]}


def test_damage_to_any_byte_of_a_record_costs_only_that_record(attempt):
    before, record, after = (records("loss", steps) for steps in ([0], [1], [2, 3]))
    flipped = [
        record[:at] + bytes([record[at] ^ 0x55]) + record[at + 1 :] for at in range(len(record))
    ]
    damaged = [
        *flipped,
        record[:5],
        record[:20],
        bytes(100_000),
        np.random.default_rng(0).bytes(100_000),
    ]
    for number, middle in enumerate(damaged):
        (folder := attempt.dir / str(number)).mkdir(parents=True)
        (folder / "events.out.tfevents.1.host").write_bytes(before + middle + after)
    assert list(attempt.end().values()) == [[(0, 0), (2, 1), (3, 1.5)]] * len(damaged)


def test_what_only_looks_like_an_event_file_does_no_harm(attempt):
    attempt.write("gone", "loss", (0, 1))
    attempt.collect()
    next((attempt.dir / "gone").iterdir()).unlink()
    os.mkfifo(attempt.dir / "pipe.tfevents")
    (attempt.dir / "folder.tfevents").mkdir()
    (attempt.dir / "loop").symlink_to(attempt.dir)
    (attempt.dir / "about tfevents.txt").write_text("Some words. " * 10)
    assert attempt.end() == {"loss": [(0, 1)]}


@pytest.mark.parametrize(
    ("tag", "names"),
    [
        ("loss", {"tb/lr0.1": "loss"}),
        ("loss", {"test/logs": "loss"}),
        ("loss", {"train": "loss/train"}),
        ("val_loss", {"val": "val_loss"}),
        ("loss", {"logs/train": "loss/train", "logs/validation": "loss/validation"}),
        ("loss", {"": "loss", "val": "loss/val", "ema": "loss/ema"}),
        ("loss", {"tb/generator": "loss/generator", "tb/critic": "loss/critic"}),
        ("loss", {"a/version_0": "loss/a", "b/version_1": "loss/b"}),
        ("loss", {"version_0": "loss/version_0", "version_1": "loss/version_1"}),
        (
            "loss",
            {
                "0/train": "loss/0/train",
                "0/val": "loss/0/val",
                "1/train": "loss/1/train",
                "1/val": "loss/1/val",
            },
        ),
    ],
)
@pytest.mark.parametrize("live", [False, True])
def test_a_tag_is_named_by_its_folder_only_where_that_says_something(attempt, tag, names, live):
    for value, folder in enumerate(names):
        attempt.write(folder, tag, (0, value))
        for _ in range(2 * live):
            attempt.collect()
    assert attempt.end() == {name: [(0, value)] for value, name in enumerate(names.values())}


def test_add_scalars_gives_curves_that_pair(attempt):
    with SummaryWriter(attempt.dir / "tb") as writer:
        writer.add_scalars("loss", {"train": 1, "val": 2}, 0)
        writer.add_scalars("f1/class", {"cat": 3}, 0)
    assert attempt.end() == {"loss/train": [(0, 1)], "loss/val": [(0, 2)], "f1/class/cat": [(0, 3)]}


@pytest.mark.parametrize("run_name", [None, "."])
def test_hyperparameters_add_no_curves(attempt, run_name):
    with SummaryWriter(attempt.dir) as writer:
        writer.add_scalar("hp_metric", -1)
        writer.add_scalar("loss", 1, 5)
        writer.add_hparams({"lr": 0.1}, {"loss": 1, "hparam/loss": 1}, run_name=run_name)
    assert attempt.end() == {"loss": [(5, 1)]}


def test_a_writer_that_is_opened_for_each_epoch_makes_one_curve(attempt):
    for epoch in range(12):
        attempt.write("", "loss", (epoch, epoch))
    assert attempt.end() == {"loss": [(epoch, epoch) for epoch in range(12)]}


def test_ranks_that_write_the_same_steps_make_one_curve(attempt):
    attempt.dir.mkdir()
    for pid in (10, 11):
        (attempt.dir / f"events.out.tfevents.1.host.{pid}.0").write_bytes(records("loss", [0, 1]))
    assert attempt.end() == {"loss": [(0, 0), (1, 0.5)]}


def test_a_tag_that_the_function_also_logs_is_not_doubled(attempt):
    for step in range(3):
        attempt.write("", "loss", (step, 1))
        attempt.collect()
        attempt.own.points({"loss": 2}, step)
    assert attempt.end() == {"loss": [(0, 2), (1, 2), (2, 2)]}


def test_a_tag_whose_name_the_function_takes_much_later_moves_aside(attempt):
    for batch in range(3):
        attempt.write("", "loss", (batch, 1))
        attempt.collect()
    attempt.own.points({"loss": 2}, None)
    assert attempt.end() == {"loss": [(0, 2)], "loss/tensorboard": [(0, 1), (1, 1), (2, 1)]}


def test_a_later_attempt_takes_only_its_own_events_under_the_same_names(attempt, project):
    for folder, tag in [("fold0", "loss"), ("fold1", "loss"), ("logs/version_0", "acc")]:
        attempt.write(folder, tag, (0, 1))
    (reused := attempt.dir / "events.out.tfevents.1.host").write_bytes(records("lr", [0]))
    later = Attempt(project, 2)
    later.write("fold1", "loss", (1, 2))
    later.write("logs/version_1", "acc", (1, 2))
    reused.write_bytes(records("lr", [4, 6]))
    assert later.end() == {"loss/fold1": [(1, 2)], "acc": [(1, 2)], "lr": [(4, 2), (6, 3)]}


def test_one_call_takes_part_of_a_flood_and_the_last_takes_the_rest(attempt):
    attempt.dir.mkdir()
    (attempt.dir / "events.out.tfevents.1.host").write_bytes(records("loss", range(150_000)))
    attempt.collect()
    attempt.collect()
    assert 0 < len(attempt.curves()["loss"]) < 150_000
    assert [step for step, _ in attempt.end()["loss"]] == list(range(150_000))


def test_too_many_tags_get_one_warning(attempt):
    with SummaryWriter(attempt.dir) as writer:
        values = [Summary.Value(tag=f"loss{n}", simple_value=1) for n in range(10_005)]
        writer.file_writer.add_summary(Summary(value=values), 0)
    attempt.collect(last=True)
    history = attempt.history()
    assert len(history.series) == 10_000
    assert history.warnings == [
        "Only the first 10,000 TensorBoard tags became curves. Do not put counters in tags. Pass them as the step."
    ]


def test_the_worker_needs_no_library_and_keeps_no_file_open(attempt):
    attempt.write("", "loss", (0, 1))
    attempt.dir.rename("later")
    code = """
import os, sys
from pathlib import Path
from jupyter_expman.metrics.writer import MetricsWriter
from jupyter_expman.tensorboard.trial_scalars import TrialScalars
before = len(os.listdir("/dev/fd"))
scalars = TrialScalars(Path("files"), MetricsWriter(Path("1.metrics"), continues=False))
os.rename("later", "files")
scalars.collect(last=True)
print(len(os.listdir("/dev/fd")) - before, *{"torch", "tensorboard", "google.protobuf"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"
    assert attempt.curves() == {"loss": [(0, 1)]}


def test_a_writer_that_is_never_closed_draws_one_live_curve_across_a_kill():
    def train(trial):
        writer = SummaryWriter(trial.dir / "tb", max_queue=10_000)
        if trial.restore() is None:
            for step in range(5):
                writer.add_scalar("loss", -1 if step > 2 else step, step)
            trial.checkpoint(3)
            gate()
            writer.add_scalar("last_words", 1)
            writer.flush()
            os.kill(os.getpid(), signal.SIGKILL)
        for step in range(3, 3000):
            writer.add_scalar("loss", step, step)

    run = expman.run(train, cluster="local")
    until(lambda: run.refresh().trials[0].metrics)
    open_gate()
    assert run.wait().trials[0].metrics == {"loss": 2999, "last_words": 1}
    curve = run.curves("loss")
    assert curve["step"].tolist() == curve["value"].tolist() == list(range(3000))
