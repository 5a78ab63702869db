"""Writes points for the same metrics as an earlier call, which is what a training loop logs.

The loop over the metrics is written out, as that takes a fifth off `trial.log`. Only their number
shapes the source: the names stay values.
"""

from __future__ import annotations

import os
import struct
import sys
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from zlib import crc32

# Takes the metrics and the step. Returns False, having done nothing, unless they are as before.
Repeat = Callable[[Mapping[str, Any], int | None], bool]

MOST_METRICS = 32
_ORDER = "@" if sys.byteorder == "little" else "<"  # the same bytes, and quicker

# What stands in «» is repeated for each metric, with its number in place of #.
_SOURCE = """
def make(writer, fd, write_rest, «name#, head#, crc#, »):
    def repeat(values, step):
        if len(values) != COUNT:
            return False
        steps = writer.steps
        try:
            «value# = values[name#]; »
            if step is None:
                «at# = steps[name#]; »
            else:
                «at# = »step
        except KeyError:
            return False
        if not «type(value#) is »float:
            return False
        now = clock()
        «body# = pack(at#, now, value#); »
        «steps[name#] = at# + 1; »
        data = join(«head#, body#, crc32(body#, crc#), »)
        try:
            written = write(fd, data)
        except OSError:
            written = 0
        if written < SIZE:
            write_rest(data[written:])
        return True
    return repeat
"""


def never(values: Mapping[str, Any], step: int | None) -> bool:
    return False


@cache
def maker(count: int) -> Callable[..., Repeat]:
    """Each metric takes three arguments: its name, its cells' first four bytes, and their CRC."""
    source, *parts = _SOURCE.split("«")
    for repeated, _, rest in (part.partition("»") for part in parts):
        source += "".join(repeated.replace("#", str(n)) for n in range(count)) + rest
    cells = struct.Struct(_ORDER + "4s24sI" * count)
    names: dict[str, Any] = {
        "COUNT": count,
        "SIZE": cells.size,
        "pack": struct.Struct(_ORDER + "qdd").pack,
        "join": cells.pack,
        "clock": time.time,
        "crc32": crc32,
        "write": os.write,
    }
    exec(compile(source, "<trial.log>", "exec"), names)
    make: Callable[..., Repeat] = names["make"]
    return make
