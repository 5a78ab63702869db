"""A laptop that cannot see the files of its cluster, which is behind a real sshd."""

import builtins
import io
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from jupyter_expman.clusters import places
from jupyter_expman.clusters.ssh import calls, connection
from jupyter_expman.clusters.ssh import transport as ssh

from . import slurm_versions
from .slurm import which
from .sshd import private_sshd


class Laptop:
    def __init__(self, sshd, logins):
        self.sshd, self._logins = sshd, logins
        self.round_trips = self.received = 0

    def profile(self, text="", scheduler="local", host="hpc", python=sys.executable):
        Path("expman.toml").write_text(
            f'[clusters.hpc]\nscheduler = "{scheduler}"\nssh = "{host}"\npython = "{python}"\n'
            f'workdir = "~/it\'s é"\n{text}'
        )

    def there(self, command):
        """Run a shell command in the far workdir, which this process cannot see."""
        full = f"cd {shlex.quote(str(self.sshd.home))}/it*é && {command}"
        return subprocess.run(full, shell=True, check=True, capture_output=True, text=True).stdout

    def hang_up(self):
        for transport in self._logins:
            for line in list(transport._idle):
                transport._retire(line)

    def cut(self):
        for child in psutil.Process().children():
            if child.name() == "ssh":
                child.kill()


@pytest.fixture
def laptop(tmp_path, wrap, monkeypatch):
    if not which("sshd") or not shutil.which("ssh"):
        pytest.skip("sshd not found; scripts/install-test-tools.sh installs it")
    with private_sshd(tmp_path / "sshd") as sshd, monkeypatch.context() as patch:
        (sshd.home / "it's é").mkdir()
        (sshd.home / ".bash_profile").write_text(
            f"printf 'Welcome. No newline follows'\nexport SLURM_CONF={os.environ['SLURM_CONF']}\n"
            + (f"PATH={slurm_versions.FOLDER}/bin:$PATH\n" if slurm_versions.FOLDER else "")
        )
        wrap("ssh", f'exec "$REAL" -F {sshd.config} "$@"')
        logins = {}
        patch.setattr(places, "_ssh", lambda *key: logins.setdefault(key, ssh.Ssh(*key)))
        found = Laptop(sshd, logins.values())

        def blind(real):
            def guarded(path=".", *args, **kwargs):
                assert str(sshd.home) not in str(path), "the laptop touched the cluster's files"
                return real(path, *args, **kwargs)

            return guarded

        for owner, names in (
            (os, "stat lstat listdir scandir mkdir open"),
            (io, "open"),
            (builtins, "open"),
        ):
            for name in names.split():
                patch.setattr(owner, name, blind(getattr(owner, name)))

        def counting(line, request, patience_s, on_unasked, real=connection.Connection.ask):
            found.round_trips += 1

            def weigh(call, outcome):
                found.received += sum(map(len, calls.encode(outcome)[1]))
                on_unasked(call, outcome)

            return real(line, request, patience_s, weigh)

        patch.setattr(connection.Connection, "ask", counting)
        found.profile()
        yield found
        found.hang_up()
