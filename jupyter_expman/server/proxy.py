"""Passes a logged-in user's requests on to a TensorBoard's private socket."""

from __future__ import annotations

import socket
from typing import Any
from urllib.parse import urlsplit

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from tornado import web
from tornado.httpclient import HTTPClientError
from tornado.netutil import Resolver
from tornado.simple_httpclient import SimpleAsyncHTTPClient

from .tensorboards import Board, Boards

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


def _why_not_running(board: Board | None) -> str:
    if board and board.status == "creating":
        return f"TensorBoard for {board.experiment} is starting. Reload this page in a moment."
    which = f"TensorBoard for {board.experiment}" if board else "This TensorBoard"
    return (
        f"{which} is not running. To start it, press TensorBoard beside the experiment in "
        f"JupyterLab's Experiments sidebar. Then reload this page.\n{board.problem if board else ''}"
    )


class Proxy(JupyterHandler):
    auth_resource = "expman"

    def initialize(self, boards: Boards) -> None:
        self._boards = boards

    def check_xsrf_cookie(self) -> None:
        """TensorBoard's page reads by POST too, and knows of no token. It is let in by its origin."""
        if not self._comes_from_a_board():
            super().check_xsrf_cookie()

    def _comes_from_a_board(self) -> bool:
        """This must not ask who the user is: JupyterHub calls it while it finds that out.

        All users of a Hub can share one host, so the page's path counts too.
        """
        headers = self.request.headers
        page = urlsplit(headers.get("Referer", ""))
        is_same_host = (
            page.netloc == self.request.host or headers.get("Sec-Fetch-Site") == "same-origin"
        )
        return is_same_host and page.path.startswith(f"{self._boards.prefix}/")

    @web.authenticated
    @authorized(action="read")  # type: ignore[untyped-decorator]
    async def get(self, key: str) -> None:
        board = self._boards.by_key.get(key)
        if board is None or board.status != "running":
            # Jupyter's own page for a 404 leaves the message out.
            self.set_status(404)
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            await self.finish(_why_not_running(board))
            return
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
