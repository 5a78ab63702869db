"""Makes an attempt's own process a Jupyter kernel, to which nbclient sends the cells from a thread.

So a notebook has all that a script has: its seeds, its ranks, its signals and its real exception.
"""

from __future__ import annotations

import asyncio
import json
import os
import random
import re
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # or ipykernel's debugger warns

import nbformat
from ipykernel import iostream, kernelapp, zmqshell
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from ....log import logged
from ....model.errors import ScriptFailedError
from ...restore.patching import after_import, unpatched
from .cells import Cell

_LONGEST_FOLDER = 60  # a socket's path has about 100 bytes
_LONGEST_STREAM = 200_000
_SAVES_EVERY_S, _SAVING_SHARE = 2.0, 0.01
_READY_WITHIN_S = 300
# Other lines, such as `!nvidia-smi` and `!pip install`, fail on many a node and do no harm.
_OWN_PROGRAM = re.compile(
    r"(?:^|[;&|])\s*(?:\w+=\S*\s+)*"
    r"((?:\S*/)?(?:python[\d.]*(?! +-m +pip)|torchrun|accelerate|deepspeed|bash|sh|Rscript|julia|srun|mpirun)|\./\S+)(?!\S)"
)
_INLINE = "module://matplotlib_inline.backend_inline"


class Stream(iostream.OutStream):
    """Prints to the trial's log too. A process that a cell forks prints only there."""

    def __init__(self, session: Any, thread: Any, name: str, **_: Any) -> None:
        super().__init__(session, thread, name, watchfd=False)  # type: ignore[no-untyped-call]
        self._log, self._pid = getattr(sys, name), os.getpid()

    def write(self, string: str) -> int:
        self._log.write(string)
        if os.getpid() == self._pid:
            super().write(string)
        return len(string)

    def flush(self) -> None:
        self._log.flush()
        if os.getpid() == self._pid:
            super().flush()  # type: ignore[no-untyped-call]

    def fileno(self) -> int:
        return int(self._log.fileno())


class TrialKernelApp(kernelapp.IPKernelApp):
    """Its only client is in this process, and needs no file and no heartbeat."""

    def init_connection_file(self) -> None: ...
    def write_connection_file(self, **kwargs: Any) -> None: ...
    def init_heartbeat(self) -> None: ...
    def init_poller(self) -> None: ...


def _without_a_port(socket: Any, **options: Any) -> Any:
    """Whatever its transport, ipykernel would take the output of forks on a TCP port."""
    return iostream.IOPubThread(socket, **options | {"pipe": False})  # type: ignore[no-untyped-call]


class _Running(AsyncKernelManager):
    """Stands for the kernel that is there already, and is not nbclient's to end."""

    has_kernel = True

    async def is_alive(self) -> bool:  # type: ignore[override]
        return False


class _Client(NotebookClient):
    def __init__(self, name: str, cells: list[Cell], keep: Callable[[bytes], None]) -> None:
        super().__init__(_notebook(cells), _Running(), timeout=None, iopub_timeout=60)
        self.on_cell_execute, self.on_cell_executed = self._begin, self._end
        self._name, self._keep = name, keep
        self._is_saved, self._due = False, 0.0
        self.label, self.errors = name, list[BaseException]()
        self.is_over, self._seeded = False, random.getstate()

    def note(self, result: Any) -> None:
        """In the kernel. It also hears of a failure under `%%capture`, which nbclient does not."""
        self.errors += filter(None, [result and (result.error_before_exec or result.error_in_exec)])

    def _begin(self, cell: Any, cell_index: int) -> None:
        if not self.code_cells_executed:
            random.setstate(self._seeded)  # IPython has drawn its tip of the day
        self.label = os.environ["IPYKERNEL_CELL_NAME"] = f"{self._name}, cell {cell_index + 1}"
        self.save()

    def _end(self, cell: Any, **_: Any) -> None:
        if "raises-exception" in cell.metadata.tags:
            self.errors = [error for error in self.errors if not isinstance(error, Exception)]
        if self.errors:
            raise ScriptFailedError(f"{self.label} failed.")

    def output(self, outs: list[Any], msg: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Hours of a progress bar become one text, of a size that can be saved."""
        self._is_saved, new = False, super().output(outs, msg, *args, **kwargs)
        if new and len(outs) > 1 and new.get("name") and outs[-2].get("name") == new.name:
            text, half = outs[-2].text + outs.pop().text, _LONGEST_STREAM // 2
            if len(text) > _LONGEST_STREAM:
                text = f"{text[: half - 100]}\n[The trial's log has these lines.]\n{text[-half:]}"
            outs[-1].text = text
        return new

    def save(self) -> None:
        if not self._is_saved:
            self._is_saved, start = True, time.monotonic()
            with logged("keep the executed notebook", OSError):
                self._keep(json.dumps(self.nb, indent=1).encode())
            self._due = start + (time.monotonic() - start) / _SAVING_SHARE

    async def _keep_saving(self) -> None:
        """For a trial that is killed."""
        while True:
            await asyncio.sleep(max(_SAVES_EVERY_S, self._due - time.monotonic()))
            self.save()

    async def send_cells(self, address: Any, connected: Callable[[], None]) -> None:
        self.kc = line = AsyncKernelClient()
        line.load_connection_info(address)
        line.start_channels(hb=False, stdin=False, control=False)
        line.allow_stdin = False
        saving = asyncio.ensure_future(self._keep_saving())
        try:
            await line.wait_for_ready(_READY_WITHIN_S)
            connected()
            await self.async_execute()
        finally:
            saving.cancel()
            self._is_saved = False
            self.save()


def _notebook(cells: list[Cell]) -> Any:
    def saved(number: int, cell: Cell) -> dict[str, Any]:
        outputs: Any = {"outputs": [], "execution_count": None} if cell["kind"] == "code" else {}
        own = {"cell_type": cell["kind"], "source": cell["source"], "id": f"cell-{number}"}
        return {**own, "metadata": {"tags": cell["tags"]}, **outputs}

    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.from_dict(  # type: ignore[no-untyped-call]
        {
            "cells": [saved(number, cell) for number, cell in enumerate(cells, 1)],
            "metadata": {"kernelspec": kernel},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
    )


def _raise_failures_of_programs(shell: Any) -> None:
    """IPython goes on after a program has failed, so half a training would pass for a whole one."""
    system, run_file = vars(zmqshell)["system"], shell.safe_execfile

    def checked_system(line: str) -> Any:
        if (code := system(line)) and (found := _OWN_PROGRAM.search(line)):
            raise ScriptFailedError(f"The notebook's line with {found[1]} exited with code {code}.")
        return code

    def checked_file(*args: Any, **options: Any) -> None:
        run_file(*args, **options | {"raise_exceptions": not options.get("exit_ignore")})

    vars(zmqshell)["system"], shell.safe_execfile = checked_system, checked_file


def _started(folder: str) -> Any:
    vars(kernelapp)["IOPubThread"] = _without_a_port
    app: Any = TrialKernelApp.instance()
    app.initialize(
        [
            "--transport=ipc",
            f"--ip={folder}/kernel",
            "--log-level=CRITICAL",
            "--colors=nocolor",
            "--HistoryManager.enabled=False",
            f"--IPKernelApp.outstream_class={__name__}.Stream",
            # The worker has imported it already, with a backend that shows nothing.
            *["--matplotlib=inline"] * ("matplotlib" in sys.modules),
        ]
    )
    if "matplotlib" not in sys.modules:  # a library may yet import it, as pandas does to plot
        after_import("matplotlib", lambda matplotlib: matplotlib.use(_INLINE))
    # As in a script. IPython's own take no exit code, and let the cell go on.
    app.shell.user_ns.update(exit=sys.exit, quit=sys.exit)
    _raise_failures_of_programs(app.shell)
    warnings.filterwarnings("ignore", "To exit: use")
    return app


def run(name: str, cells: list[Cell], keep: Callable[[bytes], None]) -> None:
    """Run the cells, or raise what one of them raised. `keep` gets the executed copy as it grows."""
    client, streams = _Client(name, cells, keep), (sys.stdout, sys.stderr)
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
    folder = tempfile.TemporaryDirectory(prefix="expman-", dir=None if is_short else "/tmp")
    app = _started(folder.name)
    app.shell.events.register("post_run_cell", client.note)

    def send_cells() -> None:
        unpatched.is_on = True
        try:
            # Once the sockets' files are gone, nobody else can connect.
            asyncio.run(client.send_cells(app.get_connection_info(), folder.cleanup))
        except Exception as error:
            client.errors.append(error)
        client.is_over = True
        app.io_loop.add_callback(app.io_loop.stop)

    threading.Thread(target=send_cells, name="expman notebook", daemon=True).start()
    try:
        app.start()
    finally:
        sys.stdout, sys.stderr = streams
    if client.errors:
        first = client.errors[0]
        raise first.with_traceback(first.__traceback__ and first.__traceback__.tb_next)
    if not client.is_over:
        raise ScriptFailedError(
            f"{client.label} shut the kernel down. To end early, call sys.exit()."
        )
