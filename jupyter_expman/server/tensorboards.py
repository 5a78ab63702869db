"""The TensorBoards that this server has started, one for each experiment."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from ..log import logger
from ..model.errors import ExpmanError
from . import tensorboard_process

if TYPE_CHECKING:
    from ..store.project import Project
    from ..views.protocol import reply_types as rt

_LOOK_EVERY_S = 1.0


class Board:
    def __init__(self, project: Project, experiment: str, prefix: str) -> None:
        self.experiment, self._project, self._prefix = experiment, project, prefix
        self.status: rt.BoardStatus = "creating"
        self.problem, self.socket_path = "", ""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._live, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _live(self) -> None:
        try:
            # Only this user can enter the folder. A socket's whole path can have about 100 bytes.
            with tempfile.TemporaryDirectory(prefix="expman-", dir="/tmp") as private:
                self._serve(Path(private))
        except (ExpmanError, OSError) as error:
            logger.warning("Could not serve TensorBoard for %s. %s", self.experiment, error)
            self.problem = str(error)
        except Exception as error:
            logger.exception("Could not serve TensorBoard for %s.", self.experiment)
            self.problem = f"TensorBoard failed with {error!r}. Jupyter's log has the traceback."
        finally:
            self.status = "stopped"

    def _serve(self, private: Path) -> None:
        from ..clusters.schedulers.environment import for_local_job
        from ..tensorboard.event_files import export

        seen = self._refreshes()
        folder, self.socket_path = export(self._project, self.experiment), str(private / "socket")
        command = [
            sys.executable,
            "-m",
            tensorboard_process.__name__,
            str(folder),
            self.socket_path,
            self._prefix,
        ]
        with (private / "log").open("w+") as log:
            pipe = subprocess.PIPE
            with subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=log,
                text=True,
                cwd=private,
                env=for_local_job(),
            ) as process:
                if process.stdout and any(
                    line.strip() == tensorboard_process.READY for line in process.stdout
                ):
                    self.status = "running"
                while process.poll() is None and not self._stopping.wait(_LOOK_EVERY_S):
                    if (now := self._refreshes()) != seen:
                        seen = now
                        export(self._project, self.experiment)
            if process.returncode:
                log.seek(0)
                raise ExpmanError(f"TensorBoard ended by itself: {log.read()[-1000:]}")

    def _refreshes(self) -> list[object]:
        """This changes with each refresh, from whichever kernel or tab."""
        found: list[object] = []
        for run in self._project.runs(self.experiment):
            try:
                snapshot = run.snapshot()
                found.append(
                    (run.id, snapshot.journal_bytes, snapshot.refreshed.offsets, snapshot.verdict)
                )
            except Exception as error:  # the list of runs shows it; here it recurs each second
                found.append((run.id, repr(error)))
        return found


class Boards:
    def __init__(self, prefix: str, limit: int) -> None:
        self.prefix, self._limit = prefix, limit
        self._lock = threading.Lock()
        self.by_key: dict[str, Board] = {}

    def act(self, project: Project, experiment: str, action: str) -> rt.Board:
        """Start, stop or delete one, or only look. Return how it stands."""
        from ..tensorboard import event_files

        folder = event_files.folder_of(project, experiment)
        key = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        url = f"{self.prefix}/{key}"
        with self._lock:
            live = {key: board for key, board in self.by_key.items() if board.status != "stopped"}
            if action == "start" and key not in live:
                if len(live) >= self._limit:
                    raise ExpmanError(
                        f"TensorBoard already runs for {', '.join(b.experiment for b in live.values())}. "
                        f"At most {self._limit} can run at once. Stop one, or raise c.Expman.max_tensorboards in Jupyter's configuration."
                    )
                self.by_key[key] = Board(project, experiment, url)
        if action in ("stop", "delete") and key in live:
            live[key].stop()
        if action == "delete":
            event_files.delete(project, experiment)
        board = self.by_key.get(key)
        return {
            "name": experiment,
            "output_path": project.runs(experiment)[-1].shown(folder),
            "status": board.status if board else "stopped",
            "problem": board.problem if board else "",
            "has_files": folder.exists(),
            "url": f"{url}/",
        }
