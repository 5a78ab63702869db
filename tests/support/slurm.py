"""A private Slurm on loopback. `python -m tests.support.slurm COMMAND…` runs a command beside one."""

import getpass
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from . import slurm_versions
from .waiting import until

slurm_versions.put_on_path()

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
ACCOUNTING_PROGRAMS = ("slurmdbd", "sacctmgr", "mariadbd", "mariadb-install-db")

NODES = dict.fromkeys(("n1", "n2"), "CPUs=16 RealMemory=64000 Gres=gpu:2")
PARTITIONS = {"main": "Nodes=ALL Default=YES", "other": "Nodes=ALL", "second": "Nodes=n2"}
GRES = [f"NodeName={node} Name=gpu File=/dev/{d}" for node in NODES for d in ("null", "zero")]


def which(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")


def free_ports(count):
    """They lie below those of outgoing connections, which could else take one before it is used."""
    found = set()
    while len(found) < count:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            found.add(port)
    return list(found)


def _host():
    return socket.gethostname().partition(".")[0]


def _lines(settings):
    return [f"{key}={value}" for key, value in settings.items() if value is not None]


def _configuration(folder, overrides, nodes, partitions):
    host, user = _host(), getpass.getuser()
    controller, *node_ports = free_ports(1 + len(nodes))
    settings = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": controller,
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthType": "auth/munge",
        "CredType": "cred/munge",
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
        **slurm_versions.settings(),
    }
    lines = _lines(settings | overrides)
    lines += [
        f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} {hardware}"
        for (name, hardware), port in zip(nodes.items(), node_ports, strict=True)
    ]
    lines += [
        f"PartitionName={name} MaxTime=INFINITE State=UP {rules}"
        for name, rules in partitions.items()
    ]
    return "\n".join(lines) + "\n"


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.second = None  # the second cluster, where one was asked for

    def run(self, *command):
        done = subprocess.run(
            command, env={**os.environ, **self.env}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def queue(self):
        """Return the id, role and state of each job that is not over."""
        lines = self.run("squeue", "--noheader", "--array", "--format=%i %j %T").splitlines()
        return [
            (job, name.rpartition("-")[2].rstrip("0123456789"), state)
            for job, name, state in map(str.split, lines)
        ]

    def ids(self, role, state):
        return [job for job, *rest in self.queue() if rest == [role, state]]

    def pids(self, job):
        """Return the processes of one of this Slurm's jobs."""
        array, _, task = job.partition("_")
        ids = (
            {"SLURM_ARRAY_JOB_ID": array, "SLURM_ARRAY_TASK_ID": task}
            if task
            else {"SLURM_JOB_ID": job}
        )
        marks = {"SLURM_CONF": self.env["SLURM_CONF"], **ids}.items()
        found = psutil.process_iter(["environ"])
        return [p.pid for p in found if marks <= (p.info["environ"] or {}).items()]

    def kill(self, job):
        """End all of a job's processes at once, so that none can say anything more."""
        pids = self.pids(job)
        for how in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, how)

    def terminate(self, job):
        """Send a job the TERM of a preemption. A plain scancel would cancel its run."""
        for pid in self.pids(job):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def empty(self):
        if jobs := [job for job, _, _ in self.queue()]:
            self.run("scancel", "--quiet", *jobs)
        until(lambda: not self.queue())

    def sacctmgr(self, *words):
        return self.run("sacctmgr", "--immediate", *words)

    @contextmanager
    def drained(self, nodes="ALL"):
        """Drain nodes, as before maintenance. Their running jobs go on."""
        self.run("scontrol", "update", f"NodeName={nodes}", "State=DRAIN", "Reason=maintenance")
        try:
            yield
        finally:
            self.run("scontrol", "update", f"NodeName={nodes}", "State=UNDRAIN")

    @contextmanager
    def stopped_controller(self):
        """Freeze slurmctld. Commands wait for it, and then fail."""
        controller = int((self.folder / "controller.pid").read_text())
        os.kill(controller, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(controller, signal.SIGCONT)


@contextmanager
def _daemon(folder, env, program, *arguments):
    with (folder / f"{program}.out").open("a") as log:
        daemon = subprocess.Popen(
            [which(program), *arguments], env={**os.environ, **env}, stdout=log, stderr=log
        )
    try:
        yield
    finally:
        daemon.terminate()
        daemon.wait()


@contextmanager
def _munge(folder):
    """Yield the settings that make Slurm's programs use a private munged."""
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    options = [f"--{option}={folder}/munge.{end}" for option, end in files.items()]
    with _daemon(folder, {}, "munged", "--foreground", *options):
        until((folder / "munge.sock").exists, 30)
        # A requeued job waits for its credential to expire, which takes two minutes by default.
        yield {"AuthInfo": f"socket={folder}/munge.sock,cred_expire=10"}


@contextmanager
def _mariadb(folder):
    """Yield the socket of an empty database server, which has no network port."""
    folder.mkdir(mode=0o700)
    options = [
        "--no-defaults",
        f"--datadir={folder}/data",
        f"--tmpdir={folder}",
        "--skip-networking",
        "--innodb-log-file-size=8M",
        "--innodb-flush-method=nosync",
        "--innodb-flush-log-at-trx-commit=0",
        "--debug-no-sync",
        f"--user={getpass.getuser()}",
    ]
    install = [which("mariadb-install-db"), *options, "--auth-root-authentication-method=normal"]
    subprocess.run([*install, "--skip-test-db"], check=True, capture_output=True)
    with _daemon(folder, {}, "mariadbd", *options, f"--socket={folder}/socket"):
        until((folder / "socket").exists, 60)
        yield folder / "socket"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _accounting(folder):
    """Yield the settings that make a cluster use a private slurmdbd, and enforce its limits."""
    with _mariadb(folder / "mariadb") as database:
        (port,) = free_ports(1)
        settings = {
            "AuthType": "auth/munge",
            "AuthInfo": f"socket={folder}/munge.sock",
            "CommunicationParameters": "NoInAddrAny",
            "DbdHost": _host(),
            "DbdAddr": "127.0.0.1",
            "DbdPort": port,
            "SlurmUser": getpass.getuser(),
            "PidFile": folder / "slurmdbd.pid",
            "LogFile": folder / "slurmdbd.log",
            "StorageType": "accounting_storage/mysql",
            "StorageHost": "localhost",  # to MariaDB's client, this name means the socket
            "StorageUser": "root",
            **slurm_versions.settings(),
        }
        (folder / "slurmdbd.conf").write_text("\n".join(_lines(settings)) + "\n")
        (folder / "slurmdbd.conf").chmod(0o600)
        # slurmdbd looks for its own file beside the one that SLURM_CONF names.
        env = {"SLURM_CONF": str(folder / "slurm.conf"), "MYSQL_UNIX_PORT": str(database)}
        with _daemon(folder, env, "slurmdbd", "-D"):
            until(lambda: _listens(port), 60)
            yield {
                "AccountingStorageType": "accounting_storage/slurmdbd",
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePort": port,
                "AccountingStoragePass": folder / "munge.sock",
                "AccountingStorageEnforce": "associations,limits,qos",
                "AccountingStorageTRES": "gres/gpu",
            }


@contextmanager
def _cluster(
    folder,
    common,
    settings=None,
    nodes=NODES,
    partitions=PARTITIONS,
    gres=GRES,
    qos=None,
    controller=None,
):
    settings = {"ClusterName": "test", **common, **(settings or {})}
    folder.mkdir(exist_ok=True)
    configuration = _configuration(folder, settings, nodes, partitions)
    (folder / "slurm.conf").write_text(configuration)
    controllers = folder / ("controller.conf" if controller else "slurm.conf")
    kept = [
        line
        for line in configuration.splitlines()
        if line.partition("=")[0] not in (controller or {})
    ]
    controllers.write_text("\n".join([*_lines(controller or {}), *kept]) + "\n")
    (folder / "gres.conf").write_text("".join(f"{line}\n" for line in gres))
    (folder / "cgroup.conf").write_text(slurm_versions.without_cgroups())
    slurm = Slurm(folder)
    if "AccountingStorageType" in settings:
        name, user = settings["ClusterName"], getpass.getuser()
        slurm.sacctmgr("add", "cluster", name)
        if user != "root":  # who is in every cluster from the start
            slurm.sacctmgr("add", "user", user, "Account=root", f"Cluster={name}")
    qos = qos or {}
    for name in qos.keys() - {"normal"}:
        slurm.sacctmgr("add", "qos", name)

    def all_idle():
        return set(slurm.run("sinfo", "--noheader", "--Node", "--format=%T").split()) == {"idle"}

    with ExitStack() as daemons:
        options = ["-D", "-c", "-i", "-f", controllers]
        daemons.enter_context(_daemon(folder, slurm.env, "slurmctld", *options))
        for node in nodes:
            (folder / node).mkdir()
            options = ["-D", "-N", node, *slurm_versions.slurmd_options()]
            daemons.enter_context(_daemon(folder, slurm.env, "slurmd", *options))
        until(all_idle, 60)
        for name, limits in qos.items():  # only now has the controller told slurmdbd of GPUs
            slurm.sacctmgr("modify", "qos", name, "set", *limits.split())
        try:
            yield slurm
        finally:
            slurm.empty()


@contextmanager
def private_slurm(*, accounting=False, second=None, **layout):
    """Start a Slurm, and yield its `Slurm`. Each argument is optional.

    settings: lines of slurm.conf, as a dict that is laid over the usual ones. None drops a line.
    controller: further lines that only slurmctld reads, for plugins that a node could not load here.
    nodes, partitions: the rest of each one's line, by name. They replace NODES and PARTITIONS.
    gres: the lines of gres.conf. They replace GRES.
    accounting: whether to start slurmdbd and MariaDB. The next two arguments need it.
    qos: limits in sacctmgr's words, by the name of the QOS. Every job has the QOS `normal`.
    second: the layout of a second cluster, `far`, as a dict of the arguments above.
    """
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as name, ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        common = stack.enter_context(_munge(folder))
        if accounting:
            common |= stack.enter_context(_accounting(folder))
        slurm = stack.enter_context(_cluster(folder, common, **layout))
        if second is not None:
            far = _cluster(folder / "far", common | {"ClusterName": "far"}, **second)
            slurm.second = stack.enter_context(far)
        yield slurm


if __name__ == "__main__":
    with private_slurm() as started:
        code = subprocess.call(sys.argv[1:], env={**os.environ, **started.env})
    sys.exit(code)
