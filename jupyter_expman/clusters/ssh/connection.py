"""One `ssh` process, with this package's agent at its far end."""

from __future__ import annotations

import inspect
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...store.transport import UnreachableError
from ..runtime import archive
from ..schedulers import environment
from . import agent, bootstrap, calls

LOGIN_TIMEOUT_S = 60.0
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ControlMaster=no",  # it still uses the user's master. As one, it would take their sessions along
    "ServerAliveInterval=15",
    "ServerAliveCountMax=3",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_NEEDED = "cloudpickle cryptography dask-jobqueue numpy psutil"


def _remote_command(python: str) -> str:
    """`~` and `$NAME` in the path mean what they do over there. All else in it is text."""
    parts = re.split(r"(\$\w+|\$\{\w+\})", re.sub(r"^~(?=/)", "$HOME", python))
    word = "".join(f'"{p}"' if odd % 2 else shlex.quote(p) for odd, p in enumerate(parts) if p)
    # In a login shell, as that is where sites put the scheduler's commands on PATH.
    # The program comes on the standard input, as csh cannot pass on a word of several lines.
    runtime, digest = archive()
    start = f'read -r -d "" program && exec {word} -c "$program" {digest} {len(runtime)}'
    return "bash -lc " + shlex.quote(start)


class Connection:
    def __init__(self, host: str, python: str) -> None:
        self._host, self._python = host, python
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._heard_at = time.monotonic()
        self._is_ready = False
        options = [word for option in _OPTIONS for word in ("-o", option)]
        try:
            self._process = subprocess.Popen(
                ["ssh", "-T", "-x", *options, "--", host, _remote_command(python)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                # BatchMode does not reach a jump host. With no terminal and no dialog, it cannot ask.
                env={**environment.for_local_job(), "SSH_ASKPASS_REQUIRE": "never"},
                start_new_session=True,
            )
        except OSError as error:
            self._complaints.close()
            raise UnreachableError(
                f"ssh could not be run: {error.strerror}. Install the OpenSSH client."
            ) from None
        assert self._process.stdin
        assert self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        self._start_agent()

    def _start_agent(self) -> None:
        with self._guarded(LOGIN_TIMEOUT_S):
            self._to.write(inspect.getsource(bootstrap).encode() + b"\0")
            self._to.flush()
            # The site's banners, and what the user's profile prints, come first.
            while not (line := self._from.readline()).endswith(agent.READY):
                if not line:
                    raise EOFError
                if line.endswith(bootstrap.WANTS_RUNTIME):
                    self._to.write(archive().data)
                    self._to.flush()
        self._is_ready = True

    @property
    def is_open(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Any, patience_s: float, on_unasked: Callable[[Any, Any], None]) -> Any:
        """Make one round trip. It is given up after `patience_s` in which nothing moved."""
        with self._guarded(patience_s):
            calls.write(self._to, request, self._note_life)
            while True:
                call, outcome = calls.read(self._from, self._note_life)
                if call is None:
                    return outcome
                on_unasked(call, outcome)

    def _note_life(self) -> None:
        self._heard_at = time.monotonic()

    @contextmanager
    def _guarded(self, patience_s: float) -> Iterator[None]:
        done, gave_up = threading.Event(), threading.Event()

        def watch() -> None:
            while not done.wait(self._heard_at + patience_s - time.monotonic()):
                if time.monotonic() >= self._heard_at + patience_s:
                    gave_up.set()
                    return self._process.kill()

        self._note_life()
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        except (EOFError, BrokenPipeError, ValueError):
            raise self._failure(patience_s if gave_up.is_set() else None) from None
        except BaseException:  # such as an interrupt, which leaves half a message on the line
            self.close()
            raise
        finally:
            done.set()

    def _failure(self, silent_for_s: float | None) -> UnreachableError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        code = self._process.returncode
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines()
        said = " ".join(lines[-1:] if "Traceback (most recent call last):" in lines else lines[-3:])
        self.close()
        if silent_for_s:
            return UnreachableError(f"{self._host} did not answer within {silent_for_s:g} s.")
        if self._is_ready:
            return UnreachableError(f"The connection to {self._host} was cut. {said}".strip())
        if code == 255:  # ssh's own failures
            # Windows' OpenSSH cannot share a connection.
            other_way = "start Jupyter under WSL and there " * (sys.platform == "win32")
            return UnreachableError(
                f"ssh could not log in to {self._host}: {said}\nCheck `ssh` in the profile. "
                f"`ssh {self._host}` must work without a prompt: use a key in an agent, or {other_way}keep a connection open with ControlMaster."
            )
        return UnreachableError(
            f"{self._python} could not start on {self._host}: {said}\n"
            "Set `python` in the profile to a Python on that host that has your libraries. "
            f"It also needs these: pip install {_NEEDED}\nFor `expman attach`, it needs jupyter-expman itself."
        )

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._to, self._from, self._complaints):
            with suppress(OSError):
                stream.close()
