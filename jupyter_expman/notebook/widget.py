"""The results view as an ipywidget, served over its comm."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import anywidget
import traitlets
import traitlets.log
from IPython.display import display

from .. import __version__
from ..files import random_name
from ..log import logger
from ..model.errors import ExpmanError
from ..store.project import Project
from ..store.run_folder import RunFolder
from ..views import built_script
from ..views.protocol import routes
from ..views.protocol.reply_types import Update
from ..views.text import saved_cells, summary

_CODE_UNASKED_AFTER_S = 3.0
# The lab extension shows this in place of the widget, and so outlasts the widget's kernel and page.
VIEW_MIME_TYPE = "application/vnd.jupyter-expman.view+json"


class RunWidget(anywidget.AnyWidget):
    """Its state is a few short strings, so a saved notebook holds neither the code nor the data."""

    # A small loader. It takes the view from the lab extension, or else asks for it once.
    _esm = built_script("loader")

    runs = traitlets.List(traitlets.Unicode()).tag(sync=True)
    uid = traitlets.Unicode().tag(sync=True)  # of those that can be read, with spaces between
    key = traitlets.Unicode().tag(sync=True)  # by which its cell's output finds it
    version = traitlets.Unicode(__version__).tag(sync=True)
    kernel_id = traitlets.Unicode().tag(sync=True)
    live = traitlets.Bool().tag(sync=True)
    docked = traitlets.Bool().tag(sync=True)
    browse = traitlets.Bool().tag(sync=True)  # with the list of the project's runs
    opens = traitlets.Bool().tag(sync=True)  # TensorBoard, until a front end has done so

    def __init__(self, runs: list[RunFolder], *, live: bool = False, **state: Any) -> None:
        super().__init__(
            runs=[run.id for run in runs],
            uid=" ".join(run.submitted.uid for run in runs if not summary.unreadable(run)),
            key=random_name(),
            live=live,
            **state,
            kernel_id=_kernel_id(),
        )
        self._folders = runs
        self._heard = False
        self._made = time.monotonic()
        self._code_due = self._made + _CODE_UNASKED_AFTER_S
        self.on_msg(self._on_request)
        _log_to_kernel()

    def bundle(self) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        plain = (
            saved_cells.of_a_waiting_cell(self._folders[0])
            if self.live
            else saved_cells.behind_a_view(self._folders)
        )
        origin = {
            "key": self.key,
            "ids": self.runs,
            "uid": self.uid,
            "kernelId": self.kernel_id,
            "browse": self.browse,
            "docked": self.docked,
        }
        return {**plain, VIEW_MIME_TYPE: origin, "application/vnd.jupyter.widget-view+json": view}

    def push(self, update: Update) -> None:
        self.send({"update": update})
        # A view that lacks the lab extension asks for its code, which a busy kernel may not hear.
        # It misses what comes before it has loaded, so the code is sent again, ever more rarely.
        if not self._heard and (now := time.monotonic()) > self._code_due:
            self._code_due = now + (now - self._made)
            self.send({"code": built_script("view")})

    def _on_request(self, _: object, request: dict[str, Any], buffers: object) -> None:
        self._heard = True
        if "hello" in request:
            self.opens = False
            if request["hello"] == "without extension":
                self.send({"code": built_script("view")})
            return
        reply: dict[str, Any]
        try:
            project = Project(self._folders[0].store.parent)
            reply = {"result": routes.answer(project, request["name"], request["arguments"])}
        except ExpmanError as error:
            reply = {"error": str(error)}
        except Exception as error:
            logger.exception("Could not answer the view's request %r.", request.get("name"))
            reply = {"error": f"{error!r}. Jupyter's log has the traceback."}
        self.send({"id": request.get("id"), **reply})


_docked: list[RunWidget] = []


def show(runs: list[RunFolder], *, docked: bool, browse: bool) -> None:
    widget = RunWidget(runs, docked=docked, browse=browse)
    display(widget.bundle(), raw=True)  # type: ignore[no-untyped-call]
    if docked:
        while _docked:
            _docked.pop().docked = False
        _docked.append(widget)


def open_tensorboard(run: RunFolder, note: str) -> None:
    """Only the Jupyter server can keep it private, and only a front end can ask that."""
    RunWidget([run], opens=True)  # which acts without being displayed, and so is not saved
    display({"text/plain": note}, raw=True)  # type: ignore[no-untyped-call]


def _log_to_kernel() -> None:
    """A widget's request belongs to no cell. The kernel's own log shows in that of Jupyter."""
    if isinstance(log := traitlets.log.get_logger(), logging.Logger):
        for handler in log.handlers:
            logger.addHandler(handler)


def _kernel_id() -> str:
    """Return "" where no ipykernel runs."""
    with suppress(ImportError, RuntimeError, OSError):
        from ipykernel.connect import get_connection_file

        return Path(get_connection_file()).stem.removeprefix("kernel-")
    return ""
