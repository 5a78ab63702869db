"""The `__main__.py` of `runtime.zip`: `python runtime.zip PROGRAM ARGUMENT...`."""

from __future__ import annotations

import sys
from collections.abc import Callable

from .. import log


def find(program: str) -> Callable[..., None]:
    """Import one program alone. Each needs other libraries, and `detach` must need none."""
    main: Callable[..., None]
    match program:
        case "detach":
            from .detach import main
        case "driver":
            from ..driver.main import main
        case "worker":
            from ..worker.main import main
        case "leader":
            from ..ranks.leader import main
        case "rank":
            from ..ranks.rank import main
        case "relay":
            from ..link.dask_relay import main
        case "preflight":
            from ..worker.preflight import main
        case _:
            sys.exit(f"There is no program {program!r}.")
    return main


if __name__ == "__main__":
    program, *arguments = sys.argv[1:]
    if program != "detach":  # whose caller waits until its output is closed
        log.send_to_job_log()
    find(program)(*arguments)
