"""The SSH logins that this user has chosen, as opposed to those that a project merely names."""

from __future__ import annotations

import hashlib
from pathlib import Path

import platformdirs

from ... import files
from ...log import logged


def _login_file(host: str, python: str) -> Path:
    name = hashlib.sha256(f"{host}\n{python}".encode()).hexdigest()[:16]
    return platformdirs.user_state_path("expman") / "logins" / name


_trusted: set[Path] = set()  # for as long as this process lasts, should the home be full


def trust(host: str, python: str) -> None:
    """Note that this user has chosen to run this Python on this host."""
    _trusted.add(path := _login_file(host, python))
    with logged(f"remember the login to {host}", OSError):
        files.write_json(path, {"host": host, "python": python})


def is_trusted(host: str, python: str) -> bool:
    return (path := _login_file(host, python)) in _trusted or path.exists()
