"""A private Slurm on loopback. `python -m tests.support.slurm COMMAND…` runs a command beside one."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from .waiting import until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")


def which(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


def _configuration(folder):
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    controller, *node_ports = free_ports(3)
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": controller,
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthType": "auth/munge",
        "CredType": "cred/munge",
        # A requeued job waits for its credential to expire, which takes two minutes by default.
        "AuthInfo": f"socket={folder}/munge.sock,cred_expire=10",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "SlurmctldLogFile": folder / "controller.log",
        "SlurmdLogFile": folder / "%n.log",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "JobAcctGatherType": "jobacct_gather/none",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "DefMemPerCPU": 500,
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1",
        "ReturnToService": 2,
        "GresTypes": "gpu",
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    lines += [
        f"NodeName=n{n} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=16 RealMemory=64000 Gres=gpu:2"
        for n, port in enumerate(node_ports, 1)
    ]
    lines += [
        "PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP",
        "PartitionName=other Nodes=ALL MaxTime=INFINITE State=UP",
        "PartitionName=second Nodes=n2 MaxTime=INFINITE State=UP",
    ]
    return "\n".join(lines) + "\n"


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, *command):
        done = subprocess.run(
            command, env={**os.environ, **self.env}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def queue(self):
        """Return the id, role and state of each job that is not over."""
        lines = self.run("squeue", "--noheader", "--format=%i %j %T").splitlines()
        return [
            (job, name.rpartition("-")[2].rstrip("0123456789"), state)
            for job, name, state in map(str.split, lines)
        ]

    def ids(self, role, state):
        return [job for job, *rest in self.queue() if rest == [role, state]]

    def pids(self, job):
        """Return the processes of one of this Slurm's jobs."""
        marks = {**self.env, "SLURM_JOB_ID": job}.items()
        found = psutil.process_iter(["environ"])
        return [p.pid for p in found if marks <= (p.info["environ"] or {}).items()]

    def empty(self):
        if jobs := [job for job, _, _ in self.queue()]:
            self.run("scancel", "--quiet", *jobs)
        until(lambda: not self.queue())


@contextmanager
def private_slurm():
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as name, ExitStack() as daemons:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(_configuration(folder))
        devices = [
            f"NodeName=n{n} Name=gpu File=/dev/{d}\n" for n in (1, 2) for d in ("null", "zero")
        ]
        (folder / "gres.conf").write_text("".join(devices))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        slurm = Slurm(folder)

        def start(program, *arguments):
            log = daemons.enter_context((folder / f"{program}.out").open("a"))
            daemon = subprocess.Popen(
                [which(program), *arguments],
                env={**os.environ, **slurm.env},
                stdout=log,
                stderr=log,
            )
            daemons.callback(daemon.wait)
            daemons.callback(daemon.terminate)

        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(
            "munged",
            "--foreground",
            *(f"--{option}={folder}/munge.{end}" for option, end in files.items()),
        )
        until((folder / "munge.sock").exists, 30)
        start("slurmctld", "-D", "-c", "-i")
        for node in ("n1", "n2"):
            (folder / node).mkdir()
            start("slurmd", "-D", "-N", node)
        until(
            lambda: (
                slurm.run("sinfo", "--noheader", "--partition=main", "--format=%T %D").split()
                == ["idle", "2"]
            ),
            60,
        )
        try:
            yield slurm
        finally:
            slurm.empty()


if __name__ == "__main__":
    with private_slurm() as started:
        code = subprocess.call(sys.argv[1:], env={**os.environ, **started.env})
    sys.exit(code)
