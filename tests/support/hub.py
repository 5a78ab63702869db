"""A real JupyterHub on loopback, where any name logs in."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil

from .examples import CHECKOUT
from .slurm import free_ports
from .waiting import until

PROXY = CHECKOUT / "node_modules" / ".bin" / "configurable-http-proxy"
PASSWORD = "for-this-test"


class Hub:
    """Each user's home is a folder of their name under `homes`."""

    def __init__(self, folder):
        self._folder, self.homes = folder, folder / "homes"

    def __enter__(self):
        public, proxy, hub = (f"http://127.0.0.1:{port}" for port in free_ports(3))
        self.url = public
        settings = self._folder / "config" / "labconfig" / "page_config.json"
        settings.parent.mkdir(parents=True)
        off = {"@jupyterlab/apputils-extension:announcements": True}
        settings.write_text(json.dumps({"disabledExtensions": off}))
        kept = ("PATH", "SLURM_CONF", "DASK_CONFIG", "XDG_CONFIG_DIRS")
        config = {
            "JupyterHub": {
                "bind_url": public,
                "hub_bind_url": hub,
                "authenticator_class": "dummy",
                "spawner_class": "simple",
                "tornado_settings": {"slow_spawn_timeout": 80},
            },
            "Authenticator": {"allow_all": True},
            "DummyAuthenticator": {"password": PASSWORD},
            "ConfigurableHTTPProxy": {"api_url": proxy, "command": [str(PROXY)]},
            "SimpleLocalProcessSpawner": {"home_dir_template": f"{self.homes}/{{username}}"},
            "Spawner": {
                "ip": "127.0.0.1",
                "cmd": [str(Path(sys.executable).with_name("jupyterhub-singleuser"))],
                "http_timeout": 180,
                "start_timeout": 180,
                "environment": {
                    **{name: os.environ[name] for name in kept},
                    "JUPYTER_CONFIG_DIR": str(self._folder / "config"),
                },
                "args": [
                    "--allow-root",
                    "--LabApp.news_url=None",
                    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
                    "--LabApp.extension_manager=readonly",
                    "--LabApp.expose_app_in_browser=True",
                ],
            },
        }
        (self._folder / "hub.json").write_text(json.dumps(config))
        with (self._folder / "hub.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterhub", "-f", "hub.json"],
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        until(self._is_up)
        return self

    def __exit__(self, *_):
        started = [psutil.Process(self._process.pid)]
        started += started[0].children(recursive=True)
        for process in started:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()

    def log(self):
        return (self._folder / "hub.log").read_text()

    def _is_up(self):
        assert self._process.poll() is None, self.log()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), opener.open(f"{self.url}/hub/health", timeout=10):
            return True

    def log_in(self, page, user, then="/hub/home"):
        page.goto(f"{self.url}/hub/login?next={then}")
        page.get_by_label("Username").fill(user)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/hub/login" not in url)
