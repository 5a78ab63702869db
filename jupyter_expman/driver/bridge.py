"""A Dask scheduler, with TLS, that puts each Dask worker through to the driver's switchboard."""

from __future__ import annotations

import asyncio
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from distributed import Scheduler, SchedulerPlugin

from ..clusters import addresses
from ..model import events as ev
from ..worker import dask_ends, tls


class _Scheduler(dask_ends.WithoutHttp, Scheduler):
    pass


def start(switchboard: str, keys: Path, launch: ev.Launched) -> str:
    """Start the scheduler in a thread of its own, and return the address that workers dial."""
    dask_ends.configure()
    tls.create_keys(keys)
    listen_on, known_as = addresses.hosts(launch)
    port: Future[int] = Future()

    async def serve() -> None:
        try:
            scheduler = _Scheduler(
                host=listen_on, port=0, protocol="tls", security=tls.security(keys), dashboard=False
            )
            calls = _Calls(scheduler, switchboard)
            scheduler.add_plugin(calls)
            scheduler.stream_handlers[dask_ends.CHANNEL] = calls.pass_on
            await scheduler
            port.set_result(scheduler.port)
        except Exception as error:
            port.set_exception(error)
        else:
            await scheduler.finished()  # type: ignore[no-untyped-call]

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    return f"tls://{f'[{known_as}]' if ':' in known_as else known_as}:{port.result()}"


class _Calls(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler, switchboard: str) -> None:
        self._scheduler, self._switchboard = scheduler, switchboard
        self._outboxes: dict[str, asyncio.Queue[str]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def pass_on(self, line: str, worker: str) -> None:
        if worker not in self._outboxes:
            self._outboxes[worker] = asyncio.Queue()
            task = asyncio.create_task(self._connect(worker, self._outboxes[worker]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._outboxes[worker].put_nowait(line)

    def remove_worker(self, scheduler: Scheduler, worker: str, **kwargs: Any) -> None:
        if outbox := self._outboxes.pop(worker, None):
            outbox.put_nowait("")

    async def _connect(self, worker: str, outbox: asyncio.Queue[str]) -> None:
        reader, writer = await asyncio.open_unix_connection(
            self._switchboard, limit=dask_ends.MAX_LINE_BYTES
        )

        async def answer() -> None:
            while line := await reader.readline():
                self._scheduler.worker_send(
                    worker, {"op": dask_ends.CHANNEL, "line": line.decode()}
                )

        answering = asyncio.create_task(answer())
        while line := await outbox.get():
            writer.write(line.encode())
        answering.cancel()
        writer.close()
