"""The other workers on a trial, as an attempt sees them."""

from __future__ import annotations

import socket

from ..link.messages import Start
from ..model import events as ev
from ..model.manifest import Manifest


class Peers:
    """This base class is for a worker that has its trials to itself."""

    def variables(self, launch: ev.Launched, order: Start) -> dict[str, str]:
        """Return what torchrun would set. A trial that starts ranks of its own gets a free port."""
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            own = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
        return {name: launch.env.get(name, value) for name, value in own.items()}

    def join(self, launch: ev.Launched, order: Start) -> None:
        """Meet them, just before the function is called."""

    def were_ignored(self, manifest: Manifest) -> bool:
        """Tell whether the function only repeated their work."""
        return False
