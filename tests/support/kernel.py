"""A real IPython kernel, with no server."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass, field

from jupyter_client.manager import KernelManager


@dataclass
class Reply:
    printed: str = ""
    error: str = ""
    displays: list = field(default_factory=list)


class Kernel:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def send(self, code):
        return self.client.execute(code, allow_stdin=False)

    def receive(self, request):
        reply = Reply()
        while True:
            message = self.client.get_iopub_msg(timeout=200)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if kind == "stream":
                reply.printed += content["text"]
            elif kind == "error":
                reply.error = "\n".join(content["traceback"])
            elif kind in ("display_data", "update_display_data", "execute_result"):
                reply.displays.append(content["data"])
            elif kind == "status" and content["execution_state"] == "idle":
                self._shell_reply(request)
                return reply

    def _shell_reply(self, request):
        while (message := self.client.get_shell_msg(timeout=60))["parent_header"][
            "msg_id"
        ] != request:
            pass
        return message["content"]

    def attempt(self, code):
        return self.receive(self.send(code))

    def run(self, code):
        reply = self.attempt(code)
        assert not reply.error, reply.error
        return reply

    def show(self, expression):
        return self.run(f"print({expression})").printed.strip()

    def complete(self, line):
        content = self._shell_reply(self.client.complete(line))
        return [line[: content["cursor_start"]] + match for match in content["matches"]]


@contextmanager
def started_kernel(folder):
    manager = KernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv = [
        sys.executable,
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
    ]
    manager.start_kernel(cwd=str(folder), extra_arguments=["--HistoryManager.enabled=False"])
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(120)
        kernel = Kernel(manager, client)
        kernel.run("%load_ext jupyter_expman\nimport jupyter_expman as expman")
        yield kernel
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
