"""What the two ends of a line through Dask share: the driver's scheduler and a worker's relay."""

from __future__ import annotations

import logging
from typing import Any

import dask.config

MAX_LINE_BYTES = 1 << 28
# Both ends are quiet unless something is wrong, and neither manages memory or profiles itself.
_CONFIG: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.tick.interval": "1s",
}
CHANNEL = "expman"


class WithoutHttp:
    """Dask opens an HTTP port even with TLS on and its dashboard off, unless this is overridden."""

    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


def configure() -> None:
    logging.getLogger("distributed").setLevel(logging.ERROR)
    dask.config.set(_CONFIG)
