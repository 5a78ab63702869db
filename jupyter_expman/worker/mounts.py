"""Which disk a path is on."""

from __future__ import annotations

from typing import Any

from ..model.deferred import psutil

_NETWORK_DISKS = (
    "nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "panfs", "weka", "gluster", "sshfs", "afs", "dvs",
)  # fmt: skip


def mount_of(path: str) -> Any:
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
