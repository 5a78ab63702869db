"""The Jupyter server extension: the REST API behind the sidebar."""

from __future__ import annotations

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from .handler import Handler


def _load_jupyter_server_extension(app: ServerApp) -> None:
    route = url_path_join(app.base_url, "expman", "v1", "([a-z]+)")
    app.web_app.add_handlers(".*$", [(route, Handler)])  # type: ignore[no-untyped-call]
