"""The Jupyter server extension: the REST API behind the sidebar, and the way to TensorBoard."""

from __future__ import annotations

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado.ioloop import IOLoop
from traitlets import Int
from traitlets.config import Configurable

from ..log import logger
from .handler import Handler, import_protocol
from .proxy import Proxy
from .tensorboards import Boards


class Expman(Configurable):
    max_tensorboards = Int(5, min=0, help="How many TensorBoards may run at once.").tag(config=True)


def _load_jupyter_server_extension(app: ServerApp) -> None:
    for handler in app.log.handlers:  # Jupyter's log is not the root logger's
        logger.addHandler(handler)
    logger.setLevel(app.log.getEffectiveLevel())
    base = url_path_join(app.base_url, "expman")
    given = {"boards": Boards(f"{base}/tensorboard", Expman(parent=app).max_tensorboards)}
    routes = [
        (f"{base}/v1/([a-z]+)", Handler, given),
        (f"{base}/tensorboard/([0-9a-f]+)(?:/.*)?", Proxy, given),
    ]
    app.web_app.add_handlers(".*$", routes)  # type: ignore[no-untyped-call]
    # After the server's own start, and in most cases before the sidebar's first request.
    IOLoop.current().call_later(1, IOLoop.current().run_in_executor, None, import_protocol)
