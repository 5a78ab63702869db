"""Serves the view's requests over HTTP: those that only read by GET, the rest by POST."""

from __future__ import annotations

import asyncio
import json
import os
from pathlib import Path
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.base.handlers import APIHandler
from tornado import web

from ..model.errors import ExpmanError, NotFoundError

MAX_REQUEST_BYTES = 1 << 20


class Handler(APIHandler):
    auth_resource = "expman"

    @web.authenticated
    async def get(self, name: str) -> None:
        arguments: dict[str, Any] = {
            key: self.get_query_argument(key, strip=False) for key in self.request.query_arguments
        }
        # Jupyter's own: a token may come this way, and its client adds a bare number to defeat caches.
        arguments = {
            k: v
            for k, v in arguments.items()
            if k not in ("token", "no_track_activity") and not k.isdigit()
        }
        if "trials" in arguments:
            arguments["trials"] = [number for number in arguments["trials"].split(",") if number]
        await self._serve(name, arguments)

    @web.authenticated
    async def post(self, name: str) -> None:
        if len(self.request.body) > MAX_REQUEST_BYTES:
            raise web.HTTPError(413, "A request can have 1 MB at most.")
        arguments = self.get_json_body() or {}
        if not isinstance(arguments, dict):
            raise web.HTTPError(400, "The body must be a JSON object.")
        await self._serve(name, arguments)

    async def _serve(self, name: str, arguments: dict[str, Any]) -> None:
        # The first request pays for the imports, off the event loop, and not the server's start.
        protocol = await asyncio.to_thread(_import_protocol)
        if route := protocol.ROUTES.get(name):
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
            body = await asyncio.to_thread(self._answer, name, path, arguments)
        except ExpmanError as error:
            bad_request = isinstance(error, protocol.BadRequestError)
            self.set_status(
                404 if isinstance(error, NotFoundError) else 400 if bad_request else 409
            )
            body = json.dumps({"message": str(error)})
        await self.finish(body)

    def _answer(self, name: str, path: object, arguments: dict[str, Any]) -> str:
        from ..store.project import Project

        # As for Jupyter's own files: the path must lie under the root, and may follow links from there.
        root = Path(os.path.abspath(os.path.expanduser(self.settings["server_root_dir"])))
        folder = Path(os.path.normpath(root / path.lstrip("/"))) if isinstance(path, str) else None
        if folder is None or not folder.is_relative_to(root) or not os.path.isdir(folder):
            raise NotFoundError(f"There is no folder {path!r} under Jupyter's root.")
        return json.dumps(
            _import_protocol().answer(Project.find(folder), name, arguments), allow_nan=False
        )


def _import_protocol() -> Any:
    from ..views import protocol

    return protocol
