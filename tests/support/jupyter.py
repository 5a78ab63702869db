"""A real Jupyter server on loopback, with private folders."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import suppress

from .slurm import free_ports
from .waiting import until

TOKEN = "a-token-that-no-job-may-see"


class Server:
    def __init__(
        self,
        root,
        home,
        *options,
        base_url="/",
        disabled=(),
        app="jupyterlab",
        python=sys.executable,
    ):
        self.root, self._app, self._python = root, app, python
        self._home, self._options, self._base_url = home, options, base_url
        settings = home / "config" / "labconfig" / "page_config.json"
        settings.parent.mkdir(parents=True, exist_ok=True)
        off = ["@jupyterlab/apputils-extension:announcements", *disabled]
        settings.write_text(json.dumps({"disabledExtensions": dict.fromkeys(off, True)}))

    def __enter__(self):
        (port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{port}{self._base_url}"
        folders = {
            f"JUPYTER_{name.upper()}_DIR": str(self._home / name)
            for name in ("config", "data", "runtime")
        }
        command = [
            *(
                self._python,
                "-m",
                self._app,
                "--no-browser",
                "--allow-root",
                "--ip=127.0.0.1",
                f"--port={port}",
            ),
            "--ServerApp.port_retries=0",
            f"--ServerApp.root_dir={self.root}",
            f"--ServerApp.base_url={self._base_url}",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            *self._options,
        ]
        env = {
            **os.environ,
            **folders,
            "JUPYTER_TOKEN": TOKEN,
            "IPYTHONDIR": str(self._home / "ipython"),
        }
        with (self._home / "server.log").open("a") as log:
            self._process = subprocess.Popen(
                command, env=env, cwd=self._home, stdout=log, stderr=log
            )
        until(self._is_up)
        return self

    def __exit__(self, *_):
        self._process.terminate()  # which shuts its kernels down too
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:  # it can wait for ever on one of anyio's idle threads
            self._process.kill()
            self._process.wait()

    def _is_up(self):
        assert self._process.poll() is None, (self._home / "server.log").read_text()
        with suppress(OSError):
            return self.request("api/status")[0] == 200

    def request(self, path, body=None, token=TOKEN, method=None):
        """GET, or POST a body. Return the status, and the reply: parsed if it is JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path,
            data,
            {
                "Content-Type": "application/json",
                **({"Authorization": f"token {token}"} if token else {}),
            },
            method=method,
        )
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request, timeout=120
            )
        except urllib.error.HTTPError as error:
            response = error
        with response:
            is_json = "json" in response.headers.get("Content-Type", "")
            data = response.read()
            return response.status, json.loads(
                data, parse_constant=_refuse
            ) if is_json and data else data


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON, and a browser would refuse the whole reply")
