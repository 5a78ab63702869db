"""Carries the lines between nodes, through Dask and over TLS.

The driver has a Dask scheduler in a thread. Each worker has a Dask worker, its relay, in a process
beside it. All share one key, which only the run's owner can read.
"""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import dask.config
from distributed import Scheduler, SchedulerPlugin, Security, Worker

from .. import files
from ..files import remove_tree
from ..model import events as ev
from . import addresses

_CONNECT_TIMEOUT_S = 30
MAX_LINE_BYTES = 1 << 28
# Both ends are quiet unless something is wrong, and neither manages memory or profiles itself.
_CONFIG: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.interval": "1s",
}
CHANNEL = "expman"


class WithoutHttp:
    """Dask opens an HTTP port even with TLS on and its dashboard off, unless this is overridden."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


def configure() -> None:
    logging.getLogger("distributed").setLevel(logging.ERROR)
    dask.config.set(_CONFIG)


def create_keys(folder: Path) -> None:
    """Make the key, unless an earlier driver of this launch has."""
    if not folder.exists():
        made = Security.temporary()
        staged = files.temporary_in(folder.parent)
        staged.mkdir(mode=0o700)
        for name, text in (("key.pem", made.tls_worker_key), ("cert.pem", made.tls_worker_cert)):
            with open(os.open(staged / name, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(text)
        files.claim(staged, folder)
        remove_tree(staged)


def security(folder: Path) -> Security:
    key, cert = str(folder / "key.pem"), str(folder / "cert.pem")
    return Security(
        require_encryption=True,
        tls_ca_file=cert,
        tls_scheduler_cert=cert,
        tls_scheduler_key=key,
        tls_worker_cert=cert,
        tls_worker_key=key,
    )


class _Scheduler(WithoutHttp, Scheduler):
    pass


def start_scheduler(switchboard: str, keys: Path, launch: ev.Launched) -> str:
    """Start the scheduler in a thread of its own, and return the address that workers dial."""
    configure()
    create_keys(keys)
    listen_on, known_as = addresses.hosts(launch)
    port: Future[int] = Future()

    async def serve() -> None:
        try:
            scheduler = _Scheduler(
                host=listen_on, port=0, protocol="tls", security=security(keys), dashboard=False
            )
            calls = _Calls(scheduler, switchboard)
            scheduler.add_plugin(calls)
            scheduler.stream_handlers[CHANNEL] = calls.pass_on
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
        reader, writer = await asyncio.open_unix_connection(self._switchboard, limit=MAX_LINE_BYTES)

        async def answer() -> None:
            while line := await reader.readline():
                self._scheduler.worker_send(worker, {"op": CHANNEL, "line": line.decode()})

        answering = asyncio.create_task(answer())
        while line := await outbox.get():
            writer.write(line.encode())
        answering.cancel()
        writer.close()


class _Worker(WithoutHttp, Worker):
    pass


def main(address: str, keys: str) -> None:
    # A scheduler's TERM reaches every process, and the worker has yet to report on its attempt.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure()
    try:
        asyncio.run(_relay(address, Path(keys)))
    except (OSError, RuntimeError, asyncio.TimeoutError) as error:
        sys.exit(f"Could not reach the driver at {address}: {error.__cause__ or error}")


async def _relay(address: str, keys: Path) -> None:
    reader, writer = await asyncio.open_unix_connection(
        sock=socket.socket(fileno=0), limit=MAX_LINE_BYTES
    )
    worker = _Worker(
        address,
        security=security(keys),
        # Nobody dials a worker. Should two nodes pick one port, the later is refused and redials.
        host="127.0.0.1",
        protocol="tls",
        nthreads=1,
        memory_limit=0,
        death_timeout=_CONNECT_TIMEOUT_S,
        local_directory=os.path.join(tempfile.gettempdir(), f"expman-dask-{os.getuid()}"),
    )
    worker.stream_handlers[CHANNEL] = lambda line: writer.write(line.encode())

    async def forward() -> None:
        await worker
        while line := await reader.readline():
            worker.batched_send({"op": CHANNEL, "line": line.decode()})
        await worker.close()

    tasks = [asyncio.ensure_future(step) for step in (forward(), worker.finished())]  # type: ignore[no-untyped-call]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        task.result()
