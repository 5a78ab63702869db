"""Where a process listens, so that the run's other jobs reach it and as few others as can be."""

from __future__ import annotations

import ipaddress
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from ..clusters import schedulers
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError

LOOPBACK, _ANY = "127.0.0.1", "0.0.0.0"


def free_port() -> int:
    with socket.socket() as free:
        free.bind((LOOPBACK, 0))
        return int(free.getsockname()[1])


def _by_interface() -> dict[str, list[str]]:
    """IPv4 comes first."""
    return {
        name: [a.address for f in (socket.AF_INET, socket.AF_INET6) for a in own if a.family == f]
        for name, own in psutil.net_if_addrs().items()
    }


def hosts(launch: ev.Launched) -> tuple[str, str]:
    """Return the address to listen on, and the one to give the others."""
    if launch.interface:
        known = _by_interface()
        # Nodes can name the same network differently, so a profile may list several.
        for interface in launch.interface.split(","):
            if addresses := known.get(interface):
                return addresses[0], addresses[0]
        raise ExpmanError(
            f"The node {socket.gethostname()} cannot use interface {launch.interface!r}. It has: "
            f"{', '.join(known)}. Correct `interface` in the cluster's profile, "
            "or leave it out; then resume."
        )
    name = schedulers.of(launch).node_address()
    with suppress(ValueError):
        return str(ipaddress.ip_address(name)), name
    with logged(f"look up the address of {name}", OSError):
        if not ipaddress.ip_address(address := socket.gethostbyname(name)).is_loopback:
            return address, address
    # Debian maps a machine's own name to loopback. The other nodes know its real address.
    return _ANY, name


def interface_of(address: str) -> str | None:
    """For "any address", that of the default route: gloo by itself would announce loopback."""
    if address == _ANY:
        with logged("find the default route", OSError):
            routes = (line.split() for line in Path("/proc/net/route").read_text().splitlines())
            return next((route[0] for route in routes if route[1:2] == ["00000000"]), None)
    return next((name for name, own in _by_interface().items() if address in own), None)
