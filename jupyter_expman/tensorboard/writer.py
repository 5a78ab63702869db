"""TensorBoard's records. Its own writer takes 200 µs for each point, so scalars are laid out as arrays."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..metrics.reader import Series
from ..model.spec import Scalar
from .reader import CRC_MASK, crc32c_table

Rows = NDArray[np.uint8]  # a record in each row
_ROWS_AT_ONCE = 100_000


def _column(values: Any, dtype: str) -> Rows:
    return np.ascontiguousarray(values, dtype).reshape(-1, 1).view(np.uint8)


def _joined(*parts: bytes | Rows) -> Rows:
    count = max((len(part) for part in parts if not isinstance(part, bytes)), default=1)
    arrays = (np.frombuffer(part, np.uint8) if isinstance(part, bytes) else part for part in parts)
    return np.hstack([np.broadcast_to(array, (count, array.shape[-1])) for array in arrays])


def _masked_crc(rows: Rows) -> Rows:
    crc, table = np.full(len(rows), 0xFFFFFFFF, np.uint32), np.array(crc32c_table(), np.uint32)
    for column in rows.T:
        crc = table[(crc ^ column) & 0xFF] ^ (crc >> 8)
    crc = ~crc
    return _column(((crc >> 15) | (crc << 17)) + np.uint32(CRC_MASK), "<u4")


def _records(events: Rows) -> bytes:
    length = _column([events.shape[1]], "<u8")
    return _joined(
        length.tobytes() + _masked_crc(length).tobytes(), events, _masked_crc(events)
    ).tobytes()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def scalars(name: str, series: Series, start: int) -> bytes:
    """Return a curve's points from `start` on. Each is an Event: wall_time, step, summary.value."""
    tag = name.encode(errors="replace")
    value = b"\x0a" + _varint(len(tag)) + tag + b"\x15"  # then four bytes of simple_value
    summary = b"\x0a" + _varint(len(value) + 4) + value
    shifts = np.arange(0, 70, 7, dtype=np.uint64)
    parts = []
    for at in range(start, len(series.step), _ROWS_AT_ONCE):
        span = slice(at, at + _ROWS_AT_ONCE)
        # Every step takes all ten bytes of a varint, so that all records are as long.
        steps = ((series.step[span].astype(np.uint64)[:, None] >> shifts) & np.uint64(127)).astype(
            np.uint8
        )
        steps[:, :-1] |= 128
        with np.errstate(over="ignore"):
            values = _column(series.value[span], "<f4")
        times = _column(series.time[span], "<f8")
        parts.append(
            _records(
                _joined(
                    b"\x09",
                    times,
                    b"\x10",
                    steps,
                    b"\x2a" + _varint(len(summary) + 4) + summary,
                    values,
                )
            )
        )
    return b"".join(parts)


def _record(**fields: Any) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event

    return _records(_joined(Event(wall_time=time.time(), **fields).SerializeToString()))


def beginning(trial_id: str, params: Mapping[str, Scalar], *, is_first: bool) -> bytes:
    """Start a trial. Later in a file, this makes TensorBoard forget what came before."""
    from tensorboard.compat.proto.event_pb2 import SessionLog
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb

    plain = {name: str(value) if value is None else value for name, value in params.items()}
    return b"".join(
        [
            _record(file_version="brain.Event:2") if is_first else b"",
            _record(step=-(2**63), session_log=SessionLog(status=SessionLog.START)),
            _record(summary=hparams_pb(plain, trial_id)),
        ]
    )
