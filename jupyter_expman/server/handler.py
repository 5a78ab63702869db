"""Serves the view's requests over HTTP: those that only read by GET, the rest by POST."""

from __future__ import annotations

import asyncio
import importlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jupyter_core.utils import ensure_async
from jupyter_server.base.handlers import APIHandler
from tornado import web
from tornado.iostream import StreamClosedError

from ..model.errors import ExpmanError, NotFoundError
from .tensorboards import Boards

if TYPE_CHECKING:
    from ..store.project import Project

MAX_REQUEST_BYTES = 1 << 20


class Handler(APIHandler):
    auth_resource = "expman"

    def initialize(self, boards: Boards) -> None:
        self._boards = boards

    @web.authenticated
    async def get(self, name: str) -> None:
        arguments: dict[str, Any] = {
            key: self.get_query_argument(key, strip=False) for key in self.request.query_arguments
        }
        # Jupyter's own: a token may come this way, and its client adds a bare number to defeat caches.
        arguments = {
            k: v
            for k, v in arguments.items()
            if k not in ("token", "_xsrf", "no_track_activity") and not k.isdigit()
        }
        if "trials" in arguments:
            arguments["trials"] = [number for number in arguments["trials"].split(",") if number]
        for key in arguments.keys() & {"metrics", "runs", "keys"}:  # whose members can have commas
            arguments[key] = self.get_query_arguments(key, strip=False)
        await self._serve(name, arguments)

    @web.authenticated
    async def post(self, name: str) -> None:
        if len(self.request.body) > MAX_REQUEST_BYTES:
            raise web.HTTPError(413, "A request can be at most 1 MB.")
        arguments = self.get_json_body() or {}
        if not isinstance(arguments, dict):
            raise web.HTTPError(400, "The body must be a JSON object.")
        await self._serve(name, arguments)

    async def _serve(self, name: str, arguments: dict[str, Any]) -> None:
        # An early request waits for the imports, off the event loop.
        await asyncio.to_thread(import_protocol)
        from ..views.protocol import routes
        from ..views.protocol.requests import BadRequestError, InFolder

        if route := routes.ROUTES.get(name):
            verb = "GET" if route.permission == "read" else "POST"
            if self.request.method != verb:
                raise web.HTTPError(405, f"Use {verb} for {name}.")
            allowed = self.authorizer.is_authorized(
                self, self.current_user, route.permission, self.auth_resource
            )
            if not await ensure_async(allowed):
                raise web.HTTPError(
                    403, f"You lack the {route.permission} permission on {self.auth_resource}."
                )
        path = arguments.pop("path", "")
        try:
            project, here = await asyncio.to_thread(self._project, path)
            if route and issubclass(route.request, InFolder):
                arguments["here"] = here
            if name == "file" and "offset" not in arguments:
                return await self._send_file(
                    *await asyncio.to_thread(_find_file, project, arguments)
                )
            body = await asyncio.to_thread(
                lambda: json.dumps(
                    routes.answer(project, name, arguments, self._boards.act), allow_nan=False
                )
            )
        except ExpmanError as error:
            bad_request = isinstance(error, BadRequestError)
            self.set_status(
                404 if isinstance(error, NotFoundError) else 400 if bad_request else 409
            )
            body = json.dumps({"message": str(error)})
        await self.finish(body)

    async def _send_file(self, path: Path, name: str) -> None:
        """As an attachment, which no browser shows or runs."""
        self.set_attachment_header(name)
        self.set_header("Content-Type", "application/octet-stream")
        # The stream closes when the user cancels the download.
        with await asyncio.to_thread(path.open, "rb") as file, suppress(StreamClosedError):
            self.set_header("Content-Length", os.fstat(file.fileno()).st_size)
            while block := await asyncio.to_thread(file.read, 1 << 20):
                self.write(block)
                await self.flush()
        await self.finish(set_content_type="application/octet-stream")

    def _project(self, path: object) -> tuple[Project, str]:
        """Also return where in the project that folder is."""
        from ..store.project import Project

        # As for Jupyter's own files: the path must lie under the root, and may follow links from there.
        root = Path(os.path.abspath(os.path.expanduser(self.settings["server_root_dir"])))
        folder = Path(os.path.normpath(root / path.lstrip("/"))) if isinstance(path, str) else None
        if folder is None or not folder.is_relative_to(root) or not os.path.isdir(folder):
            raise NotFoundError(f"There is no folder {path!r} under Jupyter's root.")
        project = Project.find(folder)
        return project, folder.resolve().relative_to(project.root).as_posix()


def _find_file(project: Project, arguments: dict[str, Any]) -> tuple[Path, str]:
    from ..views.protocol import routes
    from ..views.protocol.trial_details import downloaded_file, saved_name

    request = routes.read("file", arguments)
    run, number = request.found(project)
    return downloaded_file(run, number, request.name), saved_name(run, number, request.name)


def import_protocol() -> None:
    """It takes long, so the server starts without it."""
    importlib.import_module("..views.protocol.routes", __package__)
