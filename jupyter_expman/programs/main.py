"""The `__main__.py` of `runtime.zip`: `python runtime.zip PROGRAM ARGUMENT...`."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable


def find(program: str) -> Callable[..., None]:
    """Import one program alone. Each needs other libraries, and `detach` must need none."""
    main: Callable[..., None]
    match program:
        case "detach":
            from jupyter_expman.programs.detach import main
        case "job" | "driver-job":
            from jupyter_expman.job.main import main
        case "driver":
            from jupyter_expman.driver.main import main
        case "worker":
            from jupyter_expman.worker.main import main
        case "leader":
            from jupyter_expman.ranks.leader import main
        case "rank":
            from jupyter_expman.ranks.rank import main
        case "relay":
            from jupyter_expman.link.dask_relay import main
        case "preflight":
            from jupyter_expman.worker.preflight import main
        case _:
            sys.exit(f"There is no program {program!r}.")
    return main


def start(program: str, *arguments: str) -> None:
    gc.disable()  # it would go through what is imported again and again, and find nothing
    if program == "job":
        from jupyter_expman.clusters.local_processes import wait_for_turn

        wait_for_turn()
    if program in ("job", "driver-job", "relay"):
        from jupyter_expman.clusters.runtime import do_without_numpy

        do_without_numpy()
    if program != "detach":  # whose caller waits until its output is closed
        from jupyter_expman import log

        log.send_to_job_log()
    main = find(program)
    gc.freeze()
    gc.enable()
    main(*arguments)


if __name__ == "__main__":
    start(*sys.argv[1:])
