"""Process 1 of one host, in namespaces of its own: `python boot.py SITE_FOLDER HOST`."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

SHARED = "/srv"


def run(*words):
    subprocess.run(list(map(str, words)), check=True, close_fds=False)


def open_up(needed):
    """Give the host a /tmp and a /run of its own, and let an ordinary user reach these folders."""
    handles = {path: os.open(path, os.O_PATH) for path in needed}
    closed = {p for path in needed for p in path.parents if not p.stat().st_mode & stat.S_IXOTH}
    covered = {Path("/tmp"), Path("/run"), *closed}
    for folder in covered:
        if not covered & set(folder.parents):
            run(
                "mount",
                "-t",
                "tmpfs",
                "-o",
                "mode=1777" if folder.name == "tmp" else "mode=755",
                "tmpfs",
                folder,
            )
    for path, handle in sorted(handles.items()):
        if covered & set(path.parents):
            os.set_inheritable(handle, True)
            path.mkdir(parents=True, exist_ok=True)
            run("mount", "--no-canonicalize", "--bind", f"/proc/self/fd/{handle}", path)
        os.close(handle)


def main(site, host):
    settings = json.loads((site / "settings.json").read_text())
    socket.sethostname(host)
    run("ip", "link", "set", "lo", "up")
    for name in ("passwd", "group", "hosts", "nsswitch.conf"):
        run("mount", "--bind", site / name, f"/etc/{name}")
    open_up({site, *map(Path, settings["needed"])})
    export, seconds = site / "export", settings["cache_s"]
    if settings["cache"] == "nfs":
        run(site / "nfs_cache", export, SHARED, seconds, site / host / "calls")
    elif settings["cache"] == "bindfs":
        timeouts = ",".join(f"{kind}_timeout={seconds}" for kind in ("attr", "entry", "negative"))
        run("bindfs", "-o", timeouts, export, SHARED)
    else:
        run("mount", "--bind", export, SHARED)
    Path("/run/munge").mkdir()
    files = (
        f"--key-file={site}/munge.key",
        f"--log-file={site / host}/munge.log",
        "--seed-file=/run/seed",
    )
    run("munged", "--force", *files)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # which reaps orphans
    print("up", flush=True)
    sys.stdin.read()  # the host goes down with whoever started it


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
