"""A Dask worker that carries lines between its standard input and the driver's Dask scheduler."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

from distributed import Worker

from . import dask_ends, tls

_CONNECT_TIMEOUT_S = 30


class _Worker(dask_ends.WithoutHttp, Worker):
    pass


def main(address: str, keys: str) -> None:
    # A scheduler's TERM reaches every process, and the worker has yet to report on its attempt.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    dask_ends.configure()
    try:
        asyncio.run(_relay(address, Path(keys)))
    except (OSError, RuntimeError, asyncio.TimeoutError) as error:
        sys.exit(f"Could not reach the driver at {address}: {error.__cause__ or error}")


async def _relay(address: str, keys: Path) -> None:
    reader, writer = await asyncio.open_unix_connection(
        sock=socket.socket(fileno=0), limit=dask_ends.MAX_LINE_BYTES
    )
    worker = _Worker(
        address,
        security=tls.security(keys),
        # Nobody dials a worker. Should two nodes pick one port, the later is refused and redials.
        host="127.0.0.1",
        protocol="tls",
        nthreads=1,
        memory_limit=0,
        death_timeout=_CONNECT_TIMEOUT_S,
        local_directory=os.path.join(tempfile.gettempdir(), f"expman-dask-{os.getuid()}"),
    )
    worker.stream_handlers[dask_ends.CHANNEL] = lambda line: writer.write(line.encode())

    async def forward() -> None:
        await worker
        while line := await reader.readline():
            worker.batched_send({"op": dask_ends.CHANNEL, "line": line.decode()})
        await worker.close()

    tasks = [asyncio.ensure_future(step) for step in (forward(), worker.finished())]  # type: ignore[no-untyped-call]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        task.result()
