"""Carries the lines between nodes, through Dask and over TLS.

A switchboard has a Dask scheduler in a thread. Whoever dials it is a Dask client, and each
message is an event. All share one key, which only the run's owner can read.
"""

from __future__ import annotations

import asyncio
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dask.config
from distributed import Client, Scheduler, SchedulerPlugin, Security

from ..model import events as ev
from . import addresses, messages, tls_keys

_CONNECT_TIMEOUT_S = 30
_MAX_LINE_BYTES = 1 << 28
_TICK_S = 0.1
_UP = "expman"  # the topic of all that is said to the switchboard. Each client has its own, by its id.
# Both ends are quiet unless something is wrong, and neither keeps events or measures itself.
_CONFIG: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
    "distributed.worker.profile.enabled": False,
    "distributed.client.scheduler-info-interval": "1h",
    "distributed.admin.low-level-log-length": 1,
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.interval": "1s",
}


def _configure() -> None:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    logging.getLogger("tornado").setLevel(logging.ERROR)
    dask.config.set(_CONFIG)


def _security(folder: Path) -> Security:
    key, cert = map(str, tls_keys.paths(folder))
    return Security(
        require_encryption=True,
        tls_ca_file=cert,
        tls_scheduler_cert=cert,
        tls_scheduler_key=key,
        tls_client_cert=cert,
        tls_client_key=key,
    )


class FarPeer:
    def __init__(self, scheduler: Scheduler, client: str) -> None:
        self._scheduler, self._client, self._loop = scheduler, client, asyncio.get_running_loop()

    def send(self, message: messages.Message) -> None:
        text = messages.encode(message).decode()
        self._loop.call_soon_threadsafe(self._scheduler.log_event, f"{_UP} {self._client}", text)


Hear = Callable[[FarPeer, messages.Message | None], None]


class _Listener(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler, hear: Hear) -> None:
        self._scheduler, self._hear = scheduler, hear
        self._peers: dict[str, FarPeer] = {}

    def add_client(self, scheduler: Scheduler, client: str) -> None:
        self._peers[client] = FarPeer(scheduler, client)

    def log_event(self, topic: str, msg: Any) -> None:
        if topic == _UP and msg[0] in self._peers:
            client, line = msg
            if line:
                self._hear(self._peers[client], messages.decode(line.encode()))
            else:  # a greeting
                self._scheduler.log_event(f"{_UP} {client}", "\n")

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if peer := self._peers.pop(client, None):
            self._hear(peer, None)


def start_scheduler(hear: Hear, keys: Path, launch: ev.Launched) -> str:
    """Start the scheduler in a thread of its own, and return the address to dial."""
    listen_on, known_as = addresses.hosts(launch)
    _configure()
    tls_keys.create(keys)
    port: Future[int] = Future()

    async def serve() -> None:
        try:
            scheduler = Scheduler(
                host=listen_on,
                port=0,
                protocol="tls",
                security=_security(keys),
                dashboard=False,
                dashboard_address="127.0.0.1:0",
            )
            # Dask binds an HTTP port whatever it is told. It is closed before it can be served.
            scheduler.services.pop("dashboard").stop()
            scheduler.add_plugin(_Listener(scheduler, hear))
            await scheduler
            port.set_result(scheduler.port)
        except Exception as error:
            port.set_exception(error)
        else:
            await scheduler.finished()

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    return f"tls://{f'[{known_as}]' if ':' in known_as else known_as}:{port.result()}"


def relay(connection: socket.socket, address: str, keys: Path) -> None:
    """Carry lines between a socket and a scheduler, until either closes."""
    _configure()
    # Dask would knock for the whole of its timeout where nobody listens any more.
    target = urlsplit(address)
    socket.create_connection((target.hostname, target.port or 0), _CONNECT_TIMEOUT_S).close()
    asyncio.run(_relay(connection, address, keys))


async def _relay(connection: socket.socket, address: str, keys: Path) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=_MAX_LINE_BYTES)
    greeted = asyncio.Event()

    def pass_down(event: tuple[float, str]) -> None:
        greeted.set()
        writer.write(event[1].encode())

    async def pass_up() -> None:
        while not greeted.is_set():  # an answer is lost until the subscription has arrived
            await client.log_event(_UP, [client.id, ""])
            await asyncio.sleep(_TICK_S)
        while line := await reader.readline():
            await client.log_event(_UP, [client.id, line.decode()])

    async def watch() -> None:
        while client.status == "running":
            await asyncio.sleep(_TICK_S)

    options = {"asynchronous": True, "set_as_default": False, "timeout": _CONNECT_TIMEOUT_S}
    tasks: list[asyncio.Task[None]] = []
    client = Client(address, security=_security(keys), **options)
    try:
        await client
        client.subscribe_topic(f"{_UP} {client.id}", pass_down)
        tasks = [asyncio.create_task(step()) for step in (pass_up, watch)]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        writer.close()
        await client.close()
    for task in done:
        task.result()


def main(address: str, keys: str) -> None:
    """The relay as a program, for the socket that is its standard input."""
    # A scheduler's TERM reaches every process, and the rank has yet to report on its attempt.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        relay(socket.socket(fileno=0), address, Path(keys))
    except (OSError, RuntimeError, asyncio.TimeoutError) as error:
        sys.exit(f"Could not reach {address}: {error.__cause__ or error}")
