"""Curves and parameters as TensorBoard's records. Only `event_files.export` needs TensorBoard installed."""

from __future__ import annotations

import io
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..metrics.reader import Series
from ..model.spec import Scalar


def _records(events: Iterable[Any]) -> bytes:
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer = RecordWriter(buffer := io.BytesIO())
    for event in events:
        writer.write(event.SerializeToString())
    return buffer.getvalue()


def scalars(name: str, series: Series, start: int) -> bytes:
    """Return a curve's points from `start` on."""
    from tensorboard.compat.proto.event_pb2 import Event

    def events() -> Iterator[Any]:
        event = Event()  # changing one is quicker than making one
        point = event.summary.value.add(tag=name.encode(errors="replace"))
        columns = (column[start:].tolist() for column in (series.time, series.step, series.value))
        for event.wall_time, event.step, point.simple_value in zip(*columns, strict=True):
            yield event

    return _records(events())


def beginning(trial_id: str, params: Mapping[str, Scalar], *, is_first: bool) -> bytes:
    """Start a trial. Later in a file, this makes TensorBoard forget what came before."""
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb

    plain = {name: str(value) if value is None else value for name, value in params.items()}
    now = time.time()
    return _records(
        [
            *[Event(wall_time=now, file_version="brain.Event:2")] * is_first,
            Event(wall_time=now, step=-(2**63), session_log=SessionLog(status=SessionLog.START)),
            Event(wall_time=now, summary=hparams_pb(plain, trial_id)),
        ]
    )
