"""Jupyter behind a proxy, as Open OnDemand's Jupyter app sets it up.

The portal passes /node/HOST/PORT/ on with that prefix, and with the node's own name as the Host
header. The user logs in with a password, so the page has a cookie and no token.
"""

import os
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from jupyter_server.auth import passwd

from .hub import PROXY
from .jupyter import Server
from .slurm import free_ports
from .waiting import until

PREFIX = "/node/c0412.cluster/31415/"
PASSWORD = "for-this-test"


def _answers(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), opener.open(f"{url}login", timeout=10):
        return True


class _OnANode(Server):
    def _is_up(self):
        assert self._process.poll() is None, (self._home / "server.log").read_text()
        return _answers(self.url)


@contextmanager
def portal(root, home):
    """Yield the address that the user's browser gets."""
    options = [
        "--IdentityProvider.token=",
        f"--PasswordIdentityProvider.hashed_password={passwd(PASSWORD)}",
        "--ServerApp.allow_origin=*",
        "--ServerApp.disable_check_xsrf=True",
    ]
    with _OnANode(root, home, *options, base_url=PREFIX) as node:
        public, api = free_ports(2)
        command = [
            *(PROXY, "--ip=127.0.0.1", f"--port={public}", "--change-origin", "--log-level=error"),
            *("--api-ip=127.0.0.1", f"--api-port={api}"),
            f"--default-target={node.url.removesuffix(PREFIX)}",
        ]
        env = {**os.environ, "CONFIGPROXY_AUTH_TOKEN": os.urandom(16).hex()}
        with subprocess.Popen(command, env=env) as proxy:
            try:
                until(lambda: _answers(f"http://127.0.0.1:{public}{PREFIX}"))
                yield f"http://127.0.0.1:{public}{PREFIX}"
            finally:
                proxy.kill()
