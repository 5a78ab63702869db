"""TensorBoard's event files, written by torch's SummaryWriter."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import metadata, summary_v2
from torch.utils.tensorboard import SummaryWriter

from . import work


def log() -> float:
    ready, writer = list(work.points(5000)), SummaryWriter("log")

    def act() -> None:
        for step, values in ready:
            for name, value in values.items():
                writer.add_scalar(name, value, step)
        writer.close()

    return work.cpu_s(act) / len(ready)


def fill() -> None:
    for n in range(work.TABLE_TRIALS):
        with SummaryWriter(f"short/{n}") as writer:
            writer.file_writer.add_summary(summary_v2.hparams_pb(work.params(n)))
            for step, values in work.points(work.TABLE_STEPS):
                for name, value in values.items():
                    writer.add_scalar(name, value, step)
    with SummaryWriter("long/0") as writer:
        for step, values in work.points(work.CURVE_STEPS):
            writer.add_scalar("loss", values["loss"], step)
    (first,) = Path("long/0").iterdir()
    for n in range(1, work.CURVE_TRIALS):
        Path(f"long/{n}").mkdir()
        Path(f"long/{n}/{first.name}").write_bytes(first.read_bytes())


def _events(folder: Path) -> Iterator[Any]:
    """TensorBoard's own reader checks each record in Python, and takes many times as long as this."""
    for path in folder.iterdir():
        data, at = path.read_bytes(), 0
        while at < len(data):
            (length,) = struct.unpack_from("<Q", data, at)
            yield Event.FromString(data[at + 12 : at + 12 + length])
            at += length + 16


def table() -> float:
    def row(folder: Path) -> dict[str, Any]:
        found = {}
        for value in (value for event in _events(folder) for value in event.summary.value):
            if value.tag == metadata.SESSION_START_INFO_TAG:
                start = metadata.parse_session_start_info_plugin_data(
                    value.metadata.plugin_data.content
                )
                found.update(
                    {name: v.string_value or v.number_value for name, v in start.hparams.items()}
                )
            else:
                found[value.tag] = value.simple_value
        return found

    return work.cpu_s(lambda: pd.DataFrame(map(row, Path("short").iterdir())), work.TABLE_TRIALS)


def curves() -> float:
    def act() -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame(
                (event.step, event.wall_time, value.simple_value)
                for event in _events(folder)
                for value in event.summary.value
                if value.tag == "loss"
            ).assign(trial=folder.name)
            for folder in Path("long").iterdir()
        )

    return work.cpu_s(act, work.CURVE_TRIALS * work.CURVE_STEPS)
