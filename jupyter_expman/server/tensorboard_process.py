"""TensorBoard on a Unix socket, and on no port. Run it as a program: it ends with its standard input."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

READY = "ready"


def main(logdir: str, socket_path: str, prefix: str) -> None:
    from tensorboard import program
    from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler

    class Quiet(WSGIRequestHandler):
        def log(self, *_: Any) -> None:
            pass

    class OnSocket(ThreadedWSGIServer):
        def __init__(self, application: Any, flags: Any) -> None:
            super().__init__(f"unix://{socket_path}", 0, application, Quiet)

        def get_url(self) -> str:
            return prefix

    board = program.TensorBoard(server_class=OnSocket)
    # The fast loader would open a port of its own.
    options = ["--load_fast=false", "--reload_interval=2", "--samples_per_plugin=scalars=100000"]
    board.configure(["tensorboard", f"--logdir={logdir}", f"--path_prefix={prefix}", *options])
    board.launch()
    print(READY, flush=True)


if __name__ == "__main__":

    def leave_with_the_server() -> None:
        sys.stdin.read()
        os._exit(0)

    (watch := threading.Thread(target=leave_with_the_server, daemon=True)).start()
    main(*sys.argv[1:])
    watch.join()
