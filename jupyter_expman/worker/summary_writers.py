"""Has an attempt's SummaryWriters write out what they still hold, once its function has ended."""

from __future__ import annotations

import gc
import sys
import threading
import time
from contextlib import suppress

_FLUSH_S = 10.0


def flush() -> None:
    deadline = time.monotonic() + _FLUSH_S
    # A writer may be garbage by now, but its thread is not. tensorboardX flushes at exit by itself.
    for thread in threading.enumerate():
        if type(thread).__module__ == "tensorboard.summary.writer.event_file_writer":
            with suppress(Exception):
                queue = vars(thread)["_queue"]
                while queue.unfinished_tasks and thread.is_alive() and time.monotonic() < deadline:
                    time.sleep(0.002)
                vars(thread)["_record_writer"].flush()
    if tensorflow := sys.modules.get("tensorflow.python.ops.summary_ops_v2"):
        for thing in gc.get_objects():
            with suppress(Exception):
                if issubclass(type(thing), tensorflow.SummaryWriter):
                    thing.flush()
