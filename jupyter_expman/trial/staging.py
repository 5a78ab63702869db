"""Copies data to the node's own disk, once for all of a run's workers on that node.

Locks are safe on that disk, and end with their holders: a copy that nobody holds can be removed.
"""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import files
from ..files import remove_tree
from ..log import logged
from ..model.errors import describe_os_error

VARIABLE = "EXPMAN_STAGE_DIR"
_MAX_IN_MEMORY_BYTES = 256 << 20
_DYING_S = 5.0
_NETWORK_DISKS = (
    "nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "panfs", "weka", "gluster", "sshfs", "afs", "dvs",
)  # fmt: skip
_held: dict[str, int] = {}  # a descriptor, by the run's uid


def _root(env: Mapping[str, str] = os.environ) -> Path:
    from ..clusters.schedulers.environment import node_scratch  # which imports psutil

    base = env.get(VARIABLE) or node_scratch(env) or env.get("TMPDIR") or "/tmp"
    return Path(base) / f"expman-staged-{os.getuid()}"


def _lock(path: Path, how: str) -> int:
    import fcntl

    kinds = {
        "shared": fcntl.LOCK_SH,
        "alone": fcntl.LOCK_EX,
        "if free": fcntl.LOCK_EX | fcntl.LOCK_NB,
    }
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, kinds[how])
    except OSError:
        os.close(fd)
        raise
    return fd


def _hold(uid: str) -> Path:
    root = _root()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (info := root.lstat()).st_uid != os.getuid() or not stat.S_ISDIR(info.st_mode):
        raise PermissionError(13, "It is not yours", str(root))
    while uid not in _held:
        (root / uid).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            fd = _lock(root / uid, "shared")
            if os.fstat(fd).st_nlink:  # and not removed while this waited
                _held[uid] = fd
            else:
                os.close(fd)
    return root / uid


def hold(uid: str) -> None:
    """In the worker: keep the run's copies between its attempts."""
    with logged("keep the staged data for the next trial", OSError):
        if uid not in _held:
            _hold(uid)


def release() -> None:
    """Let go, and remove the copies that nobody else holds, those of killed runs too."""
    while _held:
        os.close(_held.popitem()[1])
    _remove_unheld()


def remove_after_kill(uid: str, env: Mapping[str, str]) -> None:
    """For the driver of a local run, whose workers get no time to do so themselves."""
    give_up = time.monotonic() + _DYING_S
    while os.path.exists(_root(env) / uid) and time.monotonic() < give_up:
        _remove_unheld(env)
        time.sleep(0.02)


def _remove_unheld(env: Mapping[str, str] = os.environ) -> None:
    root = _root(env)
    with logged(f"list {root}", OSError), suppress(FileNotFoundError):
        for folder in root.iterdir() if root.lstat().st_uid == os.getuid() else ():
            # Another worker may hold it, or have removed it.
            with logged(f"remove {folder}", OSError), suppress(BlockingIOError, FileNotFoundError):
                fd = _lock(folder, "if free")
                try:
                    remove_tree(folder)
                finally:
                    os.close(fd)


def stage(source: Path, uid: str, warn: Callable[[str], None]) -> Path:
    """Return the copy; or, if none can be made, the source."""
    if not source.exists():
        raise FileNotFoundError(f"trial.stage found nothing at {source}.")
    instead = f"The trial reads {source} from its original location. Use `env` to set {VARIABLE} to a large local disk of the node."
    if disk := network_disk_of(os.path.realpath(_root())):
        warn(f"The node's temporary folder is on a network disk too ({disk}). {instead}")
        return source
    if (disk := mount_of(os.path.realpath(_root()))) and disk.fstype in ("tmpfs", "ramfs"):
        if files.total_size(source.resolve()) > _MAX_IN_MEMORY_BYTES:
            warn(
                f"The node's temporary folder would use the job's memory ({disk.mountpoint}, {disk.fstype}). {instead}"
            )
            return source
    try:
        import hashlib

        place = _hold(uid) / hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
        place.mkdir(exist_ok=True)
        turn = _lock(place, "alone")
        try:
            if not (copy := place / "whole" / source.name).exists():
                _remove_unheld()
                _copy(source, place)
        finally:
            os.close(turn)
    except OSError as error:
        warn(
            f"The data could not be staged ({describe_os_error(error).partition('. ')[0]}). {instead}"
        )
        return source
    return copy


def _copy(source: Path, place: Path) -> None:
    remove_tree(partial := place / "partial")  # of an attempt that was killed
    partial.mkdir()
    try:
        if source.is_dir():
            shutil.copytree(source, partial / source.name, ignore_dangling_symlinks=True)
        else:
            shutil.copy2(source, partial)
        partial.rename(place / "whole")
    except shutil.Error as error:  # copytree's, which lists every file that failed
        raise OSError(error.args[0][0][2]) from None
    finally:
        remove_tree(partial)


def mount_of(path: str) -> Any:
    import psutil  # which a trial's child Python may lack

    disks = [
        d
        for d in psutil.disk_partitions(all=True)
        if f"{path}/".startswith(f"{d.mountpoint.rstrip('/')}/")
    ]
    # Of two mounts in one place, as with an automounter's, the later counts.
    return max(reversed(disks), key=lambda disk: len(disk.mountpoint), default=None)


def network_disk_of(path: str) -> str | None:
    """Return the mount point and its kind, if a path is on a network disk."""
    disk = mount_of(path)
    if disk and disk.fstype.removeprefix("fuse.").startswith(_NETWORK_DISKS):
        return f"{disk.mountpoint}, {disk.fstype}"
    return None
