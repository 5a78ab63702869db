"""A private sshd on loopback, whose logins have a home of their own."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from .slurm import free_ports, which
from .waiting import until


class Sshd:
    """`config` names it `hpc`, and `behind` by way of itself as a jump host."""

    def __init__(self, folder, port):
        self.home, self.config, self.port = folder / "far home", folder / "ssh_config", port
        self.key = folder / "user_key"


@contextmanager
def private_sshd(folder):
    (port,) = free_ports(1)
    sshd = Sshd(folder, port)
    sshd.home.mkdir(parents=True)
    for key in (sshd.key, folder / "host_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (folder / "known_hosts").write_text(
        f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}"
    )
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host_key
        AuthorizedKeysFile {sshd.key}.pub
        AllowUsers {getpass.getuser()}
        PasswordAuthentication yes
        PermitRootLogin yes
        StrictModes no
        PidFile none
        SetEnv "HOME={sshd.home}"
    """)
    sshd.config.write_text(f"""
        Host behind
            ProxyJump hpc
        Host *
            HostName 127.0.0.1
            Port {port}
            IdentityFile {sshd.key}
            IdentityAgent none
            UserKnownHostsFile {folder}/known_hosts
    """)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which the system's service would have made
    with (folder / "sshd.log").open("w") as log:
        daemon = subprocess.Popen(
            [which("sshd"), "-D", "-e", "-f", folder / "sshd_config"], stderr=log
        )

    def is_up():
        assert daemon.poll() is None, (folder / "sshd.log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        until(is_up)
        yield sshd
    finally:
        daemon.terminate()
        daemon.wait()
