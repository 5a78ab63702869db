"""Passes a logged-in user's requests on to a TensorBoard's private socket."""

from __future__ import annotations

import socket
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from tornado import web
from tornado.httpclient import HTTPClientError
from tornado.netutil import Resolver
from tornado.simple_httpclient import SimpleAsyncHTTPClient

from .tensorboards import Boards

# Jupyter's cookie and token are not among these.
_PASSED_ON = (
    "Accept",
    "Accept-Encoding",
    "Content-Type",
    "X-XSRF-Protected",
    "X-TensorBoard-Feature-Flags",
)
_PASSED_BACK = (
    "Content-Type",
    "Content-Encoding",
    "Content-Disposition",
    "Location",
    "Cache-Control",
)
_TIMEOUT_S = 300


class _ToSocket(Resolver):
    def initialize(self, path: str) -> None:
        self._path = path

    async def resolve(self, *_: Any, **__: Any) -> list[tuple[int, Any]]:
        return [(socket.AF_UNIX, self._path)]


class Proxy(JupyterHandler):
    auth_resource = "expman"

    def initialize(self, boards: Boards) -> None:
        self._boards = boards

    def check_xsrf_cookie(self) -> None:
        """TensorBoard's page reads by POST too, and knows of no token. It is let in by its origin."""
        try:
            super().check_xsrf_cookie()
        except web.HTTPError as error:
            if error.status_code != 403 or not self.check_referer():
                raise

    @web.authenticated
    @authorized(action="read")  # type: ignore[untyped-decorator]
    async def get(self, key: str) -> None:
        board = self._boards.by_key.get(key)
        if board is None or board.status != "running":
            raise web.HTTPError(
                404, "This TensorBoard is not running. Start it from the Experiments sidebar."
            )
        request = self.request
        client = SimpleAsyncHTTPClient(
            force_instance=True, resolver=_ToSocket(board.socket_path), max_buffer_size=1 << 30
        )
        try:
            reply = await client.fetch(
                f"http://tensorboard{request.uri}",
                method=request.method,
                headers={
                    name: request.headers[name] for name in _PASSED_ON if name in request.headers
                },
                body=request.body if request.method == "POST" else None,
                follow_redirects=False,
                decompress_response=False,
                request_timeout=_TIMEOUT_S,
                raise_error=False,
            )
        except (OSError, HTTPClientError) as error:
            raise web.HTTPError(502, "TensorBoard did not answer: %s", error) from None
        finally:
            client.close()
        self.set_status(reply.code)
        for name in _PASSED_BACK:
            if name in reply.headers:
                self.set_header(name, reply.headers[name].removeprefix("http://tensorboard"))
        if policy := reply.headers.get("Content-Security-Policy"):
            self.add_header("Content-Security-Policy", policy)
        await self.finish(reply.body or None)

    post = get
