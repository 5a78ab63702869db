"""Starts the hosts `login`, `c1`, `c2` and `c3`, and plants faults in them. They have no route out.

The shared folder is cached in one of three ways: `nfs` (see nfs_cache.c); `bindfs`, where a file's
size stays stale even when it is opened, as with NFS's `nocto`; or `disk`, with no cache.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from .. import slurm_versions
from ..slurm import PROGRAMS, which
from ..waiting import until
from ..wrappers import write_script
from .boot import SHARED

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[2]
NODES = ("c1", "c2", "c3")
ADDRESSES = {host: f"10.61.0.{number}" for number, host in enumerate(("login", *NODES), 1)}
USER, UID = "researcher", 4321


def lacking():
    """Return what this machine lacks for such a site, and whether installing it would help."""
    if os.geteuid() or not Path("/dev/fuse").exists():
        return "root and /dev/fuse", False
    if subprocess.run(["unshare", "--mount", "--net", "--pid", "--fork", "true"]).returncode:
        return "the right to make namespaces", False
    missing = [p for p in (*PROGRAMS, "bindfs", "ip", "gcc", "pkg-config") if not which(p)]
    if not missing and subprocess.run(["pkg-config", "--exists", "fuse3"]).returncode:
        missing = ["libfuse3-dev"]
    return ", ".join(missing), True


def _slurm_conf(folder):
    own = "".join(f"{key}={value}\n" for key, value in slurm_versions.settings().items())
    return f"""
ClusterName=hosts
SlurmctldHost=login
SlurmUser=root
AuthInfo=cred_expire=10
StateSaveLocation={folder}/login/spool
SlurmdSpoolDir={folder}/%n/spool
SlurmctldLogFile={folder}/login/slurm.log
SlurmdLogFile={folder}/%n/slurm.log
TaskProlog={folder}/set-clock
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
ReturnToService=2
SlurmdTimeout=20
MessageTimeout=6
KillWait=10
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName=c[1-3] CPUs=32 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES LLN=YES
PartitionName=urgent Nodes=ALL PriorityTier=10 PreemptMode=OFF
PartitionName=c1 Nodes=c1
PartitionName=c2 Nodes=c2
PartitionName=c23 Nodes=c[2-3]
{own}"""


class Site:
    """Its public methods are also called from inside, through `inside_site.Faults`."""

    def __init__(self, folder):
        self.folder, self._hosts, self._timers = folder, {}, []
        chosen = f"{slurm_versions.FOLDER}/bin:" if slurm_versions.FOLDER else ""
        self._env = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{chosen}{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin",
            "LANG": "C.UTF-8",
        }

    def _prepare(self, cache, cache_s):
        folder = self.folder
        folder.chmod(0o755)
        for name in ("export", "export/home"):
            (folder / name).mkdir()
            os.chown(folder / name, UID, UID)
        needed = [os.path.realpath(path) for path in (sys.prefix, sys.base_prefix, CHECKOUT)]
        texts = {
            "settings.json": json.dumps({"cache": cache, "cache_s": cache_s, "needed": needed}),
            "slurm.conf": _slurm_conf(folder),
            "cgroup.conf": slurm_versions.without_cgroups(),
            "passwd": f"root:x:0:0::/root:/bin/sh\n{USER}:x:{UID}:{UID}::{SHARED}/home:/bin/bash\n",
            "group": f"root:x:0:\n{USER}:x:{UID}:\n",
            "hosts": "".join(
                f"{a} {h}\n" for h, a in {"localhost": "127.0.0.1", **ADDRESSES}.items()
            ),
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        }
        for name, text in texts.items():
            (folder / name).write_text(text)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        ahead = f'echo "export CLOCK_AHEAD_S=$(/bin/cat {folder}/$SLURMD_NODENAME/ahead)"'
        write_script(
            folder / "set-clock", f"echo export LD_PRELOAD={folder}/wrong_clock.so\n{ahead}"
        )
        fuse = shlex.split(
            subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True)
        )
        for source, target, options in (
            ("nfs_cache.c", "nfs_cache", fuse),
            ("wrong_clock.c", "wrong_clock.so", ["-shared", "-fPIC"]),
        ):
            subprocess.run(
                ["gcc", "-O1", "-o", folder / target, HERE / source, *options], check=True
            )
        for host in ADDRESSES:
            (folder / host / "spool").mkdir(parents=True)
            self.set_clock(host, 0)

    def _pid(self, host):
        return psutil.Process(self._hosts[host].pid).children()[0].pid

    def _entering(self, host):
        return ["nsenter", f"--target={self._pid(host)}", "--mount", "--uts", "--net", "--pid"]

    def as_root(self, host, *words):
        command = [*self._entering(host), *words]
        return subprocess.check_output(command, env=self._env, stdin=subprocess.DEVNULL, text=True)

    def boot(self, host):
        namespaces = [
            "--mount",
            "--uts",
            "--net",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
        ]
        self._hosts[host] = started = subprocess.Popen(
            ["unshare", *namespaces, sys.executable, "-I", HERE / "boot.py", self.folder, host],
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert started.stdout.readline() == b"up\n"
        # Each keeps its hardware address through a reboot, or the others would not find it for a while.
        card = ["eth0", "address", f"02:00:00:00:00:0{ADDRESSES[host][-1]}"]
        if host == "login":
            self.as_root(host, "ip", "link", "add", "name", *card, "type", "bridge")
        else:
            until(lambda: f" {host}@" not in self.as_root("login", "ip", "link"))
            # The peer's namespace is named by a process id, which only this side knows.
            in_net = ["nsenter", f"--target={self._pid('login')}", "--net", which("ip")]
            cable = ["name", host, "up", "master", "eth0", "type", "veth", "peer", "name", *card]
            subprocess.run(
                [*in_net, "link", "add", *cable, "netns", str(self._pid(host))], check=True
            )
        self.as_root(host, "ip", "address", "add", f"{ADDRESSES[host]}/24", "dev", "eth0")
        self.as_root(host, "ip", "link", "set", "eth0", "up")
        slurmd = ["slurmd", "-b", *slurm_versions.slurmd_options()]
        self.as_root(host, *(["slurmctld", "-i"] if host == "login" else slurmd))

    def crash(self, host, for_s=None):
        """End the host at once, with all that it had yet to write."""
        (started := self._hosts.pop(host)).kill()
        started.communicate()
        self._later(for_s, self.boot, host)

    def cut(self, host, for_s=None):
        """Cut a node off from all other hosts, but not from the shared folder."""
        self.as_root("login", "ip", "link", "set", host, "nomaster")
        self._later(for_s, self.reconnect, host)

    def reconnect(self, host):
        self.as_root("login", "ip", "link", "set", host, "master", "eth0")

    def stop_controller(self, for_s):
        controller = min(
            (p for p in self._processes("login") if p.info["name"] == "slurmctld"),
            key=lambda p: p.pid,
        )
        controller.suspend()
        self._later(for_s, controller.resume)

    def set_clock(self, host, ahead_s):
        """It holds for the jobs that start on that node from now on."""
        (self.folder / host / "ahead").write_text(str(ahead_s))

    def preempt(self, host):
        whole_node = ["--partition=urgent", f"--nodelist={host}", "--exclusive", "--chdir=/"]
        self.as_root("login", "sbatch", *whole_node, "--output=/dev/null", "--wrap=sleep 2")

    def requeue(self, job):
        self.as_root("login", "scontrol", "update", f"JobId={job}", "Requeue=1")
        self.as_root("login", "scontrol", "requeue", job)

    def is_calm(self):
        """Tell whether every fault that was planted for a while is over."""
        return not any(timer.is_alive() for timer in self._timers)

    def programs(self):
        """Return the process id, parent and command line of each of the nodes' processes of a run."""
        return [
            (process.pid, process.info["ppid"], words)
            for host in list(self._hosts)
            for process in self._processes(host)
            if (words := process.info["cmdline"] or [])[1:2] and words[1].endswith("runtime.zip")
        ]

    def signal(self, pid, number):
        if pid in (found[0] for found in self.programs()):
            os.kill(pid, number)

    def calls(self, host):
        """Return how many calls that host has made to the file server."""
        return int.from_bytes((self.folder / host / "calls").read_bytes(), sys.byteorder)

    def _processes(self, host):
        with suppress(
            KeyError, IndexError, psutil.Error, OSError
        ):  # it is going down, or coming up
            namespace = os.readlink(f"/proc/{self._pid(host)}/ns/pid")
            for process in psutil.process_iter(["name", "ppid", "cmdline"]):
                with suppress(OSError):
                    if os.readlink(f"/proc/{process.pid}/ns/pid") == namespace:
                        yield process

    def _later(self, seconds, act, *arguments):
        if seconds is not None:
            self._timers.append(timer := threading.Timer(seconds, act, arguments))
            timer.start()

    def _run(self, function, arguments):
        ours, theirs = socket.socketpair()
        user = [
            "setpriv",
            f"--reuid={UID}",
            f"--regid={UID}",
            "--clear-groups",
            "env",
            "-C",
            SHARED,
        ]
        variables = [f"HOME={SHARED}/home", f"PYTHONPATH={CHECKOUT}", "CLOCK_AHEAD_S=0"]
        program = [sys.executable, "-m", f"{__package__}.inside_site", str(theirs.fileno())]
        with theirs:
            command = [*self._entering("login"), *user, *variables, *program]
            subprocess.Popen(
                command, env=self._env, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL
            )
        with ours, ours.makefile("rw") as line:
            print(json.dumps([function, arguments]), file=line, flush=True)
            for request in line:
                method, *given = json.loads(request)
                if method == "returned":
                    return given[0]
                assert method != "raised", given[0]
                try:
                    reply = [getattr(self, method)(*given), None]
                except (subprocess.CalledProcessError, OSError, psutil.Error) as error:
                    reply = [None, str(error)]
                print(json.dumps(reply), file=line, flush=True)
        raise AssertionError("The program on the login host ended without a word.")

    def _shut_down(self):
        for timer in self._timers:
            timer.cancel()
            timer.join()
        for host in list(self._hosts)[::-1]:
            self.crash(host)


@contextmanager
def _started(cache, cache_s):
    with tempfile.TemporaryDirectory(
        prefix="hosts-", dir="/tmp", ignore_cleanup_errors=True
    ) as name:
        site = Site(Path(name))
        try:
            site._prepare(cache, cache_s)
            for host in ADDRESSES:
                site.boot(host)
            until(
                lambda: (
                    site.as_root("login", "sinfo", "-h", "-p", "main", "-o", "%T %D") == "idle 3\n"
                )
            )
            yield site
        finally:
            site._shut_down()


def run_on_site(function, cache, cache_s=30, **arguments):
    """Call "module:name" on a new site's login host, as an ordinary user in the shared folder.

    It gets the site's `Faults` and the arguments. Those, and what it returns, must suit JSON.
    """
    with _started(cache, cache_s) as site:
        return site._run(function, arguments)
